// What every posterior keeps in a file: its settings, its solution and its report.
#pragma once

#include <limits>
#include <mercer/io/rows.hpp>
#include <mercer/solvers/posterior.hpp>

namespace mercer::io {

inline void transfer(const Entry& entry, Solver& solver) {
  entry.choice(solver, {"automatic", "dense", "iterative", "spectral", "features", "low_rank", "active_set", "sparse"});
}

inline void transfer(const Entry& entry, Settings& settings) {
  entry["call"].value(settings.call);
  transfer(entry["solver"], settings.solver);
  entry["tolerance"].within(settings.tolerance, machine_epsilon<double>, 1);
  entry["max_iterations"].within(settings.max_iterations, 0, std::numeric_limits<Index>::max());
  entry["memory_limit"].value(settings.memory_limit);
  entry["seed"].value(settings.seed);
}

inline void transfer(const Entry& entry, Report& report) {
  transfer(entry["solver"], report.solver);
  entry["rank"].count(report.rank);
  entry["iterations"].within(report.iterations, 0, std::numeric_limits<int>::max());
  entry["residual"].value(report.residual);
  entry["condition"].value(report.condition);
  entry["gamma"].value(report.gamma);
  entry["seconds"].value(report.seconds);
}

/// `weights` is how many it must have.
template <class Scalar>
void transfer(const Entry& entry, Solution<Scalar>& solution, Index weights, Context<Scalar>& context) {
  entry["weights"].matrix(solution.weights, {weights});
  transfer(entry["trend"], solution.trend, context);
  entry["trend_weights"].matrix(solution.trend_weights, {solution.trend.size()});
  entry["noise"].finite(solution.noise, 0);
  entry["quadratic"].value(solution.quadratic);
  entry["squared_norm"].within(solution.squared_norm, 0, infinite);
  entry["freedom"].within(solution.freedom, -largest_count, largest_count);
  entry["pooled_rows"].count(solution.pooled_rows);
  entry["has_own_noise"].value(solution.has_own_noise);
  if (entry.has("inducing_points", solution.inducing_points.size() > 0)) {
    entry["inducing_points"].matrix(solution.inducing_points, {weights, context.dimension()});
  }
  if (entry.has("active_rows", !solution.active_rows.empty())) {
    entry["active_rows"].indices(solution.active_rows, weights, largest_count);
  }
  transfer(entry["report"], solution.report);
}

}  // namespace mercer::io
