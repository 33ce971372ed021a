// The orders in which Vecchia's factors take their variables.
#pragma once

#include <algorithm>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/linalg/maximin.hpp>
#include <mercer/linalg/scaffold.hpp>
#include <mercer/operators/bounding_box.hpp>
#include <mercer/solvers/metric.hpp>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

namespace mercer {

/// Gaussian variables: functionals in the order of a factor, each perhaps with noise.
template <class Scalar>
struct Sequence {
  Rows<Scalar> rows = {};
  Indices order = {};           ///< The row at each position.
  Eigen::VectorXd noise = {};   ///< By row. Rows beyond its end have none.
  Eigen::MatrixXd points = {};  ///< A column for each position, in the metric.

  [[nodiscard]] Index size() const { return std::ssize(order); }
};

template <class Scalar>
[[nodiscard]] Metric metric_of(const KernelNode<Scalar>& kernel, const Rows<Scalar>& rows) {
  return {bounding_box(rows).centre(), kernel.length_scales(rows.dimension())};
}

namespace detail {

/// The distinct points of some rows.
struct Sites {
  Indices of_row = {};
  Indices first_row = {};
};

template <class Scalar>
Sites find_sites(const Rows<Scalar>& rows) {
  const Matrix<Scalar> X = rows.points().transpose();
  const auto before = [&](Index a, Index b) {
    return std::lexicographical_compare(X.col(a).begin(), X.col(a).end(), X.col(b).begin(), X.col(b).end());
  };
  Indices sorted(X.cols());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::stable_sort(sorted.begin(), sorted.end(), before);
  Sites sites{.of_row = Indices(X.cols())};
  for (const Index row : sorted) {
    if (sites.first_row.empty() || before(sites.first_row.back(), row)) sites.first_row.push_back(row);
    sites.of_row[row] = std::ssize(sites.first_row) - 1;
  }
  return sites;
}

inline Indices inverse_order(const Indices& order, Index size) {
  Indices position(size, -1);
  for (Index i = 0; i < std::ssize(order); ++i) position[order[i]] = i;
  return position;
}

/// A user's weights or features may be undefined away from the data.
inline bool is_defined_everywhere(const Description& kernel) {
  return (!kernel.holds_function || kernel.name == "RadialKernel") &&
         std::all_of(kernel.parts.begin(), kernel.parts.end(), is_defined_everywhere);
}

/// Values in the gaps between `sites`, or none if the kernel has a domain that they might leave.
template <class Scalar>
Functionals<Scalar> scaffold_values(const KernelNode<Scalar>& kernel, const Metric& metric,
                                    const Eigen::MatrixXd& sites) {
  if (!is_defined_everywhere(kernel.describe())) return {};
  const Eigen::MatrixXd points = linalg::scaffold(sites, sites.cols() + 1000);
  const Eigen::ArrayXd lengths = (metric.lengths.array() < infinite).select(metric.lengths, 0);
  const Eigen::MatrixXd X = (points.array().colwise() * lengths).colwise() + metric.centre.array();
  Functionals<Scalar> values(SharedMatrix<Scalar>(Matrix<Scalar>(X.transpose().template cast<Scalar>())));
  try {
    if (values.size() > 0) kernel.check("scaffold", values, 0);
  } catch (const InvalidInput&) {
    return {};
  }
  return values;
}

}  // namespace detail

/// The rows `active` with their noise: values before derivatives, so a PDE's boundary comes first; then by how often
/// the block has had the point before; then in the maximin order of the points.
template <class Scalar>
[[nodiscard]] Sequence<Scalar> observed_sequence(const Rows<Scalar>& rows, const Indices& active, const Metric& metric,
                                                 const Eigen::VectorXd& noise) {
  const Eigen::MatrixXd points = metric.coordinates(rows);
  const detail::Sites sites = detail::find_sites(rows);
  const Indices rank = detail::inverse_order(linalg::maximin_order(linalg::gather_points(points, sites.first_row)),
                                             std::ssize(sites.first_row));
  std::vector<std::pair<Index, Index>> seen(rank.size(), {-1, 0});  // in which block, and how often
  std::vector<std::tuple<bool, Index, Index, Index>> keys;
  for (const Index row : active) {
    const auto& block = rows.block_of(row);
    auto& [where, repeats] = seen[sites.of_row[row]];
    repeats = std::exchange(where, block.start) == block.start ? repeats + 1 : 0;
    keys.emplace_back(block.functionals.order() > 0, repeats, rank[sites.of_row[row]], row);
  }
  std::sort(keys.begin(), keys.end());
  Sequence<Scalar> sequence{.rows = rows, .noise = noise};
  for (const auto& key : keys) sequence.order.push_back(std::get<3>(key));
  sequence.points = linalg::gather_points(points, sequence.order);
  return sequence;
}
MERCER_PRECOMPILE(observed_sequence);

/// The noise-free field: its values at the observed points and on a scaffold in the gaps between them, in one maximin
/// order, and then the observed rows that are not plain values. Sets `node_of` for each observed position.
template <class Scalar>
[[nodiscard]] Sequence<Scalar> latent_sequence(const KernelNode<Scalar>& kernel, const Metric& metric,
                                               const Sequence<Scalar>& observed, Indices& node_of) {
  const detail::Sites sites = detail::find_sites(observed.rows);
  Sequence<Scalar> latent{
      Functionals<Scalar>(SharedMatrix<Scalar>(gather_rows<Scalar>(observed.rows.points(), sites.first_row)))};
  latent.rows.append(detail::scaffold_values(kernel, metric, metric.coordinates(latent.rows)));
  latent.rows = Functionals<Scalar>(SharedMatrix<Scalar>(latent.rows.points()));  // one block makes one tile
  latent.order = linalg::maximin_order(metric.coordinates(latent.rows));
  const Indices rank = detail::inverse_order(latent.order, latent.size());

  Indices copy_of(observed.rows.size(), -1);
  for (const auto& [start, block] : observed.rows) {
    if (block.is_value()) continue;
    std::iota(copy_of.begin() + start, copy_of.begin() + start + block.size(), latent.rows.size());
    latent.rows.append(block);
  }
  node_of.resize(observed.size());
  for (Index i = 0; i < observed.size(); ++i) {
    const Index row = observed.order[i];
    node_of[i] = copy_of[row] < 0 ? rank[sites.of_row[row]] : latent.size();
    if (copy_of[row] >= 0) latent.order.push_back(copy_of[row]);
  }
  latent.points = linalg::gather_points(metric.coordinates(latent.rows), latent.order);
  return latent;
}
MERCER_PRECOMPILE(latent_sequence);

}  // namespace mercer
