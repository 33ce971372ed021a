// Real trigonometric series on equispaced grids, in any dimension: pruned sine, cosine and Fourier transforms.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <memory>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/products.hpp>
#include <mutex>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <utility>
#include <vector>

namespace mercer::linalg {

/// The functions cos kθ for k = 0…highest, then sin kθ for k = 1…highest, or one of the two families. Wave k is the
/// cosine, and wave −k the sine. A tensor of coefficients has a slot for each product of waves, first axis fastest.
struct Waves {
  Index highest = 0;
  bool cosines = true;
  bool sines = true;

  [[nodiscard]] Index cosine_count() const { return cosines ? highest + 1 : 0; }
  [[nodiscard]] Index count() const { return cosine_count() + (sines ? highest : 0); }
  [[nodiscard]] Index slot(Index wave) const { return wave >= 0 ? wave : cosine_count() - wave - 1; }
  [[nodiscard]] Index wave(Index slot) const { return slot < cosine_count() ? slot : cosine_count() - slot - 1; }
};

[[nodiscard]] inline Index tensor_size(const std::vector<Waves>& waves) {
  Index size = 1;
  for (const Waves& axis : waves) size *= axis.count();
  return size;
}

/// The least length 4 · 2ᵃ3ᵇ5ᶜ that is at least `least`: those that a real FFT is quick at.
[[nodiscard]] inline Index fft_length(Index least) {
  for (Index quarter = block_count(std::max<Index>(least, 1), 4);; ++quarter) {
    Index rest = quarter;
    for (const Index prime : {2, 3, 5}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return 4 * quarter;
  }
}

/// An even period of at least `least` nodes. A short one needs no small factors, since it will not take an FFT.
[[nodiscard]] inline Index grid_period(Index least) { return least <= 600 ? least + least % 2 : fft_length(least); }

/// One axis of a grid: the angles θ_j = 2π (first + j) / period for j < nodes, which may go round more than once.
struct GridAxis {
  Waves waves = {};
  Index period = 0;  ///< Even, and more than twice the highest wave.
  Index first = 0;
  Index nodes = 0;
  Eigen::VectorXd gains = {};  ///< What multiplies the waves of each k; none for 1.
};

/// The matrix T(node, slot) of gains times products of waves, applied one axis at a time. Safe to share by threads.
class WaveGrid {
 public:
  virtual ~WaveGrid() = default;

  /// (T C)ᵀ: a row for each column of coefficients, a column for each node.
  [[nodiscard]] virtual Eigen::MatrixXd synthesise(const ConstMatrixRef<double>& C) const = 0;

  /// Tᵀ Gᵀ, the transposed operation.
  [[nodiscard]] virtual Eigen::MatrixXd analyse(const ConstMatrixRef<double>& G) const = 0;

  /// About how many operations either costs a column.
  [[nodiscard]] virtual double work() const = 0;
};

namespace detail {

/// The transform along one axis. Each application also transposes, so that d of them visit the d axes of a tensor.
/// With up to a few hundred waves, a product with their table is several times as fast as an FFT.
template <class Real>
class AxisTransform {
 public:
  using Lines = Eigen::Map<const Matrix<Real>>;

  /// `lines` is how many it will transform in its life.
  AxisTransform(GridAxis axis, double lines) : axis_(std::move(axis)) {
    if (axis_.gains.size() == 0) axis_.gains.setOnes(axis_.waves.highest + 1);
    const double entries = static_cast<double>(nodes()) * static_cast<double>(count());
    const auto period = static_cast<double>(axis_.period);
    constexpr double lanes = std::max(2, EIGEN_MAX_ALIGN_BYTES / 8);
    line_work_ = 6 * lanes * period * std::log2(period);  // as many operations of a product take as long
    const bool dense = entries * (2 + 10 * lanes / lines) < line_work_ * (1 + 2 / lines);
    if (!dense && axis_.period == fft_length(axis_.period)) return;
    line_work_ = 2 * entries;
    tabulate();
  }

  [[nodiscard]] Index nodes() const { return axis_.nodes; }
  [[nodiscard]] Index count() const { return axis_.waves.count(); }
  [[nodiscard]] double line_work() const { return line_work_; }

  /// From waves × lines to lines × nodes.
  [[nodiscard]] Matrix<Real> synthesise(const Lines& C) const {
    if (table_.size() > 0) return product<Real>(C.transpose(), table_.transpose());
    Matrix<Real> G(C.cols(), nodes());
    for_line_blocks(C.cols(), [&](Workspace& space, Index start, Index size) {
      for (Index line = 0; line < size; ++line) {
        space.spectrum.setZero();
        for (Index slot = 0; slot < count(); ++slot) {
          const Index wave = axis_.waves.wave(slot);
          const Real value = C(slot, start + line) * axis_.gains(std::abs(wave)) * (wave == 0 ? 1 : 0.5);
          space.spectrum(std::abs(wave)) += wave >= 0 ? std::complex<Real>(value, 0) : std::complex<Real>(0, -value);
        }
        [[maybe_unused]] const auto lock = planner_lock();
        space.fft.inv(space.values.col(line).data(), space.spectrum.data(), axis_.period);
      }
      for_nodes([&](Index node, Index angle) {
        for (Index line = 0; line < size; ++line) G(start + line, node) = space.values(angle, line);
      });
    });
    return G;
  }

  /// From lines × nodes to waves × lines.
  [[nodiscard]] Matrix<Real> analyse(const Lines& G) const {
    if (table_.size() > 0) return product<Real>(table_.transpose(), G.transpose());
    Matrix<Real> C(count(), G.rows());
    for_line_blocks(G.rows(), [&](Workspace& space, Index start, Index size) {
      space.values.setZero();
      for_nodes([&](Index node, Index angle) {
        for (Index line = 0; line < size; ++line) space.values(angle, line) += G(start + line, node);
      });
      for (Index line = 0; line < size; ++line) {
        [[maybe_unused]] const auto lock = planner_lock();
        space.fft.fwd(space.spectrum.data(), space.values.col(line).data(), axis_.period);
        for (Index slot = 0; slot < count(); ++slot) {
          const Index wave = axis_.waves.wave(slot);
          const std::complex<Real> sum = space.spectrum(std::abs(wave));
          C(slot, start + line) = axis_.gains(std::abs(wave)) * (wave >= 0 ? sum.real() : -sum.imag());
        }
      }
    });
    return C;
  }

 private:
  struct Workspace {
    Eigen::FFT<Real> fft;
    Matrix<Real> values;
    Vector<std::complex<Real>> spectrum;
  };

  /// FFTW makes its plans on first use, and not safely.
  static std::unique_lock<std::mutex> planner_lock() {
#ifdef EIGEN_FFTW_DEFAULT
    static std::mutex planner;
    return std::unique_lock(planner);
#else
    return {};
#endif
  }

  /// Calls visit(node, its angle in steps from 0 to period − 1).
  template <class Visit>
  void for_nodes(const Visit& visit) const {
    Index angle = (axis_.first % axis_.period + axis_.period) % axis_.period;
    for (Index node = 0; node < nodes(); ++node) {
      visit(node, angle);
      angle = angle + 1 == axis_.period ? 0 : angle + 1;
    }
  }

  /// Calls body(workspace, start, size) on a cache line's worth of lines. Workspaces hold plans, so they are reused.
  template <class Body>
  void for_line_blocks(Index lines, const Body& body) const {
    const Index block = std::clamp<Index>(lines / 4, 1, 8);
    parallel_blocks(lines, block, line_work_ * static_cast<double>(lines), [&](Index start, Index size) {
      std::unique_lock lock(mutex_);
      if (idle_.empty()) idle_.push_back(std::make_unique<Workspace>());
      std::unique_ptr<Workspace> space = std::move(idle_.back());
      idle_.pop_back();
      lock.unlock();
      space->fft.SetFlag(Eigen::FFT<Real>::Unscaled);
      space->fft.SetFlag(Eigen::FFT<Real>::HalfSpectrum);
      space->values.resize(axis_.period, block);
      space->spectrum.resize(axis_.period / 2 + 1);
      body(*space, start, size);
      lock.lock();
      idle_.push_back(std::move(space));
    });
  }

  void tabulate() {
    const Index period = axis_.period;
    Matrix<Real> circle(period, 2);
    for (Index step = 0; step < period; ++step) {
      const Real angle = 2 * std::numbers::pi * static_cast<Real>(step) / static_cast<Real>(period);
      circle.row(step) << std::cos(angle), std::sin(angle);
    }
    table_.resize(nodes(), count());
    for (Index slot = 0; slot < count(); ++slot) {
      const Index wave = axis_.waves.wave(slot);
      const Index k = std::abs(wave);
      Index step = (axis_.first * k % period + period) % period;
      for (Index node = 0; node < nodes(); ++node) {
        table_(node, slot) = axis_.gains(k) * circle(step, wave >= 0 ? 0 : 1);
        step += step + k < period ? k : k - period;
      }
    }
  }

  GridAxis axis_;
  double line_work_ = 0;
  Matrix<Real> table_;  // empty when the FFT is used
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

template <class Real>
class TensorGrid final : public WaveGrid {
 public:
  TensorGrid(const std::vector<GridAxis>& axes, double columns) {
    double lines = 1;
    for (const GridAxis& axis : axes) lines *= static_cast<double>(axis.waves.count());
    for (const GridAxis& axis : axes) {
      lines /= static_cast<double>(axis.waves.count());
      axes_.push_back(std::make_unique<AxisTransform<Real>>(axis, lines * columns));
      work_ += lines * axes_.back()->line_work();
      lines *= static_cast<double>(axis.nodes);
    }
  }

  [[nodiscard]] Eigen::MatrixXd synthesise(const ConstMatrixRef<double>& C) const override {
    Matrix<Real> tensor = C;
    for (const auto& axis : axes_)
      tensor = axis->synthesise({tensor.data(), axis->count(), tensor.size() / axis->count()});
    tensor.resize(C.cols(), tensor.size() / C.cols());  // the size is the same, so the numbers stay
    return tensor;
  }

  [[nodiscard]] Eigen::MatrixXd analyse(const ConstMatrixRef<double>& G) const override {
    Matrix<Real> tensor;
    if (G.outerStride() != G.rows()) tensor = G;
    for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
      const bool fresh = tensor.size() == 0;
      const Index lines = (fresh ? G.size() : tensor.size()) / (*axis)->nodes();
      tensor = (*axis)->analyse({fresh ? G.data() : tensor.data(), lines, (*axis)->nodes()});
    }
    tensor.resize(tensor.size() / G.rows(), G.rows());
    return tensor;
  }

  [[nodiscard]] double work() const override { return work_; }

 private:
  std::vector<std::unique_ptr<AxisTransform<Real>>> axes_;
  double work_ = 0;
};

}  // namespace detail

/// `columns` is about how many it will transform in its life. Every axis needs a wave.
template <class Real>
[[nodiscard]] std::unique_ptr<const WaveGrid> wave_grid(const std::vector<GridAxis>& axes, double columns) {
  return std::make_unique<const detail::TensorGrid<Real>>(axes, columns);
}
MERCER_PRECOMPILE_DOUBLE(wave_grid);

}  // namespace mercer::linalg
