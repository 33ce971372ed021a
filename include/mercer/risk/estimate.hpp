// An estimate of the bias and the variance from the spectrum alone: the deterministic equivalent of ridge regression.
#pragma once

#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/risk/problem.hpp>
#include <mercer/risk/tails.hpp>
#include <string_view>
#include <vector>

namespace mercer::risk {

/// Approximates the mean of the exact values over n independent points. It is neither exact nor a bound.
struct EstimatedRisk {
  double bias = 0;
  double variance = 0;
  double kappa = 0;                ///< The ridge in effect: mode i is learnt in the share L_i = s_i / (s_i + κ).
  double effective_dimension = 0;  ///< Σ L_i.
  double gamma = 0;
  Index n = 0;

  [[nodiscard]] double total() const { return bias + variance; }

  /// Whether the effective dimension is at most n / 8. It never is for interpolation.
  [[nodiscard]] bool reliable() const { return effective_dimension <= static_cast<double>(n) / 8; }
};

namespace detail {

/// Sums over the modes at one κ. Where L is near 1, L² is counted as 1 less a remainder, so that n − Σ L² keeps its
/// digits.
struct Shares {
  double dimension = 0;      ///< Σ L.
  double whole = 0;          ///< The number of L above ½.
  double fraction = 0;       ///< Σ L² − whole.
  double spread = 0;         ///< Σ L (1 − L).
  double noise = 0;          ///< Σ w L².
  double missed = 0;         ///< Σ (1 − L)² g².
  double priced_missed = 0;  ///< Σ w (1 − L)² g².

  Shares& operator+=(const Shares& other) {
    for (const auto sum : {&Shares::dimension, &Shares::whole, &Shares::fraction, &Shares::spread, &Shares::noise,
                           &Shares::missed, &Shares::priced_missed}) {
      this->*sum += other.*sum;
    }
    return *this;
  }

  /// n − Σ L².
  [[nodiscard]] double freedom(Index n) const { return (static_cast<double>(n) - whole) - fraction; }
};

[[nodiscard]] inline Shares shares_at(const Modes& modes, double kappa) {
  constexpr Index block = 8192;
  std::vector<Shares> parts(block_count(modes.size(), block));
  parallel_blocks(modes.size(), block, 40 * static_cast<double>(modes.size()), [&](Index start, Index size) {
    Shares sums;
    for (Index i = start; i < start + size; ++i) {
      const double inverse = 1 / (modes.s(i) + kappa);
      const double L = modes.s(i) * inverse;
      const double left = kappa * inverse;
      const double missed = square(left * modes.g(i));
      sums.dimension += L;
      sums.whole += L > left ? 1 : 0;
      sums.fraction += L > left ? -left * (1 + L) : L * L;
      sums.spread += L * left;
      sums.noise += modes.w(i) * L * L;
      sums.missed += missed;
      sums.priced_missed += modes.w(i) * missed;
    }
    parts[start / block] = sums;
  });
  Shares total;
  for (const Shares& part : parts) total += part;
  return total;
}

/// Solves κ (n − Σ L) = n · ridge. The left side is convex, so Newton's method falls steadily from ridge + Σ s / n.
[[nodiscard]] inline double solve_kappa(std::string_view call, const Modes& modes, Index n, double ridge) {
  const auto count = static_cast<double>(n);
  if (ridge == 0 && modes.rank() <= n) {
    throw InvalidInput(call, ": interpolation (gamma = 0) needs more modes than points, but there are ", modes.rank(),
                       " modes and n is ", n, ". Keep more modes, or make gamma positive.");
  }
  double kappa = ridge + modes.s.sum() / count;
  // The slowest steps halve κ, and a double spans about 2,100 halvings.
  for (int step = 0; step < 10000 && kappa > 0; ++step) {
    const Shares shares = shares_at(modes, kappa);
    const double next = (count * ridge + kappa * shares.spread) / shares.freedom(n);
    if (std::abs(next - kappa) <= 1e-9 * kappa) return next;  // the error is the square of the step
    kappa = next;
  }
  throw NumericalError(call, ": the equation for kappa did not converge. Rescale the eigenvalues, or raise gamma.");
}

/// The estimate at κ, with the gamma that leads there.
[[nodiscard]] inline EstimatedRisk estimate_at(const Modes& modes, Index n, double kappa, const Tail& tail = {}) {
  const Shares shares = shares_at(modes, kappa);
  const double omega =
      (shares.noise + tail.weighted_s_squared / kappa / kappa) / (shares.freedom(n) - tail.s_squared / kappa / kappa);
  return {.bias = shares.priced_missed + tail.weighted_g_squared + omega * (shares.missed + tail.g_squared),
          .variance = modes.noise_variance * omega,
          .kappa = kappa,
          .effective_dimension = shares.dimension + tail.s / kappa,
          .gamma = (kappa * (shares.freedom(n) - shares.spread) - tail.s) / static_cast<double>(n),
          .n = n};
}

}  // namespace detail

/// With κ from Σ L_i + nγ/κ = n and Ω = Σ w_i L_i² / (n − Σ L_i²), the variance is about σ² Ω and the bias about
/// Σ (w_i + Ω) (1 − L_i)² g_i². A `tail` adds modes beyond the arrays, which must be far below κ. Costs O(M).
template <class Scalar>
[[nodiscard]] EstimatedRisk estimate(const Problem<Scalar>& problem, Index n, const Tail& tail = {}) {
  constexpr std::string_view call = "risk::estimate";
  require_at_least(call, "n", n, 1);
  for (const double sum :
       {tail.largest, tail.s, tail.s_squared, tail.weighted_s_squared, tail.g_squared, tail.weighted_g_squared}) {
    require_non_negative(call, "a field of tail", sum);
  }
  const detail::Modes modes = detail::modes_of(call, problem);
  const double kappa = detail::solve_kappa(call, modes, n, problem.gamma + tail.s / static_cast<double>(n));
  if (tail.largest > kappa / 20) {
    throw InvalidInput(call, ": the tail starts at s = ", tail.largest, ", which is not far below kappa = ", kappa,
                       ". Keep modes in the arrays until s is below kappa / 20.");
  }
  EstimatedRisk result = detail::estimate_at(modes, n, kappa, tail);
  result.gamma = problem.gamma;
  return result;
}

}  // namespace mercer::risk
