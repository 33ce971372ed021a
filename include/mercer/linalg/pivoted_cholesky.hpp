// Low-rank factors A ≈ L Lᵀ of a positive semidefinite matrix that is never formed: only its diagonal and the columns
// chosen as pivots are asked for.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <mercer/core/checks.hpp>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/products.hpp>
#include <span>
#include <utility>

namespace mercer::linalg {

/// Writes the listed columns of the matrix, which come in increasing order, to its second argument.
template <class Scalar>
using ColumnSource = std::type_identity_t<std::function<void(std::span<const Index>, MatrixRef<Scalar>)>>;

enum class Pivoting {
  greedy,  ///< The largest remaining diagonal entry, one at a time.
  random,  ///< Blocks drawn in proportion to the remaining diagonal (Chen, Epperly, Tropp and Webber).
};

struct PivotingOptions {
  Index rank = std::numeric_limits<Index>::max();  ///< The most columns to take.
  /// Stops when no remaining diagonal entry exceeds this share of the largest at the start.
  double tolerance = 0;
  Pivoting pivoting = Pivoting::greedy;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
  /// The matrix may be indefinite by more than rounding. No row of L is then let grow longer than its diagonal allows.
  bool is_inexact = false;
  /// What is left of a row counts as rounding below this share of its own diagonal entry, or a few roundings of that.
  double own_tolerance = 0;
};

template <class Scalar>
struct PivotedFactor {
  Matrix<Scalar> L;  ///< A row for each of the matrix, in its order. Rows `pivots` form a lower triangle.
  Indices pivots;
  Vector<Scalar> pivot_values;  ///< The remaining diagonal at each pivot when it was taken, before the root.
  Vector<Scalar> remaining;     ///< The diagonal of A − L Lᵀ.

  [[nodiscard]] Index rank() const { return L.cols(); }

  /// The Cholesky factor of the pivots' own rows and columns.
  [[nodiscard]] Matrix<Scalar> triangle() const { return gather_rows<Scalar>(L, pivots); }
};

namespace detail {

/// Left-looking, by blocks of candidates: one product brings their columns up to date, so the work is at the speed of
/// a matrix product however the pivots are then picked among them.
template <class Scalar>
class PivotedFactoriser {
 public:
  PivotedFactoriser(const Vector<Scalar>& diagonal, const ColumnSource<Scalar>& source, const PivotingOptions& options)
      : source_(source),
        options_(options),
        random_(options.seed),
        limit_(std::min(options.rank, diagonal.size())),
        largest_(diagonal.size() > 0 ? std::max<double>(diagonal.maxCoeff(), 0) : 0),
        diagonal_(diagonal.cwiseMax(Scalar(0))),
        remaining_(diagonal_),
        L_(diagonal.size(), 0) {}

  PivotedFactor<Scalar> run() && {
    while (rank() < limit_ && remaining_.maxCoeff() > floor()) {
      report_progress(options_.progress, "pivoting", static_cast<double>(rank()) / static_cast<double>(limit_));
      take_from(options_.pivoting == Pivoting::greedy ? largest_entries() : random_entries());
    }
    L_.conservativeResize(Eigen::NoChange, rank());
    Vector<Scalar> values(rank());
    for (Index k = 0; k < rank(); ++k) values(k) = L_(pivots_[k], k) * L_(pivots_[k], k);
    return {std::move(L_), std::move(pivots_), std::move(values), std::move(remaining_)};
  }

 private:
  static constexpr Index most_candidates = 96;

  [[nodiscard]] Index rank() const { return std::ssize(pivots_); }

  /// A row below this is wholly rounding, as on the edge of a domain.
  [[nodiscard]] double floor() const {
    return largest_ * std::max(options_.tolerance, std::pow(64 * machine_epsilon<Scalar>, 2));
  }

  /// Subtracting k squares leaves an error of about √k roundings of a row's own diagonal entry.
  [[nodiscard]] Scalar rounding() const {
    return static_cast<Scalar>(std::max(options_.own_tolerance, (2 + std::sqrt(rank()) / 2) * machine_epsilon<Scalar>));
  }

  [[nodiscard]] Indices largest_entries() const {
    Indices order = index_range(remaining_.size());
    const Index count = std::min({width_, limit_ - rank(), remaining_.size()});
    std::partial_sort(order.begin(), order.begin() + count, order.end(),
                      [&](Index a, Index b) { return std::pair(-remaining_(a), a) < std::pair(-remaining_(b), b); });
    order.resize(count);
    return order;
  }

