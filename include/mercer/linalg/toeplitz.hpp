// The Gram matrix of products of waves under weighted points, from its moments: Toeplitz plus Hankel on every axis.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/waves.hpp>
#include <utility>
#include <vector>

namespace mercer::linalg {

/// A(a, b) = Σ_i w_i a(θ_i) b(θ_i), for products of waves a and b in up to three dimensions.
class WaveGram {
 public:
  using Product = std::array<int, 3>;  ///< A wave for each axis; 0 beyond the dimension.

  /// The waves that products of two of these are sums of.
  [[nodiscard]] static std::vector<Waves> moment_waves(std::vector<Waves> waves) {
    for (Waves& axis : waves) axis = {2 * axis.highest, true, axis.cosines && axis.sines};
    return waves;
  }

  /// `moments` is the tensor of the weighted sums of moment_waves(waves).
  WaveGram(std::vector<Waves> waves, Eigen::VectorXd moments)
      : waves_(std::move(waves)), moment_waves_(moment_waves(waves_)), moments_(std::move(moments)) {
    for (Index a = 1; a < dimension(); ++a) strides_[a] = strides_[a - 1] * moment_waves_[a - 1].count();
  }

  [[nodiscard]] const Eigen::VectorXd& moments() const { return moments_; }

  /// A C, for tensors as columns: the series on a grid, times weights there that have the same moments, and back.
  [[nodiscard]] Eigen::MatrixXd multiply(const Eigen::MatrixXd& C) const {
    const Equivalent& rule = equivalent();
    Eigen::MatrixXd values = rule.grid->synthesise(C);
    if (C.cols() == 1) {
      values.reshaped().array() *= rule.weights.reshaped().array();
    } else {
      for (Index node = 0; node < values.cols(); ++node) values.col(node) *= rule.weights(node);
    }
    return rule.grid->analyse(values);
  }

  [[nodiscard]] double product_work() const { return 2 * equivalent().grid->work(); }

  [[nodiscard]] double entry(const Product& a, const Product& b) const {
    return sum({expand(0, a[0], b[0]), expand(1, a[1], b[1]), expand(2, a[2], b[2])});
  }

  /// Calls use(i, A(rows[i], b)) for i from `first` on. No wave of the rows is higher than `highest`.
  template <class Use>
  void for_column(const std::vector<Product>& rows, Index first, const Product& highest, const Product& b,
                  const Use& use) const {
    std::array<std::vector<Expansion>, 3> tables;
    for (int axis = 0; axis < 3; ++axis) {
      tables[axis].reserve(2 * highest[axis] + 1);
      for (int wave = -highest[axis]; wave <= highest[axis]; ++wave)
        tables[axis].push_back(expand(axis, wave, b[axis]));
    }
    for (Index i = first; i < std::ssize(rows); ++i) {
      const Product& a = rows[i];
      use(i, sum({tables[0][highest[0] + a[0]], tables[1][highest[1] + a[1]], tables[2][highest[2] + a[2]]}));
    }
  }

 private:
  /// A product of two waves as a sum of two: at the difference of their frequencies, and at the sum.
  struct Expansion {
    Index difference;
    Index total;
    double difference_factor;
    double total_factor;
  };

  struct Equivalent {
    std::unique_ptr<const WaveGrid> grid;
    Eigen::MatrixXd weights;
  };

  [[nodiscard]] Index dimension() const { return std::ssize(waves_); }

  [[nodiscard]] Expansion expand(Index axis, int a, int b) const {
    if (axis >= dimension()) return {};
    const auto offset = [&](int wave) { return moment_waves_[axis].slot(wave) * strides_[axis]; };
    const int difference = std::abs(std::abs(a) - std::abs(b));
    const int total = std::abs(a) + std::abs(b);
    if ((a < 0) == (b < 0)) return {offset(difference), offset(total), 0.5, a < 0 ? -0.5 : 0.5};
    // sin j cos k = (sin(j − k) + sin(j + k)) / 2, and a + b is k − j.
    return {offset(-difference), offset(-total), a + b == 0 ? 0 : std::copysign(0.5, -(a + b)), 0.5};
  }

  [[nodiscard]] double sum(const std::array<Expansion, 3>& axes) const {
    const auto over = [](const Expansion& axis, Index offset, const auto& inner) {
      return axis.difference_factor * inner(offset + axis.difference) + axis.total_factor * inner(offset + axis.total);
    };
    const auto point = [&](Index offset) { return moments_(offset); };
    const auto line = [&](Index offset) { return over(axes[0], offset, point); };
    const auto plane = [&](Index offset) { return over(axes[1], offset, line); };
    if (dimension() == 1) return line(0);
    return dimension() == 2 ? plane(0) : over(axes[2], 0, plane);
  }

  /// The trapezoidal rule is exact for the product of two moment waves, so the weights are the moments' Fourier series.
  /// Where there are only cosines, half the circle is enough.
  [[nodiscard]] const Equivalent& equivalent() const {
    return equivalent_.get([&] {
      std::vector<GridAxis> axes;
      for (const Waves& waves : moment_waves_) {
        const Index period = grid_period(2 * waves.highest + 1);
        Eigen::VectorXd gains = Eigen::VectorXd::Constant(waves.highest + 1, (waves.sines ? 2.0 : 4.0) / period);
        gains(0) /= 2;
        axes.push_back({waves, period, 0, waves.sines ? period : period / 2 + 1, gains});
      }
      Eigen::MatrixXd weights = wave_grid<double>(axes, 1)->synthesise(moments_);
      for (Index a = 0, stride = 1; a < dimension(); stride *= axes[a++].nodes) {
        for (Index start = 0; start < weights.size() && !axes[a].waves.sines; start += stride * axes[a].nodes) {
          weights.middleCols(start, stride) /= 2;
          weights.middleCols(start + stride * (axes[a].nodes - 1), stride) /= 2;
        }
        axes[a].waves = waves_[a];
        axes[a].gains.resize(0);
      }
      return Equivalent{wave_grid<double>(axes, 100), std::move(weights)};
    });
  }

  std::vector<Waves> waves_;
  std::vector<Waves> moment_waves_;
  Eigen::VectorXd moments_;
  std::array<Index, 3> strides_ = {1, 0, 0};
  Lazy<Equivalent> equivalent_;
};

}  // namespace mercer::linalg
