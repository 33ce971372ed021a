// Decides whether a closed-form kernel is solved on a Fourier grid, and fits it there.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/function_space.hpp>
#include <mercer/solvers/stationary/posterior.hpp>
#include <optional>
#include <utility>

namespace mercer {

/// The grid that the problem needs, or nothing if the kernel, the dimension or an operator rules this solver out.
template <class Scalar>
[[nodiscard]] std::optional<FourierGrid> stationary_grid(const Problem<Scalar>& problem) {
  if (problem.data.dimension() > 3) return std::nullopt;
  GridDemand demand{bounding_box(problem.data.rows()), problem.data.size(), 0, 1, problem.settings.tolerance};
  for (const ObservedBlock<Scalar>& block : problem.data.blocks()) {
    if (!block.functionals.has_constant_coefficients()) return std::nullopt;
    const Functionals<Scalar> first = block.functionals.segment(0, 1);
    const double prior = paired_gram(*problem.kernel, first, first)(0);
    const double noise = block.noise_by_row.cols() > 0 ? block.noise_by_row.view().minCoeff()
                                                       : block.noise_at(0, problem.noise.value_or(1e-4 * prior));
    demand.order = std::max(demand.order, first.order());
    if (prior > 0) demand.noise_share = std::clamp(noise / prior, machine_epsilon<double>, demand.noise_share);
  }
  return fourier_grid(*problem.kernel, demand);
}
MERCER_PRECOMPILE(stationary_grid);

/// About the most memory that a fit on the grid takes: its moments, their transforms, and the iteration's vectors.
[[nodiscard]] inline double stationary_bytes(const FourierGrid& grid) {
  return grid.size() * (200 + 100 * std::pow(3, grid.modes.size()));
}

template <class Scalar>
PosteriorPointer<Scalar> solve_stationary(const Problem<Scalar>& problem, const FourierGrid& grid) {
  const Settings& settings = problem.settings;
  require_memory(settings.call, join_text("the grid of ", grid.size(), " modes that this tolerance needs"),
                 stationary_bytes(grid), settings.memory_limit,
                 "Raise tolerance, or use a smoother kernel, Solver::automatic or Vecchia.");
  StationaryFit<Scalar> fit{problem.kernel, grid, 0, settings.kept(), periodised(*problem.kernel, grid)};
  for (const auto& [start, block] : problem.data.rows()) fit.order = std::max(fit.order, block.order());
  Settings named = settings;
  named.solver = Solver::spectral;
  fit.of_series = weight_space::solve_in_weight_space<Scalar>(
      {fit.series->features(problem.data.dimension()), problem.trend, named, Solver::spectral}, problem.data,
      problem.noise);
  constexpr Index most_kept = 1'000'000;
  if (settings.solver == Solver::automatic && problem.data.size() <= most_kept) fit.data = merge_blocks(problem.data);
  return stationary_posterior(std::move(fit));
}
MERCER_PRECOMPILE(solve_stationary);

template <class Scalar>
PosteriorPointer<Scalar> solve_closed_form(const Problem<Scalar>& problem) {
  const Settings& settings = problem.settings;
  const auto n = static_cast<double>(problem.data.size());
  if (settings.solver == Solver::spectral) {
    if (const std::optional<FourierGrid> grid = stationary_grid(problem)) return solve_stationary(problem, *grid);
    throw InvalidInput(settings.call, ": Solver::spectral needs a kernel with a known spectrum, such as Matern or ",
                       "SquaredExponential, up to three dimensions, and constant coefficients. Use Solver::automatic.");
  }
  constexpr double least_rows = 2000;  // below this a dense fit takes milliseconds
  const bool is_worth_asking = settings.solver == Solver::automatic && n > least_rows &&
                               problem.data.noise(problem.noise.value_or(1)).minCoeff() > 0;
  const std::optional<FourierGrid> grid = is_worth_asking ? stationary_grid(problem) : std::nullopt;
  // With fewer modes than rows everything is cheaper. With more, the rival is the iterative solver, and a step of that
  // costs n² / 2 entries where one here costs about a thousand entries' time for each mode.
  const bool is_cheapest = grid && stationary_bytes(*grid) <= allowed_memory(settings.memory_limit) &&
                           grid->size() <= (n > iterative_rows ? n * n / 1e4 : n / 2);
  if (!is_cheapest) return solve_in_function_space(problem);
  try {
    return solve_stationary(problem, *grid);
  } catch (const NumericalError&) {
    if (n > most_iterative_rows) throw;
    return solve_in_function_space(problem);
  }
}
MERCER_PRECOMPILE(solve_closed_form);

}  // namespace mercer
