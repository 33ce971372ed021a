// Fits in function space with a given kind of inverse, choosing the noise by GCV if it is unset.
#pragma once

#include <algorithm>
#include <functional>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/solvers/gcv_search.hpp>
#include <mercer/solvers/gram/posterior.hpp>
#include <utility>
#include <vector>

namespace mercer {

template <class Scalar>
using MakeInverse = std::type_identity_t<InversePointer<Scalar> (*)(SystemPointer<Scalar>, const ProgressCallback&)>;

namespace detail {

struct GcvTrial {
  double noise;
  double score;
  double freedom;  // the trace of the hat matrix
};

/// n |y − ŷ|² / trace(I − hat matrix)² over the pooled rows. There y − ŷ = σ² c and I − hat = σ² ∂c/∂y, so σ² cancels.
template <class Scalar>
GcvTrial gcv_trial(InversePointer<Scalar> inverse, double noise, const Vector<Scalar>& y,
                   const Vector<Scalar>& pooled) {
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
  return {noise, pooled.sum() * (c.template cast<double>() / trace).squaredNorm(), pooled.sum() - noise * trace};
}

/// A spline can follow any data, given the digits. Without them the search ends while the fit is still stiff and poor,
/// with the score falling, or before the kernel has added anything to the trend.
template <class Scalar>
bool is_cut_short(const Problem<Scalar>& problem, const std::vector<GcvTrial>& trials, double best) {
  if (problem.kernel->tail_degree() < 0) return false;
  const auto [last, first] = std::ranges::minmax(trials, {}, &GcvTrial::noise);
  if (last.score <= 0.01 * first.score) return false;
  if (best > last.noise && last.freedom > first.freedom + 2) return false;
  const Vector<Scalar> pooled = problem.data.pooled_indicator();
  const Index repeats = std::ssize(find_duplicates<Scalar>(problem.data.rows(), 1 - pooled.array()));
  return 2 * last.freedom < pooled.sum() - static_cast<double>(repeats);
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
  std::vector<GcvTrial> trials;
  const auto score = [&](double noise) {
    report_progress(problem.settings.progress, "choosing gamma",
                    std::log(highest / noise) / std::log(highest / lowest));
    try {
      trials.push_back(gcv_trial(make_inverse(gram_system(problem, noise), {}), noise, y, pooled));
      return trials.back().score;
    } catch (const NumericalError&) {
      if (noise > trace) throw;
      return infinite;
    }
  };
  const double best = least_score_noise(problem.settings.call, score, lowest, highest);
  if (is_cut_short(problem, trials, best)) {
    throw NumericalError(problem.settings.call, ": the system's condition is too poor for the gamma that the data ask ",
                         "for. Remove any point that lies far from the rest, use double or Matern, or give gamma.");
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
