#include <Eigen/Dense>
#include <mercer/linalg/pcg.hpp>

#include "support/test.hpp"

namespace mercer::test::pcg {

using Eigen::MatrixXd;

linalg::LinearMap<double> times(const MatrixXd& A) {
  return [A](const MatrixXd& V) -> MatrixXd { return A.lazyProduct(V); };
}

/// The squared exponential at 0, 1 and 2.5, with noise 0.01.
MatrixXd small_gram() {
  const Eigen::VectorXd x = column({0, 1, 2.5});
  const MatrixXd differences = x.replicate(1, 3) - x.transpose().replicate(3, 1);
  return (-differences.array().square() / 2).exp().matrix() + 0.01 * MatrixXd::Identity(3, 3);
}

MatrixXd random_definite(Index size) {
  const MatrixXd F = random_normal(size, 2 * size, 1);
  return F.lazyProduct(F.transpose());
}

TEST_CASE("conjugate gradients that stop early say so", "[linalg][F23]") {
  const auto result =
      linalg::pcg<double>({times(small_gram())}, column({1, -1, 0.5}), {.tolerance = 1e-10, .max_iterations = 1});
  CHECK(relative_error(result.residual, 0.27196983351370193) < 1e-9);
  CHECK_ERROR(NumericalError, "converge", result.require_converged("fit", ""));
}

TEST_CASE("conjugate gradients give up only on a solve that would take too long", "[linalg]") {
  const MatrixXd A = Eigen::VectorXd::LinSpaced(200, 1, 100).cwiseAbs2().asDiagonal();
  const MatrixXd b = MatrixXd::Ones(200, 1);
  const auto full = linalg::pcg<double>({times(A)}, b);
  REQUIRE(full.converged);
  const auto within = [&](double share) {
    return linalg::pcg<double>({times(A)}, b, {.worthwhile_iterations = share * static_cast<double>(full.iterations)});
  };
  CHECK(within(20).X == full.X);
  CHECK_FALSE(within(0.5).converged);
  CHECK(within(0.5).iterations < full.iterations / 4);
}

TEST_CASE("conjugate gradients take zero and tiny right-hand sides", "[linalg][F24]") {
  MatrixXd B = MatrixXd::Zero(3, 2);
  B.col(1) = 1e-170 * column({1, -1, 0.5});
  const auto result = linalg::pcg<double>({times(small_gram())}, B, {.tolerance = 1e-12});
  CHECK(result.converged);
  CHECK(result.X.col(0).isZero(0));
  CHECK(relative_error(result.X.col(1),
                       1e-170 * column({2.7998225854041312, -3.1130933831939168, 1.3739186424540984})) < 1e-9);
}

TEST_CASE("conjugate gradients solve on a subspace", "[linalg]") {
  const MatrixXd A = random_definite(40);
  const MatrixXd B = random_normal(40, 3, 2);
  const auto centre = [](const MatrixXd& V) -> MatrixXd { return V.rowwise() - V.colwise().mean(); };
  const auto result = linalg::pcg<double>({times(A), centre, centre}, B, {.tolerance = 1e-12});
  CHECK(result.converged);
  CHECK(result.X.colwise().sum().norm() < 1e-12);
  CHECK(centre(B - times(A)(result.X)).norm() < 1e-12 * B.norm());
}

TEST_CASE("Lanczos quadrature gives the log determinant and the condition number", "[linalg]") {
  const Index n = 30;
  const MatrixXd A = random_definite(n);
  const Eigen::VectorXd spectrum = Eigen::SelfAdjointEigenSolver<MatrixXd>(A, Eigen::EigenvaluesOnly).eigenvalues();
  const double exact = spectrum.array().log().sum();

  // The mean over the columns of √n I is the trace itself.
  const auto all = linalg::pcg<double>({times(A)}, std::sqrt(n) * MatrixXd::Identity(n, n), {.tolerance = 1e-12});
  CHECK(relative_error(linalg::estimate_log_determinant(all.tridiagonals).value, exact) < 1e-10);
  CHECK(relative_error(linalg::condition_estimate(all.tridiagonals[0]), spectrum(n - 1) / spectrum(0)) < 1e-6);

  const auto probed = linalg::pcg<double>({times(A), times(A.diagonal().cwiseInverse().asDiagonal())},
                                          A.diagonal().cwiseSqrt().asDiagonal() * random_signs(n, 64, 3));
  const Estimate estimate = linalg::estimate_log_determinant(probed.tridiagonals);
  CHECK(estimate.standard_error < 1);
  CHECK(std::abs(estimate.value + A.diagonal().array().log().sum() - exact) < 4 * estimate.standard_error);
}

}  // namespace mercer::test::pcg
