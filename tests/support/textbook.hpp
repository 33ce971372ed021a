// A Gaussian posterior straight from its n × n definition, in extended precision: the slow twin of the fast solvers.
#pragma once

#include <cmath>
#include <mercer/core/types.hpp>
#include <numbers>

namespace mercer::test {

using Extended = Matrix<long double>;

/// A⁻¹ B by Gaussian elimination with row pivoting. Adds log|det A| to `log_determinant`.
inline Extended eliminate(Extended A, Extended B, double& log_determinant) {
  const Index n = A.rows();
  for (Index k = 0; k < n; ++k) {
    Index pivot = 0;
    log_determinant += static_cast<double>(std::log(A.col(k).tail(n - k).cwiseAbs().maxCoeff(&pivot)));
    A.row(k).swap(A.row(k + pivot));
    B.row(k).swap(B.row(k + pivot));
    Vector<long double> shares = A.col(k) / A(k, k);
    shares(k) = 0;
    for (Index j = 0; j < B.cols(); ++j) B.col(j) -= shares * static_cast<long double>(B(k, j));
    for (Index j = k + 1; j < n; ++j) A.col(j) -= shares * static_cast<long double>(A(k, j));
  }
  return A.diagonal().cwiseInverse().asDiagonal() * B;
}

struct Textbook {
  Eigen::VectorXd mean;
  Eigen::MatrixXd covariance;
  double log_likelihood = 0;
  Eigen::VectorXd left_out_mean;
  Eigen::VectorXd left_out_variance;
  Eigen::VectorXd weights;
  Eigen::VectorXd trend_coefficients;
};

/// C is the covariance of the data y with their noise, `cross` that of the queries with them, and `prior` the queries'
/// own. H and H_Q hold the terms of a trend.
inline Textbook textbook(const Extended& C, const Extended& cross, const Extended& prior, const Eigen::VectorXd& y,
                         const Eigen::MatrixXd& H = {}, const Eigen::MatrixXd& H_Q = {}) {
  const Index n = y.size();
  const Index p = H.cols();
  Extended A = Extended::Zero(n + p, n + p);
  Extended B(n + p, cross.rows());
  A.topLeftCorner(n, n) = C;
  B.topRows(n) = cross.transpose();
  double log_volume = 0;
  if (p > 0) {
    A.topRightCorner(n, p) = H.cast<long double>();
    A.bottomLeftCorner(p, n) = H.transpose().cast<long double>();
    B.bottomRows(p) = H_Q.transpose().cast<long double>();
    eliminate(H.transpose().lazyProduct(H).cast<long double>(), Extended(p, 0), log_volume);
  }
  double log_determinant = 0;
  const Extended inverse = eliminate(A, Extended::Identity(n + p, n + p), log_determinant);
  const Vector<long double> c = inverse.leftCols(n).lazyProduct(y.cast<long double>());
  const Extended cardinal = inverse.lazyProduct(B);
  const Eigen::VectorXd variance = inverse.diagonal().head(n).cwiseInverse().cast<double>();
  const auto quadratic = static_cast<double>(c.head(n).dot(y.cast<long double>()));
  return {B.transpose().lazyProduct(c).cast<double>(),
          (prior - B.transpose().lazyProduct(cardinal)).cast<double>(),
          -(quadratic + log_determinant - log_volume + static_cast<double>(n - p) * std::log(2 * std::numbers::pi)) / 2,
          y - c.head(n).cast<double>().cwiseProduct(variance),
          variance,
          c.head(n).cast<double>(),
          c.tail(p).cast<double>()};
}

}  // namespace mercer::test