  [[nodiscard]] Indices random_entries() {
    std::vector<double> running(remaining_.size());
    double total = 0;
    for (Index i = 0; i < remaining_.size(); ++i) running[i] = total += remaining_(i) > floor() ? remaining_(i) : 0;
    Indices drawn(std::min({most_candidates, limit_ - rank(), 1 + limit_ / 8}));
    for (Index& entry : drawn) {
      entry = std::upper_bound(running.begin(), running.end() - 1, total * random_.uniform()) - running.begin();
    }
    return drawn;
  }

  void take_from(Indices candidates) {
    std::sort(candidates.begin(), candidates.end());
    candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
    const Index first = rank();
    const Index count = std::ssize(candidates);
    if (first + count > L_.cols()) {
      // With a rank asked for, one allocation; otherwise room doubles as the numerical rank shows itself.
      L_.conservativeResize(Eigen::NoChange, limit_ < L_.rows() ? limit_ : std::min(limit_, 2 * (first + count)));
    }
    columns_.resize(L_.rows(), count);
    source_(candidates, columns_);
    const Matrix<Scalar> known = gather_rows<Scalar>(L_.leftCols(first), candidates);
    add_product<Scalar>(columns_, -1, L_.leftCols(first), known.transpose());
    for (Index k = 0; k < count; ++k) {
      const Scalar left = columns_(candidates[k], k);
      remaining_(candidates[k]) = left > rounding() * diagonal_(candidates[k]) ? left : 0;
    }

    // Greedy pivoting goes on while a candidate is the largest of all; random, while one is not mostly explained.
    const bool greedy = options_.pivoting == Pivoting::greedy;
    const Vector<Scalar> at_start = remaining_(candidates);
    for (Index step = 0; step < count; ++step) {
      Index best = 0;
      const Scalar value = remaining_(candidates).maxCoeff(&best);
      if (value <= floor() || (greedy ? value < remaining_.maxCoeff() : value < at_start(best) / 16)) break;
      append(candidates[best], columns_.col(best), first);
    }
    width_ = std::clamp<Index>(2 * (rank() - first), 1, most_candidates);
  }

  /// Makes `pivot` the next, from its column of A − L Lᵀ as that was at rank `since`.
  void append(Index pivot, const ConstMatrixRef<Scalar>& stale, Index since) {
    auto column = L_.col(rank());
    const auto recent = L_.middleCols(since, rank() - since);
    const Vector<Scalar> weights = recent.row(pivot).transpose();
    const Scalar root = std::sqrt(remaining_(pivot));
    column = stale;
    add_product<Scalar>(column, -1, recent, weights);
    column /= root;
    if (options_.is_inexact) {
      const Vector<Scalar> most = ((remaining_ + rounding() * diagonal_).array() + static_cast<Scalar>(floor())).sqrt();
      column = column.cwiseMin(most).cwiseMax(-most);
    }
    for (const Index earlier : pivots_) column(earlier) = 0;
    column(pivot) = root;
    pivots_.push_back(pivot);
    const auto left = remaining_.array() - column.array().square();
    remaining_ = (left > rounding() * diagonal_.array()).select(left, Scalar(0));
    remaining_(pivot) = 0;
  }

  const ColumnSource<Scalar>& source_;
  const PivotingOptions& options_;
  Random random_;
  Index limit_;
  double largest_;
  Vector<Scalar> diagonal_;
  Vector<Scalar> remaining_;
  Matrix<Scalar> L_;
  Matrix<Scalar> columns_;
  Indices pivots_;
  Index width_ = 1;  // how many candidates the next greedy block tries
};

}  // namespace detail

/// Factors the matrix with this diagonal and these columns, in O(n rank²) time and O(n rank) memory.
template <class Scalar>
[[nodiscard]] PivotedFactor<Scalar> pivoted_cholesky(const Vector<Scalar>& diagonal,
                                                     const ColumnSource<Scalar>& columns,
                                                     const PivotingOptions& options = {}) {
  require_at_least("pivoted_cholesky", "rank", options.rank, 0);
  require_non_negative("pivoted_cholesky", "tolerance", options.tolerance);
  require_finite_entries("pivoted_cholesky", "diagonal", view_of(diagonal));
  return detail::PivotedFactoriser<Scalar>(diagonal, columns, options).run();
}
MERCER_PRECOMPILE(pivoted_cholesky);

/// The same for a matrix that is stored, with both its triangles.
template <class Scalar>
[[nodiscard]] PivotedFactor<Scalar> pivoted_cholesky_of(const Matrix<Scalar>& A, const PivotingOptions& options = {}) {
  const auto columns = [&](std::span<const Index> chosen, MatrixRef<Scalar> out) {
    for (Index k = 0; k < out.cols(); ++k) out.col(k) = A.col(chosen[k]);
  };
  return pivoted_cholesky<Scalar>(A.diagonal(), columns, options);
}

}  // namespace mercer::linalg
