// Fits in function space with a given kind of inverse, choosing the noise by GCV if it is unset.
#pragma once

#include <algorithm>
#include <functional>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/solvers/gcv_search.hpp>
#include <mercer/solvers/gram/posterior.hpp>
#include <utility>

namespace mercer {

template <class Scalar>
using MakeInverse = std::type_identity_t<InversePointer<Scalar> (*)(SystemPointer<Scalar>, const ProgressCallback&)>;

namespace detail {

/// n |y − ŷ|² / trace(I − hat matrix)² over the pooled rows. There y − ŷ = σ² c and I − hat = σ² ∂c/∂y, so σ² cancels.
template <class Scalar>
double gcv_score(InversePointer<Scalar> inverse, const Vector<Scalar>& y, const Vector<Scalar>& pooled) {
  const Vector<Scalar> c = solve_gram_system(inverse, y, {}).weights.cwiseProduct(pooled);
  const GramSystem<Scalar>& system = inverse->system();
  double trace = 0;
  if (inverse->accuracy() == 0) {
    trace = weight_sensitivities(*inverse).dot(pooled);
  } else {
    constexpr Index probes = 16;
    const Matrix<Scalar> Z =
        system.reduce(pooled.asDiagonal() * random_signs<Scalar>(system.size(), probes, system.settings.seed));
    trace = inverse->solve(Z, {}).X.cwiseProduct(Z).sum() / probes;
  }
  return pooled.sum() * (c.template cast<double>() / trace).squaredNorm();
}

template <class Scalar>
double gcv_noise(const Problem<Scalar>& problem, MakeInverse<Scalar> make_inverse) {
  const Vector<Scalar> y = problem.data.values();
  const Vector<Scalar> pooled = problem.data.pooled_indicator();
  Eigen::VectorXd variances =
      prior_deviations(*problem.kernel, problem.data.rows()).cwiseAbs2().cwiseProduct(pooled).template cast<double>();
  const double trace = variances.sum();
  if (trace == 0) return 1;  // the pooled rows see nothing of the kernel, so the fit does not depend on their noise
  const double highest = 100 * trace;
  // Rounding is relative to each row, so a few rows with a huge variance do not limit the others.
  const Index seen = (variances.array() > 0).count();
  std::nth_element(variances.begin(), variances.begin() + seen / 2, variances.end(), std::greater<>());
  const double lowest = machine_epsilon<Scalar> * std::min(trace, 10 * static_cast<double>(seen) * variances(seen / 2));
  double refused = lowest;  // the most noise that is too little
  double worst = 0;
  const auto score = [&](double noise) {
    report_progress(problem.settings.progress, "choosing gamma",
                    std::log(highest / noise) / std::log(highest / lowest));
    try {
      const double value = gcv_score(make_inverse(gram_system(problem, noise), {}), y, pooled);
      if (worst == 0) worst = value;
      return value;
    } catch (const NumericalError&) {
      if (noise > trace) throw;
      refused = std::max(refused, noise);
      return infinite;
    }
  };
  const double best = least_score_noise(problem.settings.call, score, lowest, highest);
  // A spline can follow any data, unless a far point has used up the digits.
  if (problem.kernel->tail_degree() >= 0 && best < 11 * refused && score(best) > 0.01 * worst) {
    throw NumericalError(problem.settings.call, ": the system's condition is too poor for the gamma that the data ask ",
                         "for. Remove any point that lies far from the rest, use Matern, or give gamma.");
  }
  return best;
}

}  // namespace detail

/// `make_inverse` is dense_inverse<Scalar> or one like it.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> fit_gram(Problem<Scalar> problem, MakeInverse<Scalar> make_inverse) {
  problem.data = merge_blocks(problem.data);
  const double noise = problem.noise ? *problem.noise : detail::gcv_noise(problem, make_inverse);
  const ProgressCallback& progress = problem.settings.progress;
  InversePointer<Scalar> inverse = make_inverse(gram_system(problem, noise), progress);
  return gram_posterior<Scalar>(std::move(inverse), std::move(problem.data), noise, progress);
}
MERCER_PRECOMPILE(fit_gram);

}  // namespace mercer
