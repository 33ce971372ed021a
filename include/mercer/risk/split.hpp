// Diagnostics that say why a risk is what it is: effective ranks, concentration, and bounds on eigenvalues.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/risk/problem.hpp>
#include <mercer/risk/splitter.hpp>

namespace mercer::risk {

/// The head H is the k modes of largest s, and the tail T is the rest.
struct EffectiveRanks {
  double tail_sum = 0;  ///< T_k = Σ_T s_i.
  double r = 0;         ///< T_k / s_{k+1}.
  double R = 0;         ///< T_k² / Σ_T s_i².
};

struct Split {
  Index k = 0;
  double tail_sum = 0;  ///< As in EffectiveRanks, like r and R.
  double r = 0;
  double R = 0;
  double alpha = 0;  ///< The least weighted mean of the tail's ψ_i² at one of the points.
  double beta = 0;   ///< The greatest, or the head's plain mean if that is greater.
  double m_min = 0;  ///< The extreme eigenvalues of Ψ_T S_T Ψ_Tᵀ + nγI.
  double m_max = 0;
  double h_min = 0;  ///< The extreme eigenvalues of Ψ_Hᵀ Ψ_H.
  double h_max = 0;
  double rho = 0;         ///< (n s_{k+1} + m_max) / m_min. When it is small, the tail acts like more ridge.
  double bias_bound = 0;  ///< Guaranteed. Infinite, like rho, if m_min is zero to rounding.
  double variance_bound = 0;
  Eigen::VectorXd eigenvalue_lower = {};  ///< Guaranteed, for the min(k, n) largest eigenvalues of K = Ψ S Ψᵀ.
  Eigen::VectorXd eigenvalue_upper = {};
};

struct TailRangeOptions {
  double delta = 0.05;  ///< The probability that the range may fail.
  double alpha = 1;     ///< As in Split, but over the whole domain. Both are 1 for whole pairs of Fourier modes.
  double beta = 1;
};

struct Range {
  double lower = 0;
  double upper = 0;
};

namespace detail {

inline void require_split(std::string_view call, const Modes& modes, Index k) {
  if (k < 0 || k >= modes.rank()) {
    throw InvalidInput(call, ": k is ", k, ", but it must be from 0 to ", modes.rank() - 1,
                       ", so that the tail has a mode with a positive eigenvalue.");
  }
}

[[nodiscard]] inline EffectiveRanks ranks_of(const Modes& sorted, Index k) {
  const Eigen::ArrayXd relative = sorted.s.tail(sorted.size() - k) / sorted.s(k);
  const double r = relative.sum();
  return {.tail_sum = r * sorted.s(k), .r = r, .R = r * r / relative.square().sum()};
}

/// α_k and β_k at the points.
template <class Scalar>
[[nodiscard]] Range feature_regularity(const Splitter<Scalar>& splitter, const ConstMatrixRef<Scalar>& Psi, Index k) {
  const Modes& modes = splitter.modes();
  const auto mean_squares = [&](Index first, const Eigen::ArrayXd& weights) {
    Vector<Scalar> sums = Vector<Scalar>::Zero(Psi.rows());
    for (Index i = 0; i < weights.size(); ++i) sums += weights(i) * Psi.col(splitter.order()[first + i]).cwiseAbs2();
    return Vector<Scalar>(sums / weights.sum());
  };
  const Eigen::ArrayXd s = modes.s.tail(modes.size() - k) / modes.s(k);
  const Vector<Scalar> plain = mean_squares(k, s);
  const Vector<Scalar> priced = mean_squares(k, modes.w.tail(s.size()) * s.square());
  const double head = k > 0 ? mean_squares(0, Eigen::ArrayXd::Ones(k)).maxCoeff() : 0;
  return {std::min(plain.minCoeff(), priced.minCoeff()), std::max({plain.maxCoeff(), priced.maxCoeff(), head})};
}

template <class Scalar>
[[nodiscard]] Split split_at(const Modes& modes, const ConstMatrixRef<Scalar>& Psi, Index k) {
  require_split("risk::split", modes, k);
  const Splitter<Scalar> splitter("risk::split", modes, Psi, k);
  const Eigen::ArrayXd& s = splitter.modes().s;
  const EffectiveRanks ranks = ranks_of(splitter.modes(), k);
  const Range regularity = feature_regularity<Scalar>(splitter, Psi, k);
  const Extremes e = splitter.extremes(k);
  const auto [bias, variance] = splitter.bounds(k, e);
  const double m_min = e.tail_min + splitter.shift();
  const double m_max = e.tail_max + splitter.shift();
  const auto head = s.head(std::min(k, Psi.rows()));
  return {.k = k,
          .tail_sum = ranks.tail_sum,
          .r = ranks.r,
          .R = ranks.R,
          .alpha = regularity.lower,
          .beta = regularity.upper,
          .m_min = m_min,
          .m_max = m_max,
          .h_min = e.h_min,
          .h_max = e.h_max,
          .rho = splitter.singular(e) ? infinite : (static_cast<double>(Psi.rows()) * s(k) + m_max) / m_min,
          .bias_bound = bias,
          .variance_bound = variance,
          .eigenvalue_lower = head * e.h_min + e.tail_min,
          .eigenvalue_upper = head * e.h_max + e.tail_max};
}
MERCER_PRECOMPILE_DOUBLE(split_at);

template <class Scalar>
[[nodiscard]] Vector<Scalar> gram_spectrum(const Modes& modes, const ConstMatrixRef<Scalar>& Psi) {
  const Splitter<Scalar> splitter("risk::gram_eigenvalues", modes, Psi, 0);
  return splitter.tail_eigenvalues(0).reverse() / static_cast<Scalar>(Psi.rows());
}
MERCER_PRECOMPILE_DOUBLE(gram_spectrum);

}  // namespace detail

/// The diagnostics at the split k, for the points whose features are the rows of `Psi`. Costs O(n²M + n³).
template <class Scalar>
[[nodiscard]] Split split(const Problem<Scalar>& problem, const ConstMatrixRef<Scalar>& Psi, Index k) {
  return detail::split_at<double>(detail::modes_for("risk::split", problem, Psi), Psi.template cast<double>(), k);
}

/// The eigenvalues of K / n, decreasing, each to within rounding of the largest.
template <class Scalar>
[[nodiscard]] Eigen::VectorXd gram_eigenvalues(const Problem<Scalar>& problem, const ConstMatrixRef<Scalar>& Psi) {
  return detail::gram_spectrum<double>(detail::modes_for("risk::gram_eigenvalues", problem, Psi),
                                       Psi.template cast<double>());
}

/// The part of `split` that needs no points.
template <class Scalar>
[[nodiscard]] EffectiveRanks effective_ranks(const Problem<Scalar>& problem, Index k) {
  detail::Modes modes = detail::modes_of("risk::effective_ranks", problem);
  detail::require_split("risk::effective_ranks", modes, k);
  modes.sort();
  return detail::ranks_of(modes, k);
}

/// Holds every eigenvalue of Ψ_T S_T Ψ_Tᵀ with probability 1 − δ, for n independent points: T_k [α − η, β + η], with
/// η = n / √(δ R_k). It is narrow only when R_k ≫ n².
[[nodiscard]] inline Range tail_eigenvalue_range(const EffectiveRanks& ranks, Index n,
                                                 const TailRangeOptions& options = {}) {
  constexpr std::string_view call = "risk::tail_eigenvalue_range";
  require_at_least(call, "n", n, 1);
  require_positive(call, "ranks.tail_sum", ranks.tail_sum);
  require_positive(call, "ranks.R", ranks.R);
  if (!(options.delta > 0 && options.delta < 1)) {
    throw InvalidInput(call, ": delta is ", options.delta, ", but a probability of failure must lie between 0 and 1.");
  }
  if (!(options.alpha >= 0 && options.alpha <= options.beta && options.beta < infinite)) {
    throw InvalidInput(call, ": alpha is ", options.alpha, " and beta is ", options.beta,
                       ", but they must be finite, with 0 <= alpha <= beta.");
  }
  const double eta = static_cast<double>(n) / std::sqrt(options.delta * ranks.R);
  return {ranks.tail_sum * std::max(options.alpha - eta, 0.0), ranks.tail_sum * (options.beta + eta)};
}

}  // namespace mercer::risk
