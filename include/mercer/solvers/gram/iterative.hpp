// The iterative solver: conjugate gradients on a Gram matrix that is never stored.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/low_rank_plus_diagonal.hpp>
#include <mercer/linalg/pcg.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/solvers/gram/inverse.hpp>
#include <utility>

namespace mercer {

/// Past this, iterating with a Gram matrix takes hours, which nobody should get unasked.
inline constexpr Index most_iterative_rows = 500000;

/// Throws ResourceError if n rows are too many for the memory, or to iterate on unasked.
template <class Scalar>
void require_iterable(Index n, const Settings& settings) {
  if (settings.solver == Solver::automatic && n > most_iterative_rows) {
    throw ResourceError(settings.call, ": the problem is too large: the dense factor of ", n, " rows does not fit in ",
                        "memory, and iterating would take hours. Use Vfe, Vecchia in few dimensions, or a ",
                        "SpectralKernel; or ask for Solver::iterative.");
  }
  (void)deflation_rank<Scalar>(n, settings);
}

template <class Scalar>
[[nodiscard]] InversePointer<Scalar> iterative_inverse(SystemPointer<Scalar> system, const ProgressCallback& progress);

/// Works on the matrix scaled to a unit diagonal, preconditioned by a randomly pivoted factor of it plus a diagonal.
template <class Scalar>
class IterativeInverse final : public GramInverse<Scalar> {
  using Base = GramInverse<Scalar>;

 public:
  explicit IterativeInverse(SystemPointer<Scalar> system) : Base(std::move(system)) {}

  /// For the scaled matrix. It is built on first use: a loaded model predicts without it.
  [[nodiscard]] const linalg::LowRankPlusDiagonal<Scalar>& preconditioner(const ProgressCallback& progress = {}) const {
    return preconditioner_.get([&] { return factored(progress); });
  }

  void prepare() const override { (void)preconditioner(); }

  [[nodiscard]] typename Base::Solved solve(const Matrix<Scalar>& B, const ProgressCallback& progress) const override {
    const linalg::PcgResult<Scalar> result = solve_scaled(unit().asDiagonal() * B, accuracy(), progress);
    return {unit().asDiagonal() * result.X,
            {.solver = Solver::iterative,
             .iterations = result.iterations,
             .residual = result.residual,
             .condition = B.cols() == 1 ? linalg::condition_estimate(result.tridiagonals[0]) : 1}};
  }

  /// rᵀA⁻¹r is taken as (2r − A x)ᵀx, whose error is the square of that in x: a variance is a small difference.
  [[nodiscard]] typename Base::Halves halves(Matrix<Scalar> R) const override {
    const Matrix<Scalar> X = solve(R.transpose(), {}).X;
    return {2 * R - times(X).transpose(), X.transpose()};
  }

  /// The preconditioner's exactly, and the rest by Lanczos quadrature, which converges as the residual's square.
  [[nodiscard]] Estimate log_determinant() const override {
    constexpr Index probes = 32;
    if (unit().size() == 0) return {};
    const Matrix<Scalar> Z = preconditioner().draw(probes, this->system().settings.seed);
    return log_determinant_from(solve_scaled(Z, std::sqrt(accuracy()), {}).tridiagonals);
  }

  /// The same from solves with draws of the preconditioner.
  [[nodiscard]] Estimate log_determinant_from(std::span<const linalg::Tridiagonal> probes) const {
    Estimate estimate = linalg::estimate_log_determinant(probes);
    estimate.value += preconditioner().log_determinant() - 2 * unit().template cast<double>().array().log().sum();
    estimate.standard_error = std::hypot(estimate.standard_error, preconditioner().rounding());
    return estimate;
  }

  [[nodiscard]] double accuracy() const override { return this->system().settings.tolerance; }

  [[nodiscard]] InversePointer<Scalar> for_system(SystemPointer<Scalar> system, bool /*extends*/) const override {
    require_iterable<Scalar>(system->size(), system->settings);
    return iterative_inverse<Scalar>(std::move(system), {});
  }

  [[nodiscard]] linalg::PcgResult<Scalar> solve_scaled(const Matrix<Scalar>& B, double tolerance,
                                                       const ProgressCallback& progress) const {
    const GramSystem<Scalar>& system = this->system();
    const auto multiply = [&](const Matrix<Scalar>& V) -> Matrix<Scalar> {
      return unit().asDiagonal() * times(unit().asDiagonal() * V);
    };
    const auto precondition = [&](const Matrix<Scalar>& V) { return preconditioner().solve(V); };
    linalg::PcgResult<Scalar> result =
        linalg::pcg<Scalar>({multiply, precondition}, B, {tolerance, system.settings.iteration_limit(2000), progress});
    result.require_converged(system.settings.call,
                             "Raise max_iterations or tolerance; or, if the condition is poor, allow for more noise.");
    return result;
  }

 private:
  [[nodiscard]] const Vector<Scalar>& unit() const { return this->system().unit; }

  [[nodiscard]] Matrix<Scalar> times(const Matrix<Scalar>& U) const {
    const GramSystem<Scalar>& system = this->system();
    return contrast_product(*system.kernel, system.contrasts, U) + system.active_noise.asDiagonal() * U;
  }

  [[nodiscard]] linalg::LowRankPlusDiagonal<Scalar> factored(const ProgressCallback& progress) const {
    const GramSystem<Scalar>& system = this->system();
    const Vector<Scalar> noise = system.active_noise.cwiseProduct(system.unit.cwiseAbs2());
    const Vector<Scalar> diagonal = scaled_diagonal(*system.kernel, system.contrasts, system.unit);
    const Index n = noise.size();
    // Once what is left sums to less than the noise, a few iterations finish the job.
    const double enough = n > 0 && diagonal.maxCoeff() > 0 ? noise.minCoeff() / diagonal.maxCoeff() / 256 : 0;
    linalg::PivotedFactor<Scalar> factor = linalg::pivoted_cholesky<Scalar>(
        diagonal,
        [&](std::span<const Index> chosen, MatrixRef<Scalar> out) {
          fill_scaled_columns(*system.kernel, system.contrasts, system.unit, chosen, out);
        },
        {deflation_rank<Scalar>(n, system.settings), enough, linalg::Pivoting::random, system.settings.seed, progress});
    const Scalar left = n > 0 ? factor.remaining.mean() : 0;
    return {std::move(factor.L), noise.array() + left};
  }

  Lazy<linalg::LowRankPlusDiagonal<Scalar>> preconditioner_;
};

template <class Scalar>
InversePointer<Scalar> iterative_inverse(SystemPointer<Scalar> system, const ProgressCallback& progress) {
  auto inverse = std::make_shared<IterativeInverse<Scalar>>(std::move(system));
  (void)inverse->preconditioner(progress);
  return inverse;
}
MERCER_PRECOMPILE(iterative_inverse);

}  // namespace mercer
