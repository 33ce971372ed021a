// The metric in which Vecchia's nearest points are those that tell the most.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/operators/bounding_box.hpp>
#include <mercer/solvers/metric.hpp>
#include <optional>

namespace mercer {

namespace detail {

/// A user's weights or features may be undefined away from the data.
inline bool is_defined_everywhere(const Description& kernel) {
  return (!kernel.holds_function || kernel.name == "RadialKernel") &&
         std::all_of(kernel.parts.begin(), kernel.parts.end(), is_defined_everywhere);
}

/// The values at points that are not data, or none if the kernel has a domain that they might leave.
template <class Scalar>
Functionals<Scalar> values_if_defined(const KernelNode<Scalar>& kernel, const Eigen::MatrixXd& X) {
  if (X.rows() == 0 || !is_defined_everywhere(kernel.describe())) return {};
  Functionals<Scalar> values(SharedMatrix<Scalar>(Matrix<Scalar>(X.cast<Scalar>())));
  try {
    kernel.check("Vecchia", values, 0);
  } catch (const InvalidInput&) {
    return {};
  }
  return values;
}

inline bool has_sum(const Description& kernel) {
  return kernel.name == "+" || std::any_of(kernel.parts.begin(), kernel.parts.end(), has_sum);
}

/// 1 − the correlation of `centre` with the points at these distances along an axis. Empty if they have none.
template <class Scalar>
Eigen::VectorXd decorrelation(const KernelNode<Scalar>& kernel, const Eigen::VectorXd& centre, Index axis,
                              const Eigen::VectorXd& distances) {
  Eigen::MatrixXd X = centre.transpose().replicate(distances.size(), 1);
  const Functionals<Scalar> here = values_if_defined(kernel, X);
  X.col(axis) += distances;
  const Functionals<Scalar> there = values_if_defined(kernel, X);
  if (here.size() == 0 || there.size() == 0) return {};
  const Eigen::ArrayXd scale = (paired_gram(kernel, here, here).template cast<double>().array().sqrt() *
                                paired_gram(kernel, there, there).template cast<double>().array().sqrt());
  return 1 - paired_gram(kernel, here, there).template cast<double>().array() / scale;
}

/// The widths along `axes` of a box that would hold about 30 of the points, and across which the kernel
/// decorrelates equally on every axis. Unset if it does so hardly at all, or almost wholly.
template <class Scalar>
std::optional<Eigen::ArrayXd> neighbourhood_widths(const KernelNode<Scalar>& kernel, const Rows<Scalar>& rows,
                                                   const Eigen::VectorXd& centre, const Indices& axes) {
  const Index n = rows.size();
  constexpr Index steps = 8 * 32 + 1;
  const Eigen::VectorXd shares = (Eigen::ArrayXd::LinSpaced(steps, -22, 10) * std::log(2)).exp();  // of the extent
  const Eigen::ArrayXd extents = gather_rows<double>(occupied_extent(rows).matrix(), axes);
  Eigen::MatrixXd lost(steps, extents.size());
  for (Index k = 0; k < lost.cols(); ++k) {
    const Eigen::VectorXd column = decorrelation(kernel, centre, axes[k], extents(k) / 2 * shares);
    if (column.size() == 0 || !column.allFinite()) return std::nullopt;
    lost.col(k) = column;
  }
  // Each step widens the axis on which that loses the least.
  Indices at(axes.size(), 0);
  Eigen::ArrayXd widths = Eigen::ArrayXd::Constant(extents.size(), shares(0));
  Eigen::ArrayXd next = lost.row(1);
  double level = 0;
  while (widths.min(1).prod() * static_cast<double>(n) < std::min<double>(30, n)) {
    Index k = 0;
    level = next.minCoeff(&k);
    widths(k) = shares(++at[k]);
    next(k) = at[k] + 1 < steps ? lost(at[k] + 1, k) : infinite;
  }
  if (level < 100 * machine_epsilon<Scalar> || level > 0.9) return std::nullopt;
  return widths * extents;
}

}  // namespace detail

/// The kernel's length scales. Those of a sum are its shortest, which may belong to a term too faint or too short to
/// matter between neighbours; if so, the proportions come from the whole kernel at that distance.
template <class Scalar>
[[nodiscard]] Metric metric_of(const KernelNode<Scalar>& kernel, const Rows<Scalar>& rows) {
  constexpr Index most_axes = 16;  // with more, neighbours span the data, and their metric matters little
  const BoundingBox box = bounding_box(rows);
  Metric metric{box.centre(), kernel.length_scales(rows.dimension())};
  Indices axes;
  for (Index axis = 0; axis < rows.dimension(); ++axis) {
    if (metric.lengths(axis) < infinite && box.upper(axis) > box.lower(axis)) axes.push_back(axis);
  }
  if (axes.size() < 2 || std::ssize(axes) > most_axes || !detail::has_sum(kernel.describe())) return metric;
  const std::optional<Eigen::ArrayXd> widths = detail::neighbourhood_widths(kernel, rows, metric.centre, axes);
  if (!widths) return metric;
  const Eigen::ArrayXd ratios = *widths / gather_rows<double>(metric.lengths, axes).array();
  if (ratios.maxCoeff() > 1.5 * ratios.minCoeff()) scatter_rows<double>(widths->matrix(), axes, metric.lengths);
  return metric;
}
MERCER_PRECOMPILE(metric_of);

}  // namespace mercer
