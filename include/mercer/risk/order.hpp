// The orders of magnitude of the bias and the variance, from the spectrum alone. They are not bounds.
#pragma once

#include <mercer/core/checks.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/risk/problem.hpp>

namespace mercer::risk {

/// For independent points the variance is at most C ρ² times its order, and the bias C ρ³ / δ times its own, with
/// probability about 1 − δ. C is unknown: these show how the risk scales, not how large it is.
struct RiskOrder {
  double bias = 0;
  double variance = 0;
  Index k = 0;  ///< The split used: the smallest with s_{k+1} ≤ γ + T_k / n, and at most min(n, M − 1).

  [[nodiscard]] double total() const { return bias + variance; }
};

/// The orders for n points. Costs O(M), and a sort if the modes are not in order of decreasing s.
template <class Scalar>
[[nodiscard]] RiskOrder order(const Problem<Scalar>& problem, Index n) {
  require_at_least("risk::order", "n", n, 1);
  detail::Modes modes = detail::modes_of("risk::order", problem);
  modes.sort();
  const auto& [s, w, g, gamma, noise_variance] = modes;
  const Eigen::ArrayXd ridge = gamma + detail::tail_sums(s) / static_cast<double>(n);
  const Index last = modes.last_split(n);
  Index k = 0;
  while (k < last && s(k) > ridge(k)) ++k;

  const Index tail = modes.size() - k;
  const double shrunk = (g.head(k) * (ridge(k) / s.head(k))).square().sum();
  const double prices = w.head(k).sum() + (w.tail(tail) * (s.tail(tail) / s(k)).square()).sum();
  return {.bias = w.head(k + 1).maxCoeff() * (g.tail(tail).square().sum() + shrunk) +
                  (w.tail(tail) * g.tail(tail).square()).sum(),
          .variance = noise_variance * prices / static_cast<double>(n),
          .k = k};
}
MERCER_PRECOMPILE(order);

}  // namespace mercer::risk
