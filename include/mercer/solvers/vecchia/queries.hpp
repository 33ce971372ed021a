// How queries join Vecchia's approximation: each is regressed on the latent variables around it.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/bounding_box.hpp>
#include <mercer/solvers/vecchia/system.hpp>
#include <numeric>
#include <utility>
#include <vector>

namespace mercer {

/// Finds parents for queries among the variables of a sequence, which it borrows.
template <class Scalar>
class ParentSearch {
 public:
  /// Takes the `nearest` among all variables. A query that they may not surround gets `coarser` more from each of the
  /// first quarter, the first sixteenth, and so on. If they have no gaps, that is one outside the box around them.
  ParentSearch(const Sequence<Scalar>& sequence, Index nearest, Index coarser, bool has_gaps)
      : sequence_(sequence), box_(BoundingBox::of(sequence.points)), has_gaps_(has_gaps) {
    for (Index size = sequence.size(), count = nearest; size > 0; size /= 4, count = coarser) {
      trees_.emplace_back(sequence.points, size);
      counts_.push_back(std::min(count, size));
      if (size <= count) break;
    }
  }

  /// The regression of each query on its parents.
  [[nodiscard]] linalg::Conditionals regress(const VecchiaSystem<Scalar>& system, const Functionals<Scalar>& queries,
                                             Leftover leftover) const {
    const Eigen::MatrixXd points = system.metric.template coordinates<Scalar>(queries);
    Eigen::ArrayX<bool> exposed(queries.size());
    for (Index j = 0; j < queries.size(); ++j) exposed(j) = has_gaps_ || !box_.is_near(&points(0, j), 0);
    const Index levels = exposed.any() ? std::ssize(counts_) : 1;
    linalg::Parents parents =
        linalg::Parents::Constant(std::reduce(counts_.begin(), counts_.begin() + levels), queries.size(), -1);
    parallel_blocks(queries.size(), 256, 1e3 * static_cast<double>(parents.size()), [&](Index start, Index size) {
      std::vector<linalg::Neighbour> found;
      for (Index level = 0, row = 0; level < levels; row += counts_[level++]) {
        for (Index j = start; j < start + size; ++j) {
          if (level > 0 && !exposed(j)) continue;
          trees_[level].nearest(&points(0, j), counts_[level], sequence_.size(), found);
          for (Index k = 0; k < counts_[level]; ++k) parents(row + k, j) = found[k].second;
        }
      }
    });
    Rows<Scalar> rows = sequence_.rows;
    rows.append(queries);
    return regress_rows(*system.kernel, sequence_, rows, index_range(queries.size(), sequence_.rows.size()),
                        std::move(parents), leftover);
  }

 private:
  const Sequence<Scalar>& sequence_;
  BoundingBox box_;
  bool has_gaps_;
  std::deque<linalg::PointTree<double>> trees_;
  Indices counts_;
};

/// Queries with their regressions on the latent variables.
template <class Scalar>
struct PlacedQueries {
  Functionals<Scalar> rows;
  linalg::Conditionals on_nodes;

  /// A column for each query: what the field of the trend's terms misses of them there. Since their coefficients have
  /// unit covariance, products of these columns are the trend's share of the posterior covariance.
  [[nodiscard]] Eigen::MatrixXd trend_errors(const VecchiaSystem<Scalar>& system) const {
    if (system.trend.size() == 0) return Eigen::MatrixXd(0, rows.size());
    const Eigen::MatrixXd H = trend_matrix<Scalar>(system.trend, rows).template cast<double>();
    return linalg::product<double>(system.trend_basis, H.transpose()) - linalg::predicted(on_nodes, system.trend_field);
  }
};

namespace detail {

/// Queries and their parents, with the regressions renumbered to match.
template <class Scalar>
struct Residuals {
  Rows<Scalar> rows;  ///< The parents, then the queries.
  linalg::Conditionals on_rows;

  Residuals(const Sequence<Scalar>& latent, const PlacedQueries<Scalar>& queries, Index start, Index count)
      : on_rows{queries.on_nodes.parents.middleCols(start, count), queries.on_nodes.weights.middleCols(start, count),
                Eigen::VectorXd::Zero(count)} {
    Indices used;
    for (const linalg::Position parent : on_rows.parents.reshaped()) used.push_back(latent.order[parent]);
    std::sort(used.begin(), used.end());
    used.erase(std::unique(used.begin(), used.end()), used.end());
    for (linalg::Position& parent : on_rows.parents.reshaped()) {
      parent = static_cast<linalg::Position>(std::lower_bound(used.begin(), used.end(), latent.order[parent]) -
                                             used.begin());
    }
    rows = latent.rows.select(used);
    rows.append(queries.rows.segment(start, count));
  }

  /// The residuals of each row of X, which has a column for each of `rows`.
  [[nodiscard]] Eigen::MatrixXd of(const Eigen::MatrixXd& X) const {
    return X.rightCols(on_rows.size()) - linalg::predicted(on_rows, X);
  }
};

}  // namespace detail

/// The prior covariance of what the regressions leave of `count` queries of each set, from `a_start` and `b_start` on.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd residual_covariance(const VecchiaSystem<Scalar>& system, const PlacedQueries<Scalar>& a,
                                                  Index a_start, Index a_count, const PlacedQueries<Scalar>& b,
                                                  Index b_start, Index b_count) {
  const detail::Residuals<Scalar> left(system.latent, a, a_start, a_count);
  const detail::Residuals<Scalar> right(system.latent, b, b_start, b_count);
  const Eigen::MatrixXd G = gram_matrix(*system.kernel, left.rows, right.rows).template cast<double>();
  return left.of(right.of(G).transpose()).transpose();
}
MERCER_PRECOMPILE(residual_covariance);

}  // namespace mercer
