// The posterior by its textbook formulas: a slow twin for every solver.
#pragma once

#include <Eigen/LU>
#include <Eigen/QR>
#include <cmath>
#include <numbers>

namespace mercer::test {

/// Universal kriging from the bordered matrix [A H; Hᵀ 0], where A = G + N. H may have no columns.
class Oracle {
 public:
  Oracle(const Eigen::MatrixXd& A, const Eigen::MatrixXd& H, const Eigen::VectorXd& y) : n_(A.rows()) {
    const Eigen::Index p = H.cols();
    Eigen::MatrixXd bordered = Eigen::MatrixXd::Zero(n_ + p, n_ + p);
    bordered.topLeftCorner(n_, n_) = A;
    bordered.topRightCorner(n_, p) = H;
    bordered.bottomLeftCorner(p, n_) = H.transpose();
    inverse_ = bordered.inverse();
    solution_ = inverse_.leftCols(n_) * y;
    const Eigen::MatrixXd Q = H.householderQr().householderQ();
    const Eigen::MatrixXd restricted = Q.rightCols(n_ - p).transpose() * A * Q.rightCols(n_ - p);
    const double log_determinant = restricted.lu().matrixLU().diagonal().array().abs().log().sum();
    likelihood_ =
        -(weights().dot(y) + log_determinant + static_cast<double>(n_ - p) * std::log(2 * std::numbers::pi)) / 2;
  }

  [[nodiscard]] Eigen::VectorXd weights() const { return solution_.head(n_); }
  [[nodiscard]] Eigen::VectorXd trend_coefficients() const { return solution_.tail(solution_.size() - n_); }
  [[nodiscard]] double likelihood() const { return likelihood_; }

  /// A row of `seen` holds a query's covariances with the rows, then its trend terms.
  [[nodiscard]] Eigen::VectorXd mean(const Eigen::MatrixXd& seen) const { return seen * solution_; }

  [[nodiscard]] Eigen::MatrixXd covariance(const Eigen::MatrixXd& prior, const Eigen::MatrixXd& seen_a,
                                           const Eigen::MatrixXd& seen_b) const {
    return prior - seen_a * inverse_ * seen_b.transpose();
  }

 private:
  Eigen::Index n_;
  Eigen::MatrixXd inverse_;
  Eigen::VectorXd solution_;
  double likelihood_ = 0;
};

}  // namespace mercer::test
