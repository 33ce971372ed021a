// Minimises cᵀAc subject to lower ≤ A c ≤ upper, for a positive semidefinite A with a diagonal of at most 1.
//
// The dual active-set method of Goldfarb and Idnani: c_i > 0 where the lower bound is met, c_i < 0 where the upper is,
// and c_i = 0 elsewhere, at every step. Only the active columns of A are ever computed.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <mercer/core/errors.hpp>
#include <mercer/core/gather.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/updated_cholesky.hpp>
#include <span>
#include <string>
#include <utility>

namespace mercer::linalg {

template <class Scalar>
struct BoxProblem {
  /// The listed rows and columns of A. Lists are in increasing order.
  std::function<Matrix<Scalar>(std::span<const Index>)> block = {};
  /// The listed columns of A times a vector.
  std::function<Vector<Scalar>(std::span<const Index>, const Vector<Scalar>&)> product = {};
  double tolerance = 0;       ///< By how much a bound may be missed,
  double rounding_limit = 0;  ///< and by how much where rounding stops the iteration.
  Index max_rounds = 0;
  std::string call = {};
  ProgressCallback progress = {};
};

template <class Scalar>
class BoxSolver {
 public:
  BoxSolver(BoxProblem<Scalar> problem, Index size)
      : problem_(std::move(problem)),
        c_(Vector<Scalar>::Zero(size)),
        allowed_(Eigen::ArrayXd::Constant(size, problem_.tolerance)) {}

  /// Starts from the last solution. Each round adds a block of the worst violations, and costs one product.
  void solve(Vector<Scalar> lower, Vector<Scalar> upper) {
    lower_ = std::move(lower);
    upper_ = std::move(upper);
    Indices candidates;
    do {
      if (++rounds_ > problem_.max_rounds) {
        throw NumericalError(problem_.call, ": the active set did not converge in ", problem_.max_rounds,
                             " rounds. Raise max_iterations, or widen the bounds.");
      }
      work_on(std::move(candidates));
      const Indices rows = active_rows();
      candidates = violators(problem_.product(rows, gather_rows<Scalar>(c_, rows)));
    } while (!candidates.empty());
    if (!(worst_miss_ <= problem_.rounding_limit)) throw_conflict({});
  }

  [[nodiscard]] const Vector<Scalar>& weights() const { return c_; }
  [[nodiscard]] Index rounds() const { return rounds_; }
  [[nodiscard]] double worst_miss() const { return worst_miss_; }
  [[nodiscard]] double condition() const { return factor_.condition(); }

  /// In increasing order.
  [[nodiscard]] Indices active_rows() const {
    Indices rows;
    for (const Active& active : active_) rows.push_back(active.row);
    std::sort(rows.begin(), rows.end());
    return rows;
  }

 private:
  struct Active {
    Index row;
    Scalar side;      // +1 at the lower bound, −1 at the upper, 0 if they are equal
    Index local = 0;  // its place in the working set
  };

  /// How far a value must move to meet its bounds: up if positive.
  [[nodiscard]] Scalar shortfall(Index row, Scalar value) const {
    return std::max(lower_(row) - value, Scalar(0)) + std::min(upper_(row) - value, Scalar(0));
  }

  [[nodiscard]] Scalar target(const Active& active) const { return (active.side < 0 ? upper_ : lower_)(active.row); }

  /// Half are the worst. Those tend to be neighbours, so the other half are drawn from the rest.
  Indices violators(const Vector<Scalar>& values) {
    Eigen::ArrayXd miss(values.size());
    for (Index i = 0; i < miss.size(); ++i) miss(i) = std::abs(shortfall(i, values(i)));
    for (const Active& active : active_) miss(active.row) = std::abs(target(active) - values(active.row));
    worst_miss_ = values.allFinite() ? miss.maxCoeff() : infinite;
    for (const Active& active : active_) miss(active.row) = 0;
    Indices rows;
    for (Index i = 0; i < miss.size(); ++i) {
      if (miss(i) > allowed_(i)) rows.push_back(i);
    }
    const Index total = std::ssize(rows);
    report_progress(problem_.progress, "meeting bounds", 1 - std::log1p(total) / std::log1p(miss.size()));
    const Index half = 64 + std::ssize(active_) / 8;
    if (total <= 2 * half) return rows;
    std::nth_element(rows.begin(), rows.begin() + half, rows.end(),
                     [&](Index a, Index b) { return miss(a) > miss(b); });
    for (Index i = half; i < 2 * half; ++i) std::swap(rows[i], rows[i + random_.below(total - i)]);
    rows.resize(2 * half);
    return rows;
  }

  /// Solves the problem on the active rows and the candidates alone.
  void work_on(Indices candidates) {
    working_ = std::move(candidates);
    for (const Active& active : active_) working_.push_back(active.row);
    std::sort(working_.begin(), working_.end());
    for (Active& active : active_) {
      active.local = std::lower_bound(working_.begin(), working_.end(), active.row) - working_.begin();
    }
    block_ = problem_.block(working_);
    settle();
    for (Index step = 0; step < 4 * block_.rows(); ++step) {
      const Vector<Scalar> c = gather_rows<Scalar>(c_, working_);
      Index worst = -1;
      Scalar largest = 0;
      for (Index k = 0; k < c.size(); ++k) {
        const Scalar gap = c(k) != 0 ? 0 : shortfall(working_[k], block_.col(k).dot(c));
        if (std::abs(gap) <= std::max<double>(allowed_(working_[k]), std::abs(largest))) continue;
        worst = k;
        largest = gap;
      }
      if (worst < 0) break;
      add(worst, largest);
    }
    settle();
  }

