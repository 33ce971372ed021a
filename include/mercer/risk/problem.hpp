// An estimation problem in the eigenbasis that the kernel and the operator share.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <string_view>

namespace mercer::risk {

/// The data are y_j = (A f)(x_j) + noise, with f = Σ f_i ψ_i and A ψ_i = p_i ψ_i. The estimator minimises
/// (1/n) Σ ((A f)(x_j) − y_j)² + γ ‖f‖²_β, where ‖f‖²_β = Σ f_i² / λ_i^β. The arrays list the modes in any one order.
template <class Scalar = double>
struct Problem {
  Vector<Scalar> eigenvalues = {};  ///< λ_i. Zero for a mode of the target that the kernel lacks.
  Vector<Scalar> symbol = {};       ///< p_i, never zero. Empty for regression, where it is 1.
  Vector<Scalar> target = {};       ///< f_i. Empty for f = 0, which has no bias.
  double beta = 1;                  ///< The norm of the penalty.
  double error_beta = 0;            ///< The norm of the error, at most `beta`. 0 is L².
  double gamma = 0;                 ///< 0 is the interpolant of least norm.
  double noise_variance = 1;
};

namespace detail {

/// All that the risk depends on, in double whatever the problem's scalar.
struct Modes {
  Eigen::ArrayXd s;  ///< p² λ^β: the spectrum that the observations see.
  Eigen::ArrayXd w;  ///< 1 / (p² λ^β'): the price of an error in a mode of A f.
  Eigen::ArrayXd g;  ///< p f: the coefficients of A f.
  double gamma = 0;
  double noise_variance = 0;

  [[nodiscard]] Index size() const { return s.size(); }

  /// The number of modes that the estimator has.
  [[nodiscard]] Index rank() const { return (s > 0).count(); }

  /// The last split worth making with n points.
  [[nodiscard]] Index last_split(Index n) const { return std::min(n, rank() - 1); }

  /// Puts the modes in order of decreasing s, and returns where each was.
  Indices sort() {
    Indices order = index_range(size());
    if (std::is_sorted(s.begin(), s.end(), std::greater())) return order;
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return s(a) > s(b); });
    for (Eigen::ArrayXd* values : {&s, &w, &g}) {
      const Eigen::ArrayXd before = *values;
      for (Index i = 0; i < size(); ++i) (*values)(i) = before(order[i]);
    }
    return order;
  }
};

[[nodiscard]] constexpr double square(double x) { return x * x; }

/// x^t, quick for the usual exponents.
[[nodiscard]] inline double power(double x, double t) {
  if (t == 0) return 1;
  return t == 1 ? x : std::pow(x, t);
}

/// Entry k is Σ values(i) over i ≥ k, added from the small end.
[[nodiscard]] inline Eigen::ArrayXd tail_sums(const Eigen::ArrayXd& values) {
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(values.size() + 1);
  for (Index i = values.size() - 1; i >= 0; --i) sums(i) = sums(i + 1) + values(i);
  return sums;
}

template <class Scalar>
void check_problem(std::string_view call, const Problem<Scalar>& problem) {
  const Index count = problem.eigenvalues.size();
  if (count == 0) throw InvalidInput(call, ": eigenvalues is empty. Give one for each mode.");
  if (problem.symbol.size() > 0) require_column(call, "symbol", problem.symbol, count, "eigenvalues");
  if (problem.target.size() > 0) require_column(call, "target", problem.target, count, "eigenvalues");
  require_finite_entries(call, "eigenvalues", view_of(problem.eigenvalues));
  require_finite_entries(call, "symbol", view_of(problem.symbol));
  require_finite_entries(call, "target", view_of(problem.target));
  require_finite(call, "beta", problem.beta);
  require_finite(call, "error_beta", problem.error_beta);
  require_non_negative(call, "gamma", problem.gamma);
  require_non_negative(call, "noise_variance", problem.noise_variance);
  if (problem.error_beta > problem.beta) {
    throw InvalidInput(call, ": error_beta is ", problem.error_beta, ", but it must be at most beta, which is ",
                       problem.beta, ". The error cannot be measured in a stronger norm than the penalty's.");
  }
}

/// Checks the problem, and forms its three arrays in the caller's order.
template <class Scalar>
[[nodiscard]] Modes modes_of(std::string_view call, const Problem<Scalar>& problem) {
  check_problem(call, problem);
  const Index count = problem.eigenvalues.size();
  Modes modes{Eigen::ArrayXd(count), Eigen::ArrayXd(count), Eigen::ArrayXd(count), problem.gamma,
              problem.noise_variance};
  const auto fill = [&](Index i) {
    const double lambda = problem.eigenvalues(i);
    const double p = problem.symbol.size() > 0 ? problem.symbol(i) : 1;
    const double f = problem.target.size() > 0 ? problem.target(i) : 0;
    if (lambda < 0) throw InvalidInput(call, ": eigenvalues(", i, ") is ", lambda, ", but it must not be negative.");
    if (p == 0) {
      throw InvalidInput(
          call, ": symbol(", i, ") is zero, so the data say nothing about that mode. Remove it from ",
          "every array and from Psi: the fit leaves it at zero, which adds its squared norm to the bias.");
    }
    modes.s(i) = lambda > 0 ? p * p * power(lambda, problem.beta) : 0;
    modes.w(i) = lambda > 0 || f != 0 ? 1 / (p * p * power(lambda, problem.error_beta)) : 0;
    modes.g(i) = p * f;
    if (!std::isfinite(modes.s(i) + modes.w(i) + square(modes.g(i)))) {
      throw InvalidInput(call, ": mode ", i, ", with eigenvalue ", lambda, ", symbol ", p, " and target ", f,
                         ", has no finite weight at beta = ", problem.beta, " and error_beta = ", problem.error_beta,
                         ". Remove it, or lower error_beta.");
    }
  };
  parallel_blocks(count, Index{1} << 16, 50 * static_cast<double>(count), [&](Index start, Index size) {
    for (Index i = start; i < start + size; ++i) fill(i);
  });
  if (modes.rank() == 0) throw InvalidInput(call, ": every eigenvalue is zero, but at least one must be positive.");
  return modes;
}
MERCER_PRECOMPILE(modes_of);

/// Checks the problem and its features Ψ_ji = ψ_i(x_j) together.
template <class Scalar>
[[nodiscard]] Modes modes_for(std::string_view call, const Problem<Scalar>& problem,
                              const ConstMatrixRef<Scalar>& Psi) {
  Modes modes = modes_of(call, problem);
  if (Psi.cols() != modes.size()) {
    throw InvalidInput(call, ": Psi has size ", Psi.rows(), " x ", Psi.cols(), ", but there are ", modes.size(),
                       " eigenvalues. Give a row for each point and a column for each mode.");
  }
  if (Psi.rows() == 0) throw InvalidInput(call, ": Psi is empty. Give a row for each point.");
  require_finite_entries(call, "Psi", view_of(Psi));
  return modes;
}

}  // namespace detail

}  // namespace mercer::risk
