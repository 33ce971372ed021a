// Which solver to use, and what it did.
#pragma once

#include <array>
#include <mercer/core/types.hpp>
#include <ostream>
#include <string_view>

namespace mercer {

/// The first four can be asked for. The others appear only in reports, as the method of an estimator that has one.
enum class Solver { automatic, dense, iterative, spectral, features, low_rank, active_set, sparse };

[[nodiscard]] constexpr std::string_view name_of(Solver solver) {
  constexpr std::array<std::string_view, 8> names = {"automatic", "dense",    "iterative",  "spectral",
                                                     "features",  "low_rank", "active_set", "sparse"};
  return names.at(static_cast<std::size_t>(solver));
}

inline std::ostream& operator<<(std::ostream& out, Solver solver) { return out << name_of(solver); }

struct Report {
  Solver solver = Solver::automatic;
  Index rank = 0;        ///< The size of the system that was solved, less any dependent rows.
  Index iterations = 0;  ///< Zero for a direct solve.
  double residual = 0;   ///< Relative, and recomputed from the system as posed.
  double condition = 1;  ///< An estimate from below, after scaling to a unit diagonal or preconditioning.
  double gamma = 0;      ///< The estimator's noise variance over the number of rows that take it.
  double seconds = 0;

  friend std::ostream& operator<<(std::ostream& out, const Report& report) {
    return out << "solver " << report.solver << ", rank " << report.rank << ", iterations " << report.iterations
               << ", residual " << report.residual << ", condition " << report.condition << ", gamma " << report.gamma
               << ", " << report.seconds << " s";
  }
};

}  // namespace mercer
