// Chooses an estimator's kernel parameters and noise from the data. Needs LBFGS++.
#pragma once

#include <mercer/mercer.hpp>
#include <mercer/selection/low_rank_objective.hpp>
#include <mercer/selection/variational_objective.hpp>
#include <mercer/tune/options.hpp>
#include <mercer/tune/report.hpp>
#include <mercer/tune/search.hpp>
#include <type_traits>
#include <utility>

namespace mercer {

template <class E>
concept TunableEstimator = requires(const E& estimator) {
  estimator.kernel();
  estimator.options();
  estimator.plan();
};

template <TunableEstimator E>
struct Tuned {
  E estimator;
  TuneReport report;
};

namespace detail {

template <TunableEstimator E, class Scalar = typename E::Scalar>
[[nodiscard]] Tunable<Scalar> erased(const E& estimator) {
  const auto& options = estimator.options();
  Tunable<Scalar> result{estimator.plan(), estimator.kernel()};
  if constexpr (requires { options.beta; }) result.beta = options.beta;
  if constexpr (requires { options.gamma; }) {
    result.noise_name = "gamma";
  } else if (requires { options.noise_variance; } || (result.plan.noise && !result.plan.is_penalised)) {
    result.noise_name = "noise_variance";
  }
  if constexpr (requires(const Problem<Scalar>& problem) { estimator.objective(problem); }) {
    result.own_objective = [&estimator](const Problem<Scalar>& problem) { return estimator.objective(problem); };
  } else if constexpr (requires { estimator.remainder(); }) {
    result.own_objective = [&estimator](const Problem<Scalar>& problem) {
      if (estimator.options().inducing_points.size() == 0) {  // refuses now what would be refused after the subsamples
        (void)candidate_count<Scalar>(problem.data.size(), estimator.options().rank, problem.settings);
      }
      const auto choose = [&estimator](const Problem<Scalar>& posed) { return estimator.inducing_for(posed); };
      if constexpr (requires { requires !E::is_gaussian; }) {
        return variational_objective(problem, estimator.site_problem(problem), choose);
      } else {
        return low_rank_objective(problem, estimator.remainder(), choose);
      }
    };
  }
  return result;
}

template <TunableEstimator E, class Scalar = typename E::Scalar>
[[nodiscard]] E with_parameters(const E& estimator, const Found<Scalar>& found) {
  auto kernel = rebuilt(estimator.kernel(), found.kernel);
  if constexpr (requires { estimator.retuned(kernel, 0.0, found.points); }) {
    return estimator.retuned(std::move(kernel), found.noise.value_or(0), found.points);
  } else {
    auto options = estimator.options();
    if constexpr (requires { options.gamma; }) options.gamma = found.noise;
    if constexpr (requires { options.noise_variance; }) options.noise_variance = found.noise;
    if constexpr (requires { options.inducing_points; }) {
      if (found.points.size() > 0) options.inducing_points = found.points.template cast<double>();
    }
    return E(std::move(kernel), std::move(options));
  }
}

}  // namespace detail

/// What can be tuned, by the names that TuneOptions takes. A noise that is not set shows as 0.
template <TunableEstimator E>
[[nodiscard]] Parameters parameters(const E& estimator) {
  const detail::ParameterList list = detail::erased(estimator).list(0);
  return list.named(list.values());
}

/// The same estimator with the kernel parameters and the noise, or gamma, that suit the data best, and a report. Starts
/// and bounds come from the data, which need no scaling. Throws only if no start can be evaluated at all.
template <TunableEstimator E, class Given>
[[nodiscard]] Tuned<E> tune(const E& estimator, const Observations<Given>& data, const TuneOptions& options = {}) {
  static_assert(std::is_same_v<Given, typename E::Scalar>,
                "mercer: the kernel and all data must have one scalar type. Convert with .cast<float>() or "
                ".cast<double>(), or name the kernel's, as in Matern<float>.");
  detail::Found<Given> found = detail::search<Given>(detail::erased(estimator), data, options);
  return {detail::with_parameters(estimator, found), std::move(found.report)};
}

}  // namespace mercer
