// Chooses the solver for an exact fit: in weight space if the kernel has features and that is cheaper.
#pragma once

#include <algorithm>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/function_space.hpp>
#include <mercer/solvers/stationary/fit.hpp>
#include <mercer/solvers/weight_space/posterior.hpp>

namespace mercer {

namespace detail {

/// Estimates of time, in operations of a large matrix product.
struct SolverCosts {
  double weight_space = 0;
  double function_space = 0;
  bool has_exact_rows = false;
};

template <class Scalar>
[[nodiscard]] SolverCosts solver_costs(const Problem<Scalar>& problem, const FeatureSource<Scalar>& features) {
  Index exact = 0;
  Index fast = 0;
  Index slow = 0;
  for (const ObservedBlock<Scalar>& block : problem.data.blocks()) {
    const Index zeros = block.noise_by_row.cols() > 0 ? (block.noise_by_row.view().array() == 0).count()
                        : block.noise_at(0, problem.noise.value_or(1)) == 0 ? block.size()
                                                                            : 0;
    exact += zeros;
    (features.has_fast_transform(block.functionals) ? fast : slow) += block.size() - zeros;
  }
  const Index modes = features.size();
  const auto orthogonalising = [&](Index rows) {
    return 3 * linalg::product_work(modes, rows, std::min(rows, modes) + 50);
  };
  const double factoring = weight_space::factor_work(modes);
  SolverCosts costs{.weight_space = orthogonalising(exact), .has_exact_rows = exact > 0};
  if (fast > 0) costs.weight_space += 2e3 * static_cast<double>(fast) + std::min(factoring, 5e5 * modes);
  if (slow > 0) {
    const double summing = linalg::product_work(slow, modes, modes + 100) / 2 + factoring;
    costs.weight_space += slow <= modes / 4 ? std::min(orthogonalising(slow), summing) : summing;
  }
  const auto n = static_cast<double>(problem.data.size());
  const double gram = n * n * problem.kernel->entry_work(problem.data.dimension());
  const bool dense = problem.settings.solver == Solver::automatic &&
                     dense_bytes<Scalar>(problem.data.size()) <= allowed_memory(problem.settings.memory_limit);
  costs.function_space = (dense ? gram + n * n * n / 3 : 50 * gram) * (problem.noise ? 1 : 10);
  return costs;
}

}  // namespace detail

/// The name under which a fit in weight space is reported.
[[nodiscard]] inline Solver reported_solver(const Settings& settings, bool has_fast_transform) {
  if (settings.solver == Solver::iterative || settings.solver == Solver::spectral) return settings.solver;
  return has_fast_transform ? Solver::spectral : Solver::features;
}

/// A ridge with γ = 0 and more rows than features is least squares, not interpolation. It is solved with a pooled noise
/// so small that adding it changes no entry of the normal matrix.
template <class Scalar>
[[nodiscard]] double vanishing_noise(const Problem<Scalar>& problem) {
  const auto features = problem.kernel->features(problem.data.dimension());
  const Index pooled = problem.data.pooled_size();
  if (!features || pooled <= features->size() + problem.trend.size()) return 0;
  Eigen::ArrayXd diagonal = Eigen::ArrayXd::Zero(features->size());
  for (const ObservedBlock<Scalar>& block : problem.data.blocks()) {
    if (!block.is_pooled()) continue;
    Eigen::MatrixXd Psi(std::min<Index>(block.size(), 64), features->size());
    features->fill(block.functionals.segment(0, Psi.rows()), Psi);
    diagonal += Psi.colwise().squaredNorm().transpose().array();
  }
  if (!(diagonal.maxCoeff() > 0)) return 0;
  diagonal = diagonal.max(1e-8 * diagonal.maxCoeff()) * features->eigenvalues().array();
  return machine_epsilon<double> / 4 * diagonal.minCoeff();
}
MERCER_PRECOMPILE(vanishing_noise);

/// The features of a kernel as a model for the weight-space solver.
template <class Scalar>
[[nodiscard]] weight_space::FeatureModel<Scalar> feature_model(std::shared_ptr<const FeatureSource<Scalar>> features,
                                                               const Observations<Scalar>& data, TrendBasis trend,
                                                               const Settings& settings) {
  const bool fast = std::any_of(data.blocks().begin(), data.blocks().end(), [&](const ObservedBlock<Scalar>& block) {
    return features->has_fast_transform(block.functionals);
  });
  return {std::move(features), std::move(trend), settings, reported_solver(settings, fast)};
}

/// The posterior by the solver that the settings name, or by the cheapest that fits in memory.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_exactly(const Problem<Scalar>& problem) {
  const Settings& settings = problem.settings;
  const auto features = settings.solver == Solver::dense ? nullptr : problem.kernel->features(problem.data.dimension());
  if (!features) return solve_closed_form(problem);
  const auto in_weight_space = [&] {
    return weight_space::solve_in_weight_space(feature_model(features, problem.data, problem.trend, settings),
                                               problem.data, problem.noise);
  };
  if (settings.solver == Solver::spectral) return in_weight_space();

  // A Gram matrix squares the condition number, so exact rows are worth a second or so in weight space; and when one
  // solver cannot do it, the other may.
  const detail::SolverCosts costs = detail::solver_costs(problem, *features);
  constexpr double second = 1e11;  // in operations
  const bool prefers_weights = costs.has_exact_rows || settings.solver == Solver::iterative;
  if (costs.weight_space <= std::max(costs.function_space, prefers_weights ? second : 0)) {
    try {
      return in_weight_space();
    } catch (const ResourceError&) {
      if (costs.function_space > 1000 * second) throw;
      return solve_in_function_space(problem);
    }
  }
  try {
    return solve_in_function_space(problem);
  } catch (const NumericalError&) {
    if (costs.weight_space > 100 * second) throw;
    return in_weight_space();
  }
}
MERCER_PRECOMPILE(solve_exactly);

}  // namespace mercer
