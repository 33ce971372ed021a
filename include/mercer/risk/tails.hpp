// Sums over the infinitely many modes that an array leaves out.
#pragma once

#include <array>
#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/risk/problem.hpp>
#include <mercer/risk/rates.hpp>
#include <mercer/risk/split.hpp>
#include <numbers>
#include <string_view>

namespace mercer::risk {

/// The modes beyond a Problem's arrays, as `estimate` needs them.
struct Tail {
  double largest = 0;             ///< The greatest s_i.
  double s = 0;                   ///< Σ s_i.
  double s_squared = 0;           ///< Σ s_i².
  double weighted_s_squared = 0;  ///< Σ w_i s_i².
  double g_squared = 0;           ///< Σ g_i².
  double weighted_g_squared = 0;  ///< Σ w_i g_i².
};

namespace detail {

inline void require_summable(std::string_view call, std::string_view name, double exponent, double least) {
  if (!(exponent > least && exponent < infinite)) {
    throw InvalidInput(call, ": ", name, " is ", exponent, ", but the sum is finite only for ", name, " > ", least,
                       ".");
  }
}

/// Σ (q / (q + i))^t over i ≥ 0, which is q^t ζ(t, q) and cannot underflow. By Euler and Maclaurin's formula.
[[nodiscard]] inline double scaled_zeta(double t, double q) {
  double sum = 0;
  double x = q;
  for (int i = 1; x < 16 + 2 * t; ++i) {
    const double term = std::pow(q / x, t);
    sum += term;
    if (term * x <= 1e-17 * (t - 1)) return sum;  // the integral of the rest is below rounding
    x = q + i;
  }
  constexpr std::array bernoulli{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730};
  double rest = x / (t - 1) + 0.5;
  double factor = t / (2 * x);  // t (t + 1) ... (t + 2j − 2) x^(1 − 2j) / (2j)!
  for (int j = 1; j <= 6; ++j) {
    rest += bernoulli[j - 1] * factor;
    factor *= (t + 2 * j - 1) / x * (t + 2 * j) / x / ((2 * j + 1) * (2 * j + 2));
  }
  return sum + rest * std::pow(q / x, t);
}

}  // namespace detail

/// ζ(t, q) = Σ (q + i)^−t over i ≥ 0, for t > 1 and q > 0.
[[nodiscard]] inline double hurwitz_zeta(double t, double q) {
  detail::require_summable("risk::hurwitz_zeta", "t", t, 1);
  require_positive("risk::hurwitz_zeta", "q", q);
  return std::pow(q, -t) * detail::scaled_zeta(t, q);
}

/// The effective ranks at the split k of the infinite spectrum s_i = i^−a.
[[nodiscard]] inline EffectiveRanks power_law_ranks(double a, Index k) {
  detail::require_summable("risk::power_law_ranks", "a", a, 1);
  require_at_least("risk::power_law_ranks", "k", k, 0);
  const double next = static_cast<double>(k) + 1;
  const double r = detail::scaled_zeta(a, next);
  return {.tail_sum = r * std::pow(next, -a), .r = r, .R = r * r / detail::scaled_zeta(2 * a, next)};
}

/// Σ (1 + 4π²j²)^−t over j > J: half the tail of a Sobolev spectrum on the unit circle, for t > ½.
[[nodiscard]] inline double torus_tail(double t, Index J) {
  detail::require_summable("risk::torus_tail", "t", t, 0.5);
  require_at_least("risk::torus_tail", "J", J, 0);
  const auto mu = [](double j) { return detail::square(2 * std::numbers::pi * j); };
  if (std::pow(mu(1), -t) == 0) return 0;
  // The binomial series in 1/μ alternates, so it starts where each term is at most a tenth of the last.
  double sum = 0;
  double j = static_cast<double>(J) + 1;
  while (mu(j) < 10 * t) sum += std::pow(1 + mu(j++), -t);
  double coefficient = std::pow(mu(j), -t);
  for (int l = 0; l < 20; ++l) {
    sum += coefficient * detail::scaled_zeta(2 * (t + l), j);
    coefficient *= -(t + l) / ((l + 1) * mu(j));
  }
  return sum;
}

/// Σ cos(2πjx) / (1 + 4π²j²) over all integers j: the kernel of H¹ on the unit circle, at a difference x.
[[nodiscard]] inline double cosh_kernel(double x) {
  require_finite("risk::cosh_kernel", "x", x);
  return std::cosh(x - std::floor(x) - 0.5) / (2 * std::sinh(0.5));
}

/// Continues the problem's arrays for ever with the exponents a, b and c of `law`. Each power law takes its constant
/// from the last quarter of the modes, so the target may oscillate.
template <class Scalar>
[[nodiscard]] Tail power_law_tail(const Problem<Scalar>& problem, const Rates& law) {
  constexpr std::string_view call = "risk::power_law_tail";
  detail::Modes modes = detail::modes_of(call, problem);
  modes.sort();
  const Index quarter = block_count(modes.size(), 4);
  const auto count = static_cast<double>(modes.size());
  const Eigen::ArrayXd place =
      Eigen::ArrayXd::LinSpaced(quarter, count + 1 - static_cast<double>(quarter), count) / (count + 1);
  const auto first_beyond = [&](const Eigen::ArrayXd& values, double t) {
    return (values.tail(quarter) * place.pow(t)).mean();
  };
  const auto sum_beyond = [&](const Eigen::ArrayXd& values, std::string_view name, double t) {
    detail::require_summable(call, name, t, 1);
    return first_beyond(values, t) * detail::scaled_zeta(t, count + 1);
  };
  return {.largest = first_beyond(modes.s, law.a),
          .s = sum_beyond(modes.s, "a", law.a),
          .s_squared = sum_beyond(modes.s.square(), "2a", 2 * law.a),
          .weighted_s_squared = sum_beyond(modes.w * modes.s * modes.s, "2a - b", 2 * law.a - law.b),
          .g_squared = sum_beyond(modes.g.square(), "1 + c", 1 + law.c),
          .weighted_g_squared = sum_beyond(modes.w * modes.g.square(), "1 + c - b", 1 + law.c - law.b)};
}
MERCER_PRECOMPILE(power_law_tail);

}  // namespace mercer::risk
