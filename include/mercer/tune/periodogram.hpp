// Guesses at a period, which the optimiser cannot find from afar: its likelihood is a comb of narrow peaks.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/tune/data_scales.hpp>
#include <numbers>
#include <span>
#include <vector>

namespace mercer::detail {

/// Some sorted distinct coordinates, and by how much their wide gaps stretch them.
struct Stretch {
  std::span<const double> x;
  double factor = 1;
};

/// All of them or, if that factor would exceed `most`, the larger side of the widest gap, and so on.
[[nodiscard]] inline Stretch crowd_of(std::span<const double> x, double most) {
  while (true) {
    const double extent = x.back() - x.front();
    double closed = 0;
    std::size_t widest = 1;
    for (std::size_t i = 1; i < x.size(); ++i) {
      if (x[i] - x[i - 1] <= 10 * extent / static_cast<double>(x.size())) closed += x[i] - x[i - 1];
      if (x[i] - x[i - 1] > x[widest] - x[widest - 1]) widest = i;
    }
    if (extent <= most * closed) return {x, extent / closed};
    x = 2 * widest > x.size() ? x.first(widest) : x.subspan(widest);
  }
}

/// The periods of the highest peaks of |Σ y_i exp(2πi f x_i)|² along an axis, once a cubic is taken from the values of
/// the largest block. They lie between half the extent and twice the mean spacing, wide gaps apart.
template <class Scalar>
[[nodiscard]] std::vector<double> likely_periods(const Observations<Scalar>& data, Index axis, Index count) {
  constexpr double resolution = 0.125;  // in cycles over the extent; a peak is about one wide
  const Observations<Scalar> sample = thinned(data, 4000);
  const ObservedBlock<Scalar>& whole = *std::max_element(sample.blocks().begin(), sample.blocks().end(),
                                                         [](auto& a, auto& b) { return a.size() < b.size(); });
  Eigen::ArrayXd x = whole.functionals.points().col(axis).template cast<double>();
  std::vector<double> sorted(x.begin(), x.end());
  std::sort(sorted.begin(), sorted.end());
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  if (sorted.size() < 2) return {};
  const Stretch crowd = crowd_of(sorted, std::max(4.0, 1e8 / std::pow(x.size(), 2)));  // the scan costs n² times it
  const double highest = crowd.factor * static_cast<double>(crowd.x.size() - 1) / 2;
  const double extent = crowd.x.back() - crowd.x.front();
  Indices rows = index_range(x.size());
  std::erase_if(rows, [&](Index row) { return x(row) < crowd.x.front() || x(row) > crowd.x.back(); });
  const ObservedBlock<Scalar> block = whole.select(rows);
  x = block.functionals.points().col(axis).template cast<double>();
  x = (x - x.minCoeff()) / extent - 0.5;
  Eigen::MatrixXd cubics(x.size(), 4);
  cubics << Eigen::VectorXd::Ones(x.size()), x, x.square(), x.cube();
  Eigen::ArrayXd y = residual_of(cubics, block.values.view().col(0).template cast<double>());

  const Eigen::ArrayXd cosine = (2 * std::numbers::pi * resolution * x).cos();
  const Eigen::ArrayXd sine = (2 * std::numbers::pi * resolution * x).sin();
  Eigen::ArrayXd real = y;
  Eigen::ArrayXd imaginary = Eigen::ArrayXd::Zero(y.size());
  std::vector<double> power(static_cast<Index>(highest / resolution) + 1);
  for (double& entry : power) {
    entry = std::hypot(real.sum(), imaginary.sum());
    y = real * cosine - imaginary * sine;
    imaginary = real * sine + imaginary * cosine;
    real.swap(y);
  }

  Indices peaks;
  for (auto k = static_cast<Index>(2 / resolution); k + 1 < std::ssize(power); ++k) {
    if (power[k] > power[k - 1] && power[k] >= power[k + 1]) peaks.push_back(k);
  }
  std::sort(peaks.begin(), peaks.end(), [&](Index a, Index b) { return power[a] > power[b]; });
  std::vector<double> periods(std::min(count, std::ssize(peaks)));
  for (Index k = 0; k < std::ssize(periods); ++k) periods[k] = extent / (resolution * static_cast<double>(peaks[k]));
  return periods;
}
MERCER_PRECOMPILE(likely_periods);

}  // namespace mercer::detail
