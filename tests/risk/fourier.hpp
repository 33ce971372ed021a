// Problems on the unit circle for the tests of the risk module.
#pragma once

#include <cmath>
#include <mercer/risk.hpp>
#include <numbers>

#include "support/test.hpp"

namespace mercer::test {

/// 1, √2 cos 2πx, √2 sin 2πx, √2 cos 4πx, ... at each point.
inline Eigen::MatrixXd fourier_features(const Eigen::VectorXd& x, Index modes) {
  return Eigen::MatrixXd::NullaryExpr(x.size(), modes, [&](Index j, Index i) {
    const Index frequency = (i + 1) / 2;
    const double angle = 2 * std::numbers::pi * std::remainder(static_cast<double>(frequency) * x(j), 1);
    return i == 0 ? 1 : std::numbers::sqrt2 * (i % 2 == 1 ? std::cos(angle) : std::sin(angle));
  });
}

/// i^exponent for i = 1, ..., count.
inline Eigen::VectorXd powers(Index count, double exponent) {
  return Eigen::ArrayXd::LinSpaced(count, 1, static_cast<double>(count)).pow(exponent);
}

/// The centres of n cells, each moved by up to a quarter of a cell.
inline Eigen::VectorXd jittered(Index n, std::uint64_t seed) {
  return (powers(n, 1).array() - 0.75 + random_uniform(n, 1, seed).array() / 2) / n;
}

}  // namespace mercer::test
