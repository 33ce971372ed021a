// The Kaiser-Bessel window that ties a point to its nearest grid nodes, and the choice of widths and grids.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/memory.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/waves.hpp>
#include <numbers>
#include <vector>

namespace mercer::linalg {

/// One axis of a nonuniform transform. Along it the angle θ runs from 0 at `lower` to 2π if it is periodic, and
/// otherwise to π; then a point beyond an end counts as on it.
struct NufftAxis {
  double lower = 0;
  double side = 0;
  bool periodic = true;
};

namespace detail {

inline constexpr Index widest_window = 16;

/// φ(z) = I₀(β √(1 − (2z / width)²)) / I₀(β), for z in grid steps, on a grid for waves up to `highest`.
class Window {
 public:
  /// Each wave is reproduced to `tolerance` at every point.
  Window(Index width, Index highest, bool periodic, double tolerance) : width_(width), highest_(highest) {
    const double least = 2 * oversampling(width, tolerance) * std::max(static_cast<double>(highest), 1.0);
    period_ = grid_period(static_cast<Index>(std::ceil(least)));
    cells_ = periodic ? period_ : period_ / 2;
    const double reach = static_cast<double>(width) * (1 - static_cast<double>(highest) / static_cast<double>(period_));
    beta_ = std::numbers::pi * std::sqrt(reach * reach - 0.8);  // Beatty, Nishimura and Pauly (2005)
    peak_ = bessel_i0(beta_ * beta_);
    fit_pieces(tolerance);
  }

  /// How much finer than two nodes a wavelength the grid must be; infinite if the width cannot reach the tolerance.
  /// The largest error at oversampling σ is about (9 + width) exp(−π width √(1 − 1/σ)). A coarser grid than the least
  /// returned here would magnify rounding.
  [[nodiscard]] static double oversampling(Index width, double tolerance) {
    const auto w = static_cast<double>(width);
    const double root = std::log((9 + w) / (0.7 * tolerance)) / (std::numbers::pi * w);
    return root > 0.95 ? infinite : std::max(1 / (1 - root * root), tolerance < 1e-10 ? 2 : 1.5);
  }

  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] Index cells() const { return cells_; }

  /// A point at fraction f of the side has the position f · cells + shift, and touches the nodes from its floor on.
  [[nodiscard]] double shift() const { return width_ % 2 == 1 ? 0.5 : 0; }

  /// Row i holds a polynomial, highest power first, in the position's fractional part less ½: φ at the i-th node.
  [[nodiscard]] const Eigen::ArrayXXd& pieces() const { return pieces_; }

  /// The grid's axis for some waves, with gains that undo the window.
  [[nodiscard]] GridAxis grid_axis(const Waves& waves, Index nodes) const {
    Eigen::VectorXd gains(waves.highest + 1);
    for (Index k = 0; k <= waves.highest; ++k) gains(k) = 1 / transform(k);
    return {.waves = waves, .period = period_, .first = -(width_ - 1) / 2, .nodes = nodes, .gains = gains};
  }

 private:
  static double bessel_i0(double square) {
    double sum = 1;
    double term = 1;
    for (int k = 1; term > 1e-17 * sum; ++k) {
      term *= square / (4 * k * k);
      sum += term;
    }
    return sum;
  }

  /// ∫ φ(z) cos(2πkz / period) dz.
  [[nodiscard]] double transform(Index k) const {
    const double phase = std::numbers::pi * static_cast<double>(width_ * k) / static_cast<double>(period_);
    const double root = std::sqrt(beta_ * beta_ - phase * phase);
    return static_cast<double>(width_) * std::sinh(root) / (root * peak_);
  }

  /// Chebyshev series, cut where they no longer matter. φ is entire, so the ends need no care.
  void fit_pieces(double tolerance) {
    constexpr int terms = 20;
    const double half = static_cast<double>(width_) / 2;
    Eigen::ArrayXXd series = Eigen::ArrayXXd::Zero(widest_window, terms);
    Eigen::ArrayXd values = Eigen::ArrayXd::Zero(widest_window);
    for (int node = 0; node < terms; ++node) {
      const double angle = std::numbers::pi * (node + 0.5) / terms;
      for (Index i = 0; i < width_; ++i) {
        const double z = (static_cast<double>(i) + 0.5 - half - std::cos(angle) / 2) / half;
        values(i) = bessel_i0(beta_ * beta_ * (1 - z * z)) / peak_;
      }
      for (int k = 0; k < terms; ++k) series.col(k) += values * ((k == 0 ? 1.0 : 2.0) / terms * std::cos(k * angle));
    }
    const double negligible = std::max(0.25 * tolerance * transform(highest_), 4e-15);
    int degree = terms - 1;
    while (degree > 1 && series.col(degree).abs().sum() < negligible) --degree;
    Eigen::ArrayXXd chebyshev = Eigen::ArrayXXd::Zero(terms, terms);  // column k: the powers of t in T_k(2t)
    pieces_.setZero(widest_window, degree + 1);
    for (int k = 0; k <= degree; ++k) {
      if (k < 2) chebyshev(k, k) = k + 1;
      for (int power = 0; power <= k; ++power) {
        if (k >= 2) chebyshev(power, k) = (power > 0 ? 4 * chebyshev(power - 1, k - 1) : 0) - chebyshev(power, k - 2);
        pieces_.col(degree - power) += chebyshev(power, k) * series.col(k);
      }
    }
  }

