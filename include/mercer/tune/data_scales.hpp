// The sizes in the data from which starts and bounds are taken, so that tuning does not depend on units.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/operators/bounding_box.hpp>
#include <mercer/solvers/problem.hpp>
#include <mercer/tune/subsample.hpp>

namespace mercer::detail {

struct DataScales {
  Index rows = 0;
  int order = 0;                  ///< Of the highest derivative observed.
  Eigen::ArrayXd extent = {};     ///< Along each axis; 0 where it is only rounding.
  Eigen::ArrayXd deviation = {};  ///< The standard deviation along each axis; 0 likewise.
  Eigen::ArrayXd occupied = {};   ///< The extent, less outliers and wide gaps.
  Eigen::ArrayXd magnitude = {};  ///< The largest coordinate along each axis, without its sign.
  double signal = 0;              ///< The mean square of what the trend leaves of the values; 0 if it is only rounding.
  double variation = 0;           ///< The same, but also without each block's mean, unless that leaves nothing.
};

/// The length of the diagonal of a box with these sides, in the listed columns.
[[nodiscard]] inline double diagonal_of(const Eigen::ArrayXd& sides, const Indices& columns) {
  double length = 0;
  for (const Index column : columns) length = std::hypot(length, sides(column));
  return length;
}

/// Up to `count` rows of each block.
template <class Scalar>
[[nodiscard]] Observations<Scalar> thinned(const Observations<Scalar>& data, Index count) {
  Random random(0);
  return data.transformed(
      [&](const auto& block, Index) { return block.select(random.stratified(block.size(), count)); });
}

/// The rows less those whose own noise dwarfs the data, as where a fill value is masked by a huge variance.
template <class Scalar>
[[nodiscard]] Observations<Scalar> without_masked(const Observations<Scalar>& data) {
  const Eigen::ArrayXd noise = data.noise(0).template cast<double>();
  Eigen::ArrayXd sizes = data.values().template cast<double>().array().square() + noise;
  std::nth_element(sizes.begin(), sizes.begin() + sizes.size() / 10, sizes.end());
  Indices kept;
  for (Index i = 0; i < noise.size(); ++i) {
    if (noise(i) <= 1e8 * sizes(sizes.size() / 10)) kept.push_back(i);
  }
  return data.select(kept);
}

/// What least squares on the columns of H, which may be dependent, leaves of y. By modified Gram–Schmidt.
[[nodiscard]] inline Eigen::VectorXd residual_of(Eigen::MatrixXd H, Eigen::VectorXd y) {
  for (Index j = 0; j < H.cols(); ++j) {
    const double length = H.col(j).norm();
    for (Index k = 0; k < j; ++k) H.col(j) -= H.col(j).dot(H.col(k)) * H.col(k);
    const double left = H.col(j).norm();
    H.col(j) *= left > 1e-10 * length ? 1 / left : 0;
    for (int pass = 0; pass < 2; ++pass) y -= y.dot(H.col(j)) * H.col(j);
  }
  return y;
}

/// Fills in the sizes of the values.
template <class Scalar>
void measure_values(const Problem<Scalar>& problem, DataScales& scales) {
  const Eigen::VectorXd y = problem.data.values().template cast<double>();
  const double rounding = std::pow(8 * machine_epsilon<Scalar> * y.cwiseAbs().maxCoeff(), 2);
  const Eigen::MatrixXd H = trend_matrix(problem.trend, problem.data.rows()).template cast<double>();
  scales.signal = residual_of(H, y).squaredNorm() / static_cast<double>(y.size());
  if (scales.signal <= rounding) scales.signal = 0;

  double centred = 0;
  for (const ObservedBlock<Scalar>& block : problem.data.blocks()) {
    const Eigen::ArrayXd values = block.values.view().col(0).template cast<double>();
    centred += (values - values.mean()).square().sum() / static_cast<double>(y.size());
  }
  scales.variation = centred > rounding ? std::min(centred, scales.signal) : scales.signal;
}

template <class Scalar>
[[nodiscard]] DataScales data_scales(const Problem<Scalar>& problem) {
  Problem<Scalar> sample = problem;
  sample.data = thinned(problem.data, 2000);
  const Rows<Scalar> rows = problem.data.rows();
  const BoundingBox box = bounding_box(rows);
  DataScales scales{.rows = rows.size(), .magnitude = box.lower.cwiseAbs().cwiseMax(box.upper.cwiseAbs())};
  for (const auto& block : rows) scales.order = std::max(scales.order, block.functionals.order());
  const Eigen::ArrayXd extent = box.extent();
  scales.extent = scales.deviation = (extent > 4 * machine_epsilon<Scalar> * scales.magnitude).select(extent, 0);
  const Eigen::ArrayXXd X = sample.data.rows().points().template cast<double>();
  for (Index axis = 0; axis < X.cols(); ++axis) {
    if (scales.extent(axis) == 0) continue;
    const Eigen::ArrayXd u = (X.col(axis) - box.lower(axis)) / extent(axis);
    scales.deviation(axis) *= std::max(std::sqrt((u - u.mean()).square().mean()), 1e-3);
  }

  scales.occupied = occupied_extent(sample.data.rows());
  scales.occupied = (scales.occupied > 0).select(scales.occupied.min(scales.extent), scales.extent);

  sample.data = without_masked(sample.data);
  measure_values(sample, scales);
  if (scales.signal == 0) measure_values(problem, scales);
  if (!(scales.signal < infinite)) throw NumericalError("tune: the squares of the values overflow. Rescale the data.");
  return scales;
}
MERCER_PRECOMPILE(data_scales);

}  // namespace mercer::detail
