// The exact restricted likelihood of a kernel with compact support. Its gradient needs the inverse only where the Gram
// matrix is not zero.
#pragma once

#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/selection/gram_gradient.hpp>
#include <mercer/selection/objective.hpp>
#include <mercer/solvers/gram/compact.hpp>
#include <mercer/solvers/gram/solution.hpp>
#include <utility>

namespace mercer {

namespace detail {

template <class Scalar>
class CompactObjective final : public Objective<Scalar> {
 public:
  explicit CompactObjective(const Problem<Scalar>& problem) : problem_(problem) {}

  [[nodiscard]] Evaluation evaluate(const Trial<Scalar>& trial) override {
    problem_.kernel = trial.kernel;
    const SystemPointer<Scalar> system = gram_system(problem_, trial.noise);
    const InversePointer<Scalar> sparse = factored(system);
    InversePointer<Scalar> used = sparse;
    const Solution<Scalar> solution = sparse ? solve_gram_system(used, problem_.data.values(), {}) : Solution<Scalar>();
    if (!sparse || used != sparse) {
      throw NumericalError("tune: the Gram matrix is singular in this precision. Allow for noise.");
    }
    Evaluation result = gaussian_evaluation(
        trial, solution.quadratic, sparse->log_determinant().value - system->log_basis_volume(), solution.freedom);

    const auto& inverse = static_cast<const CompactInverse<Scalar>&>(*sparse);
    const std::span<const linalg::Front> fronts = inverse.state().factor.fronts;
    const Vector<Scalar> pooled = problem_.data.pooled_indicator();
    Eigen::MatrixXd by_kernel(result.kernel.size(), fronts.size());
    Eigen::VectorXd by_noise(fronts.size());
    inverse.for_inverse_fronts([&](Index f, MatrixRef<Scalar> W) {
      const linalg::Front& front = fronts[f];
      const Vector<Scalar> c = gather_rows<Scalar>(solution.weights, front.members);
      for (Index j = 0; j < front.own; ++j) W.col(j) -= c(j) / static_cast<Scalar>(result.scale) * c;
      W.topRows(front.own) /= 2;  // the border's rows stand for their mirror image too
      Eigen::VectorXd sum = Eigen::VectorXd::Zero(by_kernel.rows());
      add_gram_gradient<Scalar>(trial, system->rows.select(front.members), system->rows.select(front.own_members()), W,
                                sum);
      by_kernel.col(f) = sum;
      by_noise(f) = W.diagonal().dot(gather_rows<Scalar>(pooled, front.own_members()).col(0));
    });
    result.kernel = by_kernel.rowwise().sum();
    result.noise = trial.noise * by_noise.sum();
    return result;
  }

 private:
  /// A support that has grown too wide for the memory rejects the trial, and not the whole search.
  static InversePointer<Scalar> factored(const SystemPointer<Scalar>& system) {
    try {
      return CompactInverse<Scalar>::plain(system, {});
    } catch (const ResourceError& error) {
      throw NumericalError(error.what());
    }
  }

  Problem<Scalar> problem_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> compact_objective(const Problem<Scalar>& problem) {
  (void)support_of(problem.settings.call, *problem.kernel, problem.data.dimension());
  return std::make_unique<detail::CompactObjective<Scalar>>(problem);
}
MERCER_PRECOMPILE(compact_objective);

}  // namespace mercer
