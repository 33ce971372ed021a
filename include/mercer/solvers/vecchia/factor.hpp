// Each variable given a few others. For given parents this is the sparse factor closest to the true distribution in
// Kullback-Leibler divergence (Vecchia; Schäfer, Katzfuss and Owhadi).
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/indices.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/linalg/sparse/conditionals.hpp>
#include <mercer/linalg/sparse/small_regression.hpp>
#include <mercer/solvers/vecchia/order.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer {

/// A conditional variance below this share of the prior's is rounding.
template <class Scalar>
inline constexpr double vecchia_rounding = 8 * machine_epsilon<Scalar>;

/// One variable and its parents at a time. Each thread has its own.
template <class Scalar>
class Neighbourhood {
 public:
  /// `rows` begin with those of the sequence. All three are borrowed.
  Neighbourhood(const KernelNode<Scalar>& kernel, const Sequence<Scalar>& sequence, const Rows<Scalar>& rows,
                Index parents)
      : kernel_(kernel), sequence_(sequence), rows_(rows), regression_(parents + 1) {}

  /// Regresses a row on the variables at the positions `parents`, and returns the variance that is left. Without
  /// `with_variance` that is not computed, so the row need not have one; it must then lie beyond the sequence's.
  double regress(Index row, std::span<const linalg::Position> parents, bool with_variance = true) {
    members_.assign(1, {row, -1});
    for (const linalg::Position parent : parents) {
      if (parent >= 0) members_.emplace_back(sequence_.order[parent], parent);
    }
    std::sort(members_.begin(), members_.end());  // by row, so that each block makes one tile
    members_.erase(std::unique(members_.begin(), members_.end()), members_.end());
    chosen_.clear();
    for (const auto& member : members_) chosen_.push_back(member.first);
    const Rows<Scalar> local = rows_.select(chosen_);
    target_ = std::lower_bound(chosen_.begin(), chosen_.end(), row) - chosen_.begin();

    auto K = regression_.covariance(size());
    K(target_, target_) = 0;
    for (const auto& [j, right] : local) {
      for (const auto& [i, left] : local) {
        if (i < j || (!with_variance && j == target_)) continue;
        kernel_.tile(left, right, K.block(i, j, left.size(), right.size()));
        if (i != j) K.block(j, i, right.size(), left.size()) = K.block(i, j, left.size(), right.size()).transpose();
      }
    }
    for (Index k = 0; k < size(); ++k) {
      if (chosen_[k] < sequence_.noise.size()) K(k, k) += static_cast<Scalar>(sequence_.noise(chosen_[k]));
    }
    least_variance_ = vecchia_rounding<Scalar> * K(target_, target_);
    const double variance = regression_.regress(target_, vecchia_rounding<Scalar>);
    regression_.residual_weights(weights_);
    return variance;
  }

  /// The members are the row and its parents.
  [[nodiscard]] Index size() const { return std::ssize(members_); }
  [[nodiscard]] const Indices& members() const { return chosen_; }

  /// Of the residual, for each member; then zeros.
  [[nodiscard]] const Eigen::VectorXd& weights() const { return weights_; }

  /// The least variance that can be told from rounding.
  [[nodiscard]] double least_variance() const { return least_variance_; }

  /// v ← K⁻¹ v among the parents.
  void solve(Eigen::VectorXd& v) { regression_.solve(v); }

  /// Writes the weights to a column that holds zeros.
  void store(linalg::Conditionals& factor, Index column) const {
    for (Index member = 0, k = 0; member < size(); ++member) {
      if (member == target_) continue;
      factor.parents(k, column) = members_[member].second;
      factor.weights(k++, column) = -weights_(member);
    }
  }

 private:
  const KernelNode<Scalar>& kernel_;
  const Sequence<Scalar>& sequence_;
  const Rows<Scalar>& rows_;
  std::vector<std::pair<Index, linalg::Position>> members_;
  Indices chosen_;
  Index target_ = 0;
  double least_variance_ = 0;
  linalg::SmallRegression<Scalar> regression_;
  Eigen::VectorXd weights_;
};

namespace detail {

/// The operations in `count` regressions, kernel entries included.
[[nodiscard]] inline double regression_work(Index count, Index parents) {
  return static_cast<double>(count) * static_cast<double>(parents * parents * (parents + 100) + 10000);
}

inline std::span<const linalg::Position> parents_of(const linalg::Parents& parents, Index column) {
  return {parents.data() + column * parents.rows(), static_cast<std::size_t>(parents.rows())};
}

}  // namespace detail

/// What becomes of the variance that a regression leaves.
enum class Leftover {
  unused,   ///< It is not computed.
  clamped,  ///< Rounding becomes 0.
  floored,  ///< Rounding becomes the largest variance that it could hide, so that the factor can be inverted.
};

/// Regresses each of the `targets`, which number `rows`, on its column of `parents`. `rows` begin with the sequence's.
/// If `unresolved` is given, it is set to 1 for each target whose variance is rounding.
template <class Scalar>
[[nodiscard]] linalg::Conditionals regress_rows(const KernelNode<Scalar>& kernel, const Sequence<Scalar>& sequence,
                                                const Rows<Scalar>& rows, std::span<const Index> targets,
                                                linalg::Parents parents, Leftover leftover,
                                                Eigen::VectorXi* unresolved = nullptr) {
  const Index count = std::ssize(targets);
  const Index most = parents.rows();
  linalg::Conditionals factor{std::move(parents), Eigen::MatrixXd(most, count), Eigen::VectorXd(count)};
  if (unresolved != nullptr) unresolved->resize(count);
  parallel_blocks(count, 128, detail::regression_work(count, most), [&](Index start, Index size) {
    Neighbourhood<Scalar> near(kernel, sequence, rows, most);
    for (Index i = start; i < start + size; ++i) {
      const double left = near.regress(targets[i], detail::parents_of(factor.parents, i), leftover != Leftover::unused);
      const bool rounding = left <= near.least_variance();
      const double substitute = leftover == Leftover::floored ? near.least_variance() : 0;
      factor.variances(i) = rounding ? substitute : left;
      if (unresolved != nullptr) (*unresolved)(i) = rounding ? 1 : 0;
      factor.parents.col(i).setZero();
      factor.weights.col(i).setZero();
      near.store(factor, i);
    }
  });
  return factor;
}
MERCER_PRECOMPILE(regress_rows);

/// Each variable of the sequence given its nearest predecessors.
template <class Scalar>
[[nodiscard]] linalg::Conditionals vecchia_factor(const KernelNode<Scalar>& kernel, const Sequence<Scalar>& sequence,
                                                  Index neighbours, Eigen::VectorXi* unresolved = nullptr) {
  linalg::Parents parents = linalg::nearest_predecessors(sequence.points, index_range(sequence.size()),
                                                         std::min(neighbours, sequence.size()));
  return regress_rows(kernel, sequence, sequence.rows, sequence.order, std::move(parents), Leftover::floored,
                      unresolved);
}

}  // namespace mercer
