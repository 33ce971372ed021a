// Plans an experiment from the estimated risk: how much to regularise, and how many points to take.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/risk/estimate.hpp>
#include <mercer/risk/problem.hpp>
#include <numbers>
#include <numeric>
#include <string_view>

namespace mercer::risk {

namespace detail {

/// Searches over log κ, which rises with gamma and needs no equation solved. The risk can have several minima, so a
/// scan comes before the golden sections.
[[nodiscard]] inline EstimatedRisk least_estimate(std::string_view call, const Modes& modes, Index n) {
  // Nine digits beyond either end of the spectrum, gamma is as good as zero or infinite.
  const double least_gamma = std::max(1e-9 * (modes.s > 0).select(modes.s, infinite).minCoeff(), 1e-300);
  const double first = std::log(solve_kappa(call, modes, n, least_gamma));
  const double last = std::log(1e9 * modes.s.maxCoeff());
  EstimatedRisk best{.bias = infinite};
  const auto risk_at = [&](double log_kappa) {
    const EstimatedRisk found = estimate_at(modes, n, std::exp(log_kappa));
    if (found.total() <= best.total()) best = found;
    return found.total();
  };
  constexpr double step = 0.5;
  for (int i = 0; first + i * step < last; ++i) risk_at(first + i * step);

  constexpr double golden = 2 - std::numbers::phi;
  double near = std::max(first, std::log(best.kappa) - step);
  double far = std::log(best.kappa) + step;
  while (std::abs(far - near) > 1e-6) {
    const double middle = std::log(best.kappa);
    const double before = best.total();
    if (std::abs(far - middle) < std::abs(near - middle)) std::swap(near, far);
    const double trial = middle + golden * (far - middle);
    if (risk_at(trial) <= before) {
      near = middle;
    } else {
      far = trial;
    }
  }
  best.gamma = std::max(best.gamma, least_gamma);
  return best;
}

}  // namespace detail

/// The estimate at the `gamma` that makes it least for n points. The problem's own gamma is not used.
template <class Scalar>
[[nodiscard]] EstimatedRisk best_gamma(const Problem<Scalar>& problem, Index n) {
  require_at_least("risk::best_gamma", "n", n, 1);
  return detail::least_estimate("risk::best_gamma", detail::modes_of("risk::best_gamma", problem), n);
}

/// The estimate at the least `n` that, with its best `gamma`, has a risk of at most `wanted_risk`.
template <class Scalar>
[[nodiscard]] EstimatedRisk samples_needed(const Problem<Scalar>& problem, double wanted_risk) {
  constexpr std::string_view call = "risk::samples_needed";
  require_positive(call, "wanted_risk", wanted_risk);
  const detail::Modes modes = detail::modes_of(call, problem);
  EstimatedRisk too_few;
  EstimatedRisk enough = detail::least_estimate(call, modes, 1);
  while (!(enough.total() <= wanted_risk)) {
    too_few = enough;
    if (too_few.n >= Index{1} << 50) {
      throw InvalidInput(call, ": wanted_risk is ", wanted_risk, ", but even ", too_few.n, " points leave a bias of ",
                         too_few.bias, " and a variance of ", too_few.variance,
                         ". Ask for less, or give the kernel every mode of the target.");
    }
    enough = detail::least_estimate(call, modes, 32 * too_few.n);
  }
  // The risk is nearly a power of n, so interpolate on logarithmic axes. Every third step halves, in case it is not.
  for (int step = 1; enough.n - too_few.n > 1; ++step) {
    const double share = std::log(too_few.total() / wanted_risk) / std::log(too_few.total() / enough.total());
    const auto low = static_cast<double>(too_few.n);
    const double guess = low * std::pow(static_cast<double>(enough.n) / low, share);
    const Index n = step % 3 == 0 ? std::midpoint(too_few.n, enough.n)
                                  : std::clamp<Index>(std::llround(guess), too_few.n + 1, enough.n - 1);
    const EstimatedRisk found = detail::least_estimate(call, modes, n);
    (found.total() <= wanted_risk ? enough : too_few) = found;
  }
  return enough;
}

}  // namespace mercer::risk
