// The restricted likelihood, leave-one-out and GCV from a dense factor, with gradients.
//
// With P = Z A⁻¹ Zᵀ and c = P y, a change dK of G + N gives dP = −P dK P and dc = −P dK c. So each score changes by
// Σ W_ij dK_ij for one matrix W, and all parameters share the O(n³) of finding it.
#pragma once

#include <cmath>
#include <memory>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/selection/criterion.hpp>
#include <mercer/selection/gram_gradient.hpp>
#include <mercer/selection/objective.hpp>
#include <mercer/solvers/gram/dense.hpp>
#include <mercer/solvers/gram/solution.hpp>
#include <numbers>
#include <utility>

namespace mercer {

/// The memory of one evaluation: the factor, its inverse, and for cross-validation a product of that.
template <class Scalar>
[[nodiscard]] double dense_objective_bytes(Index n) {
  return 3 * dense_bytes<Scalar>(n);
}

namespace detail {

template <class Scalar>
class DenseObjective final : public Objective<Scalar> {
 public:
  DenseObjective(const Problem<Scalar>& problem, Criterion criterion)
      : problem_(problem), criterion_(criterion), y_(problem.data.values()), pooled_(problem.data.pooled_indicator()) {}

  [[nodiscard]] Evaluation evaluate(const Trial<Scalar>& trial) override {
    problem_.kernel = trial.kernel;
    const SystemPointer<Scalar> system = gram_system(problem_, trial.noise);
    // A pivoted factor is of fewer rows, whose likelihood cannot be compared with that of all.
    InversePointer<Scalar> inverse = DenseInverse<Scalar>::plain(system, {}, {});
    const Solution<Scalar> solution = inverse ? solve_gram_system(inverse, y_, {}) : Solution<Scalar>();
    if (!inverse || inverse->rank() < system->contrasts.size()) {
      throw NumericalError("tune: the Gram matrix is singular in this precision. Allow for noise, or use a rougher ",
                           "kernel or more modes.");
    }
    Evaluation result = gaussian_evaluation(
        trial, solution.quadratic, inverse->log_determinant().value - system->log_basis_volume(), solution.freedom);
    Matrix<Scalar> P = static_cast<const DenseInverse<Scalar>&>(*inverse).matrix();
    inverse.reset();
    if (P.rows() < system->size()) {
      P = system->expand(P).transpose();
      P = system->expand(P);
    }

    const Vector<Scalar>& c = solution.weights;
    if (criterion_ == Criterion::likelihood) {
      add_gradient(trial, system->rows, P, c, c / static_cast<Scalar>(-2 * result.scale), result);
      return result;
    }
    const Eigen::ArrayXd precision = P.diagonal().template cast<double>();
    const Slopes slopes = criterion_ == Criterion::gcv
                              ? gcv(c.template cast<double>(), precision, result)
                              : leave_one_out(trial, *system, c.template cast<double>(), precision, result);
    const Vector<Scalar> by_weights =
        -linalg::product<Scalar>(P, slopes.weights.matrix().template cast<Scalar>().eval());
    P.array().colwise() *= (-2 * slopes.precision).sqrt().template cast<Scalar>();
    Matrix<Scalar> square = Matrix<Scalar>::Zero(P.rows(), P.cols());
    linalg::add_lower_product<Scalar>(square, 1, P.transpose(), P);
    linalg::mirror_lower<Scalar>(square);
    add_gradient(trial, system->rows, square, c, by_weights, result);
    return result;
  }

 private:
  /// The derivatives of a cross-validation score by each c_i and by each P_ii. The latter are never positive.
  struct Slopes {
    Eigen::ArrayXd weights;
    Eigen::ArrayXd precision;
  };

  /// Without row i, the prediction misses it by c_i / P_ii, with variance 1 / P_ii.
  static Slopes leave_one_out(const Trial<Scalar>& trial, const GramSystem<Scalar>& system, const Eigen::ArrayXd& c,
                              const Eigen::ArrayXd& precision, Evaluation& result) {
    // A row that alone determines a term of the trend cannot be predicted, and one that sees nothing need not be.
    const Eigen::ArrayX<bool> counts =
        precision * system.deviation.template cast<double>().array().square() > machine_epsilon<Scalar>;
    const Eigen::ArrayXd variance = counts.select(precision.inverse(), 0);
    const Eigen::ArrayXd miss = c * variance;
    result = gaussian_evaluation(trial, (c * miss).sum(), counts.select(variance, 1).log().sum(), counts.count());
    return {miss / result.scale, -(miss.square() / result.scale + variance) / 2};
  }

  /// The score m Σ c_i² / (Σ P_ii)² over the m pooled rows estimates a squared error. The value is minus the log
  /// likelihood of m errors of that size. The score knows no scale, which stays the most likely one.
  Slopes gcv(const Eigen::ArrayXd& c, const Eigen::ArrayXd& precision, Evaluation& result) const {
    const Eigen::ArrayXd pooled = pooled_.template cast<double>();
    const double m = pooled.sum();
    const double trace = (pooled * precision).sum();
    const Eigen::ArrayXd miss = pooled * c / trace;
    const double squares = miss.square().sum();
    result.value = m / 2 * (1 + std::log(2 * std::numbers::pi * m * squares));
    return {m / trace / squares * miss, -m / trace * pooled};
  }

  /// For W = ½ (S + c bᵀ + b cᵀ).
  void add_gradient(const Trial<Scalar>& trial, const Rows<Scalar>& rows, const Matrix<Scalar>& S,
                    const Vector<Scalar>& c, const Vector<Scalar>& b, Evaluation& result) const {
    const auto weights = [&](Index row, Index column, MatrixRef<Scalar> W) {
      const Index height = W.rows();
      for (Index j = column; j < column + W.cols(); ++j) {
        W.col(j - column) = Scalar(0.5) * (S.col(j).segment(row, height) + b(j) * c.segment(row, height) +
                                           c(j) * b.segment(row, height));
      }
    };
    add_symmetric_gradient<Scalar>(trial, rows, weights, result.kernel);
    result.noise =
        trial.noise * (S.diagonal() / 2 + c.cwiseProduct(b)).cwiseProduct(pooled_).template cast<double>().sum();
  }

  Problem<Scalar> problem_;
  Criterion criterion_;
  Vector<Scalar> y_;
  Vector<Scalar> pooled_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> dense_objective(const Problem<Scalar>& problem, Criterion criterion) {
  require_memory("tune", "the dense inverse", dense_objective_bytes<Scalar>(problem.data.size()),
                 problem.settings.memory_limit,
                 "Tune on fewer rows, or by the likelihood with Solver::iterative, Vfe or Vecchia.");
  if (criterion == Criterion::gcv && problem.data.pooled_size() == 0) {
    throw InvalidInput("tune: GCV scores the rows that take the estimator's noise, and every row has its own. Use ",
                       "Criterion::leave_one_out or Criterion::likelihood.");
  }
  return std::make_unique<detail::DenseObjective<Scalar>>(problem, criterion);
}
MERCER_PRECOMPILE(dense_objective);

}  // namespace mercer
