// How the risk falls with n when the spectrum, the operator and the target follow power laws. Logarithms are ignored.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mercer/core/checks.hpp>
#include <ostream>
#include <string_view>

namespace mercer::risk {

/// λ_i ~ i^−lambda, |p_i| ~ i^−p and f_i² ~ i^(−1 − lambda r).
struct PowerLaw {
  double lambda = 2;
  double p = 0;  ///< Negative for a differential operator.
  double r = 1;  ///< The target lies just short of the space with beta = r.
  double beta = 1;
  double error_beta = 0;
};

/// An elliptic equation, with each smoothness given as the order m of a Sobolev space H^m.
struct Pde {
  Index dimension = 1;
  double order = 2;              ///< Of the operator. 0 is regression.
  double kernel_smoothness = 4;  ///< A Matérn kernel has ν + dimension / 2.
  double target_smoothness = 4;  ///< The solution lies just short of this space.
  double error_smoothness = 0;   ///< The norm of the error. 0 is L².
  double beta = 1;
};

/// What the variance of the interpolant does as n grows, on well-separated points.
enum class Overfitting : std::uint8_t {
  benign,        ///< It tends to 0.
  tempered,      ///< It stays of the order of the noise.
  catastrophic,  ///< It grows without limit.
};

[[nodiscard]] constexpr std::string_view to_string(Overfitting kind) {
  if (kind == Overfitting::benign) return "benign";
  return kind == Overfitting::tempered ? "tempered" : "catastrophic";
}

inline std::ostream& operator<<(std::ostream& out, Overfitting kind) { return out << to_string(kind); }

/// Exponents, whose constants are unknown. Those not named "proved" are the true orders as simulation finds them.
struct Rates {
  double a = 0;                  ///< s_i ~ i^−a.
  double b = 0;                  ///< w_i ~ i^b.
  double c = 0;                  ///< g_i² ~ i^(−1 − c).
  double bias_decay = 0;         ///< With k modes learnt, the bias is of order k^−bias_decay.
  double bias_decay_proved = 0;  ///< The same for its upper bound.
  bool saturated = false;        ///< Whether the penalty is too weak a norm to use all of the target's smoothness.
  double beta_threshold = 0;     ///< The least beta that is not saturated.
  double t_opt = 0;              ///< The best gamma is of order n^−t_opt.
  double ridge_risk = 0;         ///< There the risk is of order n^ridge_risk.
  double interp_variance = 0;    ///< The interpolant's variance is of order n^this, on well-separated points.
  double interp_variance_iid_proved = 0;  ///< Its upper bound on independent points.
  double interp_bias = 0;                 ///< The interpolant's bias is of order n^this, on well-separated points.
  Overfitting overfitting = Overfitting::tempered;
};

/// Exponents of n, at gamma = n^−t.
struct RidgeRates {
  double bias = 0;
  double bias_proved = 0;
  double variance = 0;  ///< Proved.
  double risk = 0;      ///< The greater of `bias` and `variance`.
};

/// The exponents of a PDE, from Weyl's law: the i-th eigenvalue of −Δ grows like i^(2 / dimension).
[[nodiscard]] inline PowerLaw power_law(const Pde& pde) {
  constexpr std::string_view call = "risk::power_law";
  require_at_least(call, "dimension", pde.dimension, 1);
  require_finite(call, "order", pde.order);
  require_positive(call, "kernel_smoothness", pde.kernel_smoothness);
  require_finite(call, "target_smoothness", pde.target_smoothness);
  require_finite(call, "error_smoothness", pde.error_smoothness);
  const auto d = static_cast<double>(pde.dimension);
  return {.lambda = 2 * pde.kernel_smoothness / d,
          .p = -pde.order / d,
          .r = pde.target_smoothness / pde.kernel_smoothness,
          .beta = pde.beta,
          .error_beta = pde.error_smoothness / pde.kernel_smoothness};
}

/// The `kernel_smoothness` of random ReLU^degree features.
[[nodiscard]] inline double relu_smoothness(Index degree, Index dimension) {
  require_at_least("risk::relu_smoothness", "degree", degree, 0);
  require_at_least("risk::relu_smoothness", "dimension", dimension, 1);
  return static_cast<double>(degree) + static_cast<double>(dimension + 1) / 2;
}

/// Throws InvalidInput unless a > 1, b ≤ a, c > 0 and c > b.
[[nodiscard]] inline Rates rates(const PowerLaw& law) {
  constexpr std::string_view call = "risk::rates";
  require_positive(call, "lambda", law.lambda);
  require_finite(call, "p", law.p);
  require_finite(call, "r", law.r);
  require_finite(call, "beta", law.beta);
  require_finite(call, "error_beta", law.error_beta);
  const double a = 2 * law.p + law.lambda * law.beta;
  const double c = 2 * law.p + law.lambda * law.r;
  constexpr double tie = 1e-12;  // exponents that differ by rounding are equal
  double b = 2 * law.p + law.lambda * law.error_beta;
  if (std::abs(b) <= tie) b = 0;

  const auto require = [&](bool holds, std::string_view condition, std::string_view failure, std::string_view remedy) {
    if (holds) return;
    throw InvalidInput(call, ": the rates need ", condition, ", but ", failure, ", with a = 2p + lambda beta = ", a,
                       ", b = 2p + lambda error_beta = ", b, " and c = 2p + lambda r = ", c, ". ", remedy);
  };
  require(a > 1 + tie, "a > 1", "a <= 1",
          "The kernel is too rough for the operator: raise beta or its smoothness. A PDE needs "
          "kernel_smoothness * beta > order + dimension / 2.");
  require(b <= a + tie, "b <= a", "b > a", "The norm of the error is stronger than the penalty's: weaken it.");
  require(c > tie, "c > 0", "c <= 0", "The target is too rough for the operator: give a smoother one.");
  require(c > b + tie, "c > b", "c <= b", "The target is too rough for the norm of the error: weaken that norm.");

  const double decay = std::min(c - b, 2 * a);
  const double balance = decay + std::max(1 + b, 0.0);
  const double variance = std::max(b, -1.0);
  const Overfitting harmful = b == 0 ? Overfitting::tempered : Overfitting::catastrophic;
  return {.a = a,
          .b = b,
          .c = c,
          .bias_decay = decay,
          .bias_decay_proved = std::min(c, 2 * a) - std::max(b, 0.0),
          .saturated = 2 * a < c - b - tie,
          .beta_threshold = (law.r - law.error_beta) / 2 - 2 * law.p / law.lambda,
          .t_opt = a / balance,
          .ridge_risk = -decay / balance,
          .interp_variance = variance,
          .interp_variance_iid_proved = variance + 2 * (a - 1),
          .interp_bias = std::max(variance - c, std::max(b, 0.0) - 2 * a),
          .overfitting = b < 0 ? Overfitting::benign : harmful};
}

/// The rates of ridge regression with gamma = n^−t, which learns about n^(t / a) modes. Needs 0 < t < a.
[[nodiscard]] inline RidgeRates ridge_rates(const PowerLaw& law, double t) {
  const Rates all = rates(law);
  if (!(t > 0 && t < all.a)) {
    throw InvalidInput("risk::ridge_rates: t is ", t, ", but the rates need 0 < t < a, and a is ", all.a,
                       ". From t = a on, the rates of interpolation apply.");
  }
  const double learnt = t / all.a;
  const double variance = learnt * std::max(1 + all.b, 0.0) - 1;
  return {.bias = -learnt * all.bias_decay,
          .bias_proved = -learnt * all.bias_decay_proved,
          .variance = variance,
          .risk = std::max(-learnt * all.bias_decay, variance)};
}

}  // namespace mercer::risk
