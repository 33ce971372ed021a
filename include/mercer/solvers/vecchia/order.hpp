// The orders in which Vecchia's factors take their variables.
#pragma once

#include <algorithm>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/linalg/sparse/maximin.hpp>
#include <mercer/linalg/sparse/scaffold.hpp>
#include <mercer/solvers/vecchia/neighbour_metric.hpp>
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

/// The distinct points of some rows, and a scaffold in the gaps between them, in one maximin order.
template <class Scalar>
struct Places {
  Sequence<Scalar> values = {};
  Indices of_row = {};  ///< The position of each row's point.
};

namespace detail {

/// The distinct rows of X. Sets `of_row` to the one that each equals.
template <class Scalar>
Matrix<Scalar> distinct_points(const Matrix<Scalar>& X, Indices& of_row) {
  const Matrix<Scalar> P = X.transpose();
  const auto before = [&](Index a, Index b) {
    return std::lexicographical_compare(P.col(a).begin(), P.col(a).end(), P.col(b).begin(), P.col(b).end());
  };
  Indices sorted = index_range(X.rows());
  std::stable_sort(sorted.begin(), sorted.end(), before);
  Indices first_rows;
  of_row.resize(X.rows());
  for (const Index row : sorted) {
    if (first_rows.empty() || before(first_rows.back(), row)) first_rows.push_back(row);
    of_row[row] = std::ssize(first_rows) - 1;
  }
  return gather_rows<Scalar>(X, first_rows);
}

/// Values in the gaps between `places`, or none if the kernel has a domain that they might leave.
template <class Scalar>
Functionals<Scalar> scaffold_values(const KernelNode<Scalar>& kernel, const Metric& metric,
                                    const Eigen::MatrixXd& places) {
  const Eigen::MatrixXd points = linalg::scaffold(places, places.cols() + 1000);
  const Eigen::ArrayXd lengths = (metric.lengths.array() < infinite).select(metric.lengths, 0);
  const Eigen::MatrixXd X = (points.array().colwise() * lengths).colwise() + metric.centre.array();
  return values_if_defined(kernel, X.transpose());
}

}  // namespace detail

template <class Scalar>
[[nodiscard]] Places<Scalar> ordered_places(const KernelNode<Scalar>& kernel, const Metric& metric,
                                            const Rows<Scalar>& rows) {
  Places<Scalar> places;
  Sequence<Scalar>& values = places.values;
  values.rows = Functionals<Scalar>(SharedMatrix<Scalar>(detail::distinct_points(rows.points(), places.of_row)));
  values.rows.append(detail::scaffold_values(kernel, metric, metric.coordinates(values.rows)));
  values.rows = Functionals<Scalar>(SharedMatrix<Scalar>(values.rows.points()));  // one block makes one tile
  const Eigen::MatrixXd points = metric.coordinates(values.rows);
  values.order = linalg::maximin_order(points);
  values.points = gather_columns(points, values.order);
  Indices position(values.size());
  for (Index i = 0; i < values.size(); ++i) position[values.order[i]] = i;
  for (Index& place : places.of_row) place = position[place];
  return places;
}
MERCER_PRECOMPILE(ordered_places);

/// The rows `active`, as yet without noise: values before derivatives, so a PDE's boundary comes first; then by how
/// often the block has had the point before; then in the order of the places. Sharing that with the latent field makes
/// the two factors err alike, which saves iterations.
template <class Scalar>
[[nodiscard]] Sequence<Scalar> observed_sequence(const Places<Scalar>& places, const Rows<Scalar>& rows,
                                                 const Indices& active) {
  std::vector<std::pair<Index, Index>> seen(places.values.size(), {-1, 0});  // in which block, and how often
  std::vector<std::tuple<bool, Index, Index, Index>> keys;
  for (const Index row : active) {
    const auto& block = rows.block_of(row);
    auto& [where, repeats] = seen[places.of_row[row]];
    repeats = std::exchange(where, block.start) == block.start ? repeats + 1 : 0;
    keys.emplace_back(block.functionals.order() > 0, repeats, places.of_row[row], row);
  }
  std::sort(keys.begin(), keys.end());
  Sequence<Scalar> sequence{.rows = rows};
  Indices at;
  for (const auto& [is_derivative, repeats, place, row] : keys) {
    sequence.order.push_back(row);
    at.push_back(place);
  }
  sequence.points = gather_columns(places.values.points, at);
  return sequence;
}
MERCER_PRECOMPILE(observed_sequence);

/// The noise-free field: its values at the places, and then the observed rows that are not plain values. Sets `node_of`
/// for each observed position.
template <class Scalar>
[[nodiscard]] Sequence<Scalar> latent_sequence(const Places<Scalar>& places, const Sequence<Scalar>& observed,
                                               Indices& node_of) {
  Sequence<Scalar> latent = places.values;
  Indices copy_of(observed.rows.size(), -1);
  for (const auto& [start, block] : observed.rows) {
    if (block.is_value()) continue;
    std::iota(copy_of.begin() + start, copy_of.begin() + start + block.size(), latent.rows.size());
    latent.rows.append(block);
  }
  Indices at = index_range(latent.size());
  for (const Index row : observed.order) {
    node_of.push_back(copy_of[row] < 0 ? places.of_row[row] : latent.size());
    if (copy_of[row] < 0) continue;
    latent.order.push_back(copy_of[row]);
    at.push_back(places.of_row[row]);
  }
  latent.points = gather_columns(places.values.points, at);
  return latent;
}
MERCER_PRECOMPILE(latent_sequence);

}  // namespace mercer