  /// Brings the active rows back to their bounds, after those have moved or rounding has gathered.
  void settle() {
    while (!active_.empty()) {
      const Vector<Scalar> values = product<Scalar>(block_, gather_rows<Scalar>(c_, working_));
      Vector<Scalar> gaps(active_.size());
      for (Index k = 0; k < gaps.size(); ++k) gaps(k) = target(active_[k]) - values(active_[k].local);
      const Vector<Scalar> move = factor_.solve(Triangle::transposed, factor_.solve(Triangle::lower, gaps));
      if (advance(move, 1, 0) == 1) return;
    }
  }

  /// Closes the `gap` of a row in the working set, dropping any active row whose weight reaches zero on the way.
  void add(Index local, Scalar gap) {
    const Index row = working_[local];
    const Scalar side = gap > 0 ? 1 : -1;
    while (true) {
      Vector<Scalar> column(active_.size());
      for (Index k = 0; k < column.size(); ++k) column(k) = block_(active_[k].local, local);
      column = factor_.solve(Triangle::lower, column);
      const Scalar pivot = block_(local, local) - column.squaredNorm();
      const Vector<Scalar> move = -side * factor_.solve(Triangle::transposed, column);
      const bool dependent = pivot <= (2 + std::sqrt(column.size()) / 2) * machine_epsilon<Scalar>;
      if (dependent && c_(row) == 0 && allowed_(row) < problem_.rounding_limit &&
          side * gap < problem_.rounding_limit) {
        allowed_(row) = problem_.rounding_limit;
        return;
      }
      // A dependent row cannot move unless an active one lets go; entries that are only rounding do not count.
      const double noise = dependent && move.size() > 0 ? std::sqrt(machine_epsilon<Scalar>) * move.norm() : 0;
      const double full = dependent ? infinite : std::max<double>(side * gap, 0) / pivot;
      const double step = advance(move, full, noise);
      if (step == infinite) throw_conflict(involved(row, move));
      c_(row) += static_cast<Scalar>(side * step);
      if (step == full) {
        factor_.append(column, pivot);
        active_.push_back({row, lower_(row) == upper_(row) ? 0 : side, local});
        return;
      }
      if (!dependent) gap -= static_cast<Scalar>(side * step * pivot);
    }
  }

  /// Moves the active weights by up to `limit` times `move`, and returns how far. If one reaches zero first, it drops.
  double advance(const Vector<Scalar>& move, double limit, double noise) {
    Index blocking = -1;
    for (Index k = 0; k < move.size(); ++k) {
      if (!(active_[k].side * move(k) < -noise)) continue;
      const double room = std::max<double>(-c_(active_[k].row) / move(k), 0);
      if (room >= limit) continue;
      limit = room;
      blocking = k;
    }
    if (!(limit < infinite)) return infinite;
    for (Index k = 0; k < move.size(); ++k) c_(active_[k].row) += static_cast<Scalar>(limit * move(k));
    if (blocking >= 0) {
      c_(active_[blocking].row) = 0;
      factor_.remove(blocking);
      active_.erase(active_.begin() + blocking);
    }
    return limit;
  }

  /// The row, and the active rows that pin it down.
  [[nodiscard]] Indices involved(Index row, const Vector<Scalar>& move) const {
    Indices rows = {row};
    for (Index k = 0; k < move.size(); ++k) {
      if (std::abs(move(k)) >= move.cwiseAbs().maxCoeff() / 100) rows.push_back(active_[k].row);
    }
    std::sort(rows.begin(), rows.end());
    return rows;
  }

  [[noreturn]] void throw_conflict(Indices rows) const {
    constexpr std::size_t most_named = 12;
    if (rows.empty()) {  // nothing proves it, but only a near conflict makes weights so large
      Index heaviest = 0;
      c_.cwiseAbs().maxCoeff(&heaviest);
      throw NumericalError(problem_.call, ": the bounds around row ", heaviest, " are infeasible, or so nearly that ",
                           "the system's condition is too poor to meet them. Widen them, or shorten the length scale.");
    }
    std::string list;
    for (std::size_t k = 0; k < std::min(rows.size(), most_named); ++k) list += join_text(k > 0 ? ", " : "", rows[k]);
    throw InvalidInput(problem_.call, ": the bounds are infeasible. No function of this kernel meets those of rows ",
                       list, rows.size() > most_named ? ", …" : "",
                       " together, to working precision. Widen them, or use a ",
                       "rougher kernel or a shorter length scale.");
  }

  BoxProblem<Scalar> problem_;
  Vector<Scalar> c_;
  Eigen::ArrayXd allowed_;  // the miss that is tolerated in each row
  Vector<Scalar> lower_;
  Vector<Scalar> upper_;
  std::vector<Active> active_;  // in the order of the factor
  UpdatedCholesky<Scalar> factor_;
  Indices working_;
  Matrix<Scalar> block_;  // A in the rows and columns of the working set
  Random random_{0};
  Index rounds_ = 0;
  double worst_miss_ = 0;
};

}  // namespace mercer::linalg
