// Whether a trend can raise a likelihood without end. It has a flat prior, so there is then no posterior.
#pragma once

#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/box_qp.hpp>
#include <span>

namespace mercer {

/// True if some H b ≠ 0 has, in each row, the sign of `sides` or is 0. Such b form a cone. The projection onto it of
/// g = Hᵀ sides is 0 only if the cone is, since gᵀb > 0 on the rest of it.
template <class Real>
[[nodiscard]] bool trend_separates(Matrix<Real> H, const Eigen::ArrayX<Real>& sides) {
  const Eigen::ArrayX<Real> norms = H.rowwise().norm();
  H.array().colwise() *= (sides == 0).select(1, sides) / (norms > 0).select(norms, 1);
  const auto times = [&](const Vector<Real>& b) -> Vector<Real> { return linalg::product<Real>(H, b); };
  const Vector<Real> g = linalg::product<Real>(H.transpose(), Vector<Real>(sides.abs()));

  const auto block = [&](std::span<const Index> rows) -> Matrix<Real> {
    const Matrix<Real> chosen = gather_rows<Real>(H, rows);
    return linalg::product<Real>(chosen, chosen.transpose());
  };
  const auto product = [&](std::span<const Index> rows, const Vector<Real>& c) {
    return times(linalg::product<Real>(gather_rows<Real>(H, rows).transpose(), c));
  };
  linalg::BoxSolver<Real> solver({block, product, 1e-14 * g.norm(), 1e-8 * g.norm(), 1000}, H.rows());
  const Eigen::ArrayX<Real> lower = -times(g);
  try {
    solver.solve(lower, (sides == 0).select(lower, infinite));
  } catch (const Error&) {
    return false;  // classes that overlap by next to nothing
  }
  const Eigen::ArrayX<Real> margins = times(g + linalg::product<Real>(H.transpose(), solver.weights()));
  return (sides == 0).select(margins.abs(), -margins).maxCoeff() < 1e-10 * margins.maxCoeff();
}
MERCER_PRECOMPILE_DOUBLE(trend_separates);

}  // namespace mercer
