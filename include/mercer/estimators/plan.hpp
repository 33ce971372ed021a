// What an estimator's options come to, and the checks that turn them and some data into a Problem.
#pragma once

#include <mercer/core/checks.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/operators/trend_rank.hpp>
#include <mercer/operators/trend_values.hpp>
#include <mercer/solvers/problem.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace mercer {

template <class Scalar>
struct Plan {
  std::string estimator;
  AnyKernel<Scalar> kernel;  ///< After `beta`.
  Trend trend = {};
  Settings settings = {};
  /// True for the estimators that minimise a norm: their noise is n γ, and their variances take an estimated amplitude.
  bool is_penalised = false;
  std::optional<double> noise = {};  ///< The noise variance, or γ.

  bool is_gaussian = true;  ///< False if a likelihood takes the place of the noise.

  /// The variance of `rows` pooled rows; unset if GCV is to choose it.
  [[nodiscard]] std::optional<double> pooled_noise(Index rows) const {
    if (noise) return is_penalised ? *noise * static_cast<double>(rows) : *noise;
    if (rows == 0 || !is_gaussian) return 0;
    if (is_penalised) return std::nullopt;
    throw InvalidInput(settings.call, ": noise_variance is not set. Give it, give every block its own with with_noise ",
                       "or exact, or let tune find it.");
  }
};

/// Checks the options of an estimator, whichever of the shared ones it has.
template <class Scalar, class Options>
[[nodiscard]] Plan<Scalar> plan_of(std::string_view estimator, const AnyKernel<Scalar>& kernel,
                                   const Options& options) {
  Plan<Scalar> plan{std::string(estimator), kernel, options.trend};
  if constexpr (requires { options.beta; }) {
    plan.kernel = kernel.power(options.beta);
    plan.is_penalised = true;
    plan.noise = 0;
  }
  if constexpr (requires { options.gamma; }) plan.noise = options.gamma;
  if constexpr (requires { options.noise_variance; }) plan.noise = options.noise_variance;
  require_non_negative(estimator, plan.is_penalised ? "gamma" : "noise_variance", plan.noise.value_or(0));

  Settings& settings = plan.settings;
  settings.call = plan.estimator + "::fit";
  settings.tolerance = default_tolerance<Scalar>;
  if constexpr (requires { options.solver; }) settings.solver = options.solver;
  if constexpr (requires { options.tolerance; }) settings.tolerance = options.tolerance.value_or(settings.tolerance);
  if constexpr (requires { options.max_iterations; }) settings.max_iterations = options.max_iterations;
  if constexpr (requires { options.seed; }) settings.seed = options.seed;
  settings.memory_limit = options.memory_limit;
  settings.progress = options.progress;
  require_at_least(estimator, "max_iterations", settings.max_iterations, 0);
  if (!(settings.tolerance >= machine_epsilon<Scalar> && settings.tolerance < 1)) {
    throw InvalidInput(estimator, ": tolerance is ", settings.tolerance, ", but only one from ",
                       machine_epsilon<Scalar>, " up to 1 can be reached in this precision.");
  }
  if (settings.solver > Solver::spectral) {
    throw InvalidInput(estimator, ": solver is ", settings.solver, ", which appears only in reports. Ask for ",
                       "automatic, dense, iterative or spectral.");
  }
  return plan;
}

/// Throws InvalidInput unless the data are finite and the kernel can take them.
template <class Scalar>
void check_observations(std::string_view call, const KernelNode<Scalar>& kernel, const Observations<Scalar>& data) {
  Index start = 0;
  for (const ObservedBlock<Scalar>& block : data.blocks()) {
    const auto check = [&](Index first, Index size) {
      // Borrowed arrays may have changed since `observe` saw them.
      const ObservedBlock<Scalar> part = block.segment(first, size);
      require_finite_entries(call, "X", part.functionals.points());
      require_finite_entries(call, "y", part.values.view());
      kernel.check(call, part.functionals, start + first);
    };
    try {  // in pieces, so that all the checks read memory once
      parallel_blocks(block.size(), 16384, 8 * static_cast<double>(block.size()), check);
    } catch (const InvalidInput&) {
      check(0, block.size());  // for a message that counts the rows of the whole block
      throw;
    }
    // An observation must have a variance, and the kernel refuses one that it is not smooth enough for.
    const Functionals<Scalar> first = block.functionals.segment(0, 1);
    if (first.order() > 0) (void)paired_gram(kernel, first, first);
    start += block.size();
  }
}
MERCER_PRECOMPILE(check_observations);

/// The problem that the plan and the data pose. It borrows what the data borrow.
template <class Scalar>
[[nodiscard]] Problem<Scalar> pose(const Plan<Scalar>& plan, const Observations<Scalar>& data) {
  const std::string& call = plan.settings.call;
  const KernelNode<Scalar>& kernel = plan.kernel.node();
  if (data.size() == 0) throw InvalidInput(call, ": the observations are empty. Give at least one row.");
  check_observations(call, kernel, data);
  Problem<Scalar> problem{plan.kernel.pointer(),
                          less_known_mean(plan.trend, data),
                          plan.pooled_noise(data.pooled_size()),
                          {},
                          plan.settings};
  if (plan.trend.degree >= 0 || plan.trend.terms || kernel.tail_degree() >= 0) {
    const Rows<Scalar> rows = data.rows();
    problem.trend =
        seen_trend(call, all_trend_terms<Scalar>(plan.trend, kernel.tail_degree(), bounding_box(rows)), rows);
  }
  return problem;
}
MERCER_PRECOMPILE(pose);

}  // namespace mercer