  Index width_;
  Index highest_;
  Index period_;
  Index cells_;
  double beta_;
  double peak_;
  Eigen::ArrayXXd pieces_;
};

/// The windows and the grid of one transform. The grid is padded, so that no window wraps.
class NufftPlan {
 public:
  /// Takes the widths that cost least for so many points. The first axis lies along SIMD vectors, and fills them.
  NufftPlan(const std::vector<NufftAxis>& axes, const Indices& highest, Index points, double tolerance) {
    const auto d = static_cast<double>(axes.size());
    const double target = std::clamp(tolerance, 1e-14, 1e-2);
    double least = infinite;
    double size = infinite;
    Index width = 0;
    for (const Index lanes : {Index{8}, widest_window}) {
      for (Index other = 3; other <= lanes; ++other) {
        double nodes = 1;
        for (Index a = 0; a < std::ssize(axes); ++a) {
          const double fineness = Window::oversampling(a == 0 ? lanes : other, target);
          nodes *= fineness * (static_cast<double>(highest[a]) + 1) * (axes[a].periodic ? 2 : 1) + 8;
        }
        // A point pays for its windows and rows, and for its share of the strips that are added to the grid.
        const double rows = std::pow(other, d - 1);
        const double cycles = static_cast<double>(lanes) / 8 * (5 * d + 2 * rows + std::min(5e-5 * nodes, 8 * rows));
        // A node costs more once the grid has left the cache. The bound on the points bounds the memory.
        const double cost = cycles * std::min(static_cast<double>(points), 1e7) + nodes * (nodes < 1e6 ? 100 : 300);
        if (cost >= least) continue;
        least = cost;
        size = nodes;
        lanes_ = lanes;
        width = other;
        point_work_ = 16 * cycles;
      }
    }
    require_memory("NUFFT", "the grid", 32 * size, 0, "Use fewer modes.");
    for (Index a = 0; a < std::ssize(axes); ++a) {
      windows_.emplace_back(a == 0 ? lanes_ : width, highest[a], axes[a].periodic, target);
      strides_.push_back(strides_.back() * nodes(a));
    }
    Index terms = 0;
    for (const Window& window : windows_) terms = std::max(terms, window.pieces().cols());
    pieces_.setZero(dimension() * widest_window, terms);
    for (Index a = 0; a < dimension(); ++a) {
      pieces_.middleRows(a * widest_window, widest_window).rightCols(window(a).pieces().cols()) = window(a).pieces();
    }
  }

  [[nodiscard]] Index dimension() const { return std::ssize(windows_); }
  [[nodiscard]] Index lanes() const { return lanes_; }
  [[nodiscard]] const Window& window(Index axis) const { return windows_[axis]; }
  [[nodiscard]] Index nodes(Index axis) const { return window(axis).cells() + window(axis).width(); }
  [[nodiscard]] Index stride(Index axis) const { return strides_[axis]; }
  [[nodiscard]] Index size() const { return strides_.back(); }

  /// The pieces of the windows, one under another.
  [[nodiscard]] const Eigen::ArrayXXd& pieces() const { return pieces_; }

  /// About how many operations a point costs.
  [[nodiscard]] double point_work() const { return point_work_; }

  /// The transform between the grid and some waves, none higher than those planned for.
  [[nodiscard]] std::unique_ptr<const WaveGrid> grid(const std::vector<Waves>& waves, Index columns) const {
    std::vector<GridAxis> axes;
    for (Index a = 0; a < dimension(); ++a) axes.push_back(window(a).grid_axis(waves[a], nodes(a)));
    return wave_grid<double>(axes, static_cast<double>(columns));
  }

 private:
  Index lanes_ = 0;
  double point_work_ = 0;
  std::vector<Window> windows_;
  Indices strides_ = {1};
  Eigen::ArrayXXd pieces_;
};

}  // namespace detail

}  // namespace mercer::linalg
