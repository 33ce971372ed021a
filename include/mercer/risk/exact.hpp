// The exact bias and variance of ridge regression or interpolation at given points.
#pragma once

#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/risk/problem.hpp>
#include <mercer/risk/ridge_map.hpp>

namespace mercer::risk {

/// The mean over the noise of the squared error is bias + variance.
struct ExactRisk {
  double bias = 0;      ///< The squared error of the fit to noiseless data.
  double variance = 0;  ///< What the noise adds.

  [[nodiscard]] double total() const { return bias + variance; }
};

namespace detail {

[[nodiscard]] inline ExactRisk finite_risk(std::string_view call, const ExactRisk& risk) {
  if (!std::isfinite(risk.total())) throw NumericalError(call, ": the risk overflows. Rescale the problem.");
  return risk;
}

template <class Scalar>
[[nodiscard]] ExactRisk exact_risk(const Modes& modes, const ConstMatrixRef<Scalar>& Psi) {
  const Index n = Psi.rows();
  const Vector<Scalar> root_s = modes.s.sqrt();
  RidgeMap<Scalar> map("risk::exact", "Psi", Psi, root_s, modes.gamma);

  // The error of the fit, refined from its own residual, so that it keeps its digits when it is far smaller than g.
  const auto priced = [&](const Vector<Scalar>& values) { return (modes.w * values.array().square()).sum(); };
  Vector<Scalar> error = -modes.g;
  Vector<Scalar> slack = Vector<Scalar>::Zero(n);
  for (int step = 0; step < 4; ++step) {
    Vector<Scalar> residual = -map.root_shift() * slack;
    linalg::add_product<Scalar>(residual, -1, Psi, error);
    const Vector<Scalar> change = map.correction(residual);
    const Vector<Scalar> shift = root_s.cwiseProduct(change.head(modes.size()));
    error += shift;
    slack += change.tail(n);
    if (priced(shift) <= 1e-12 * priced(error)) break;
  }

  // V / σ² = ‖D Q₁ X‖² with D² = W S, as the inner product of (D Q₁)ᵀ (D Q₁) and X Xᵀ. The columns of Q₁ are graded
  // as the rows of X are, so its terms do not cancel.
  const Matrix<Scalar> Xt = map.mixing();
  const Vector<Scalar> D = modes.w.sqrt() * root_s.array();
  auto DQ = map.basis();
  parallel_for(DQ.cols(), 4 * static_cast<double>(DQ.size()), [&](Index j) { DQ.col(j).array() *= D.array(); });
  Matrix<Scalar> left = Matrix<Scalar>::Zero(Xt.rows(), Xt.rows());
  Matrix<Scalar> right = left;
  linalg::add_lower_product<Scalar>(left, 1, DQ.transpose(), DQ);
  linalg::add_lower_product<Scalar>(right, 1, Xt.transpose(), Xt);
  const double squares = 2 * left.cwiseProduct(right).sum() - left.diagonal().dot(right.diagonal());
  return finite_risk("risk::exact", {priced(error), modes.noise_variance * squares});
}
MERCER_PRECOMPILE_DOUBLE(exact_risk);

}  // namespace detail

/// Exact for the modes given, at the points whose features Ψ_ji = ψ_i(x_j) are the rows of `Psi`. With
/// Z = S Ψᵀ (Ψ S Ψᵀ + nγI)⁻¹, the bias is Σ w_i (ZΨg − g)_i² and the variance σ² Σ w_i Z_ij². Costs O(n²M + n³).
/// Throws if interpolation is singular.
template <class Scalar>
[[nodiscard]] ExactRisk exact(const Problem<Scalar>& problem, const ConstMatrixRef<Scalar>& Psi) {
  return detail::exact_risk<double>(detail::modes_for("risk::exact", problem, Psi), Psi.template cast<double>());
}

}  // namespace mercer::risk
