// The restricted likelihood and its gradient from conjugate gradients and stochastic traces, with no stored matrix.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/lanczos.hpp>
#include <mercer/selection/gram_gradient.hpp>
#include <mercer/solvers/gram/iterative.hpp>
#include <mercer/solvers/problem.hpp>
#include <span>

namespace mercer {

namespace detail {

/// For probes z with the preconditioner M as their covariance, trace(A⁻¹ dA) is the mean of (A⁻¹z)ᵀ dA (M⁻¹z), and the
/// same solves give log|A|.
template <class Scalar>
class IterativeObjective final : public Objective<Scalar> {
 public:
  explicit IterativeObjective(const Problem<Scalar>& problem)
      : problem_(problem), y_(problem.data.values()), pooled_(problem.data.pooled_indicator()) {}

  [[nodiscard]] Evaluation evaluate(const Trial<Scalar>& trial) override {
    problem_.kernel = trial.kernel;
    const SystemPointer<Scalar> system = gram_system(problem_, trial.noise);
    const InversePointer<Scalar> pointer = iterative_inverse<Scalar>(system, {});
    const auto& inverse = static_cast<const IterativeInverse<Scalar>&>(*pointer);
    const auto unit = system->unit.asDiagonal();

    Matrix<Scalar> B(system->contrasts.size(), probes + 1);
    B << inverse.preconditioner().draw(probes, problem_.settings.seed), unit * system->reduce(y_);
    // Both parts of the value converge as the square of the residual.
    const auto solved = inverse.solve_scaled(B, std::max(problem_.settings.tolerance, 1e-4), {});
    const Estimate log_determinant = inverse.log_determinant_from(std::span(solved.tridiagonals).first(probes));
    const double quadratic = solved.X.col(probes).template cast<double>().dot(B.col(probes).template cast<double>());
    Evaluation result =
        gaussian_evaluation(trial, quadratic, log_determinant.value - system->log_basis_volume(), B.rows());
    result.standard_error = log_determinant.standard_error / 2 + probing_loss(result, probes);

    // W is the symmetric part of U Vᵀ.
    const Matrix<Scalar> U = system->expand(unit * solved.X);
    Matrix<Scalar> V = system->expand(unit * inverse.preconditioner().solve(B)) / Scalar(2 * probes);
    V.col(probes) = U.col(probes) / static_cast<Scalar>(-2 * result.scale);
    const auto weights = [&](Index row, Index column, MatrixRef<Scalar> W) {
      W.setZero();
      linalg::add_product<Scalar>(W, 0.5, U.middleRows(row, W.rows()), V.middleRows(column, W.cols()).transpose());
      linalg::add_product<Scalar>(W, 0.5, V.middleRows(row, W.rows()), U.middleRows(column, W.cols()).transpose());
    };
    add_symmetric_gradient<Scalar>(trial, system->rows, weights, result.kernel);
    result.noise = trial.noise * U.cwiseProduct(V).rowwise().sum().cwiseProduct(pooled_).template cast<double>().sum();
    return result;
  }

 private:
  static constexpr Index probes = 31;  // with the data, a block of 32

  Problem<Scalar> problem_;
  Vector<Scalar> y_;
  Vector<Scalar> pooled_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> iterative_objective(const Problem<Scalar>& problem) {
  return std::make_unique<detail::IterativeObjective<Scalar>>(problem);
}
MERCER_PRECOMPILE(iterative_objective);

}  // namespace mercer
