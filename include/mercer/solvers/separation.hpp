// Whether a trend can raise a likelihood without end. It has a flat prior, so there is then no posterior.
#pragma once

#include <mercer/core/gather.hpp>
#include <mercer/linalg/box_qp.hpp>
#include <span>

namespace mercer {

/// True if some H b ≠ 0 has, in each row, the sign of `sides` or is 0. Such b form a cone. The projection onto it of
/// g = Hᵀ sides is 0 only if the cone is, since gᵀb > 0 on the rest of it.
[[nodiscard]] inline bool trend_separates(Eigen::MatrixXd H, const Eigen::ArrayXd& sides) {
  const Eigen::ArrayXd norms = H.rowwise().norm();
  H.array().colwise() *= (sides == 0).select(1, sides) / (norms > 0).select(norms, 1);
  const auto times = [&](const Eigen::VectorXd& b) -> Eigen::VectorXd { return linalg::product<double>(H, b); };
  const Eigen::VectorXd g = linalg::product<double>(H.transpose(), Eigen::VectorXd(sides.abs()));

  const auto block = [&](std::span<const Index> rows) -> Eigen::MatrixXd {
    const Eigen::MatrixXd chosen = gather_rows<double>(H, rows);
    return linalg::product<double>(chosen, chosen.transpose());
  };
  const auto product = [&](std::span<const Index> rows, const Eigen::VectorXd& c) {
    return times(linalg::product<double>(gather_rows<double>(H, rows).transpose(), c));
  };
  linalg::BoxSolver<double> solver({block, product, 1e-14 * g.norm(), 1e-8 * g.norm(), 1000}, H.rows());
  const Eigen::ArrayXd lower = -times(g);
  try {
    solver.solve(lower, (sides == 0).select(lower, infinite));
  } catch (const Error&) {
    return false;  // classes that overlap by next to nothing
  }
  const Eigen::ArrayXd margins = times(g + linalg::product<double>(H.transpose(), solver.weights()));
  return (sides == 0).select(margins.abs(), -margins).maxCoeff() < 1e-10 * margins.maxCoeff();
}

}  // namespace mercer
