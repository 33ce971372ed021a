#include <Eigen/Cholesky>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>

#include "support/test.hpp"

namespace mercer::test::cholesky {

using linalg::Triangle;

/// Positive definite, with a condition number of about 5.
Eigen::MatrixXd well_conditioned(Index n) {
  const Eigen::MatrixXd B = random_normal(n, n, 1);
  return linalg::product<double>(B, B.transpose()) / n + Eigen::MatrixXd::Identity(n, n);
}

Eigen::MatrixXd squared_exponential(const Eigen::VectorXd& x) {
  const Eigen::MatrixXd repeated = x.replicate(1, x.size());
  return (-(repeated - repeated.transpose()).array().square() / 2).exp();
}

TEMPLATE_TEST_CASE("the blocked factor and its solves match Eigen's", "[linalg]", float, double) {
  using M = Matrix<TestType>;
  const Threads threads(GENERATE(1, 2));
  const Index n = GENERATE(1, 24, 25, 97, 385, 801);
  const double tolerance = 100 * machine_epsilon<TestType>;  // a condition of 5, and √n roundings
  const Eigen::MatrixXd A = well_conditioned(n);
  const Eigen::MatrixXd expected = A.llt().matrixL();
  const M unread = M::Constant(n, n, std::numeric_limits<TestType>::quiet_NaN());

  M L = A.cast<TestType>();
  L.template triangularView<Eigen::StrictlyUpper>() = unread;
  REQUIRE(linalg::factor_cholesky<TestType>(L));
  CHECK(relative_error(M(L.template triangularView<Eigen::Lower>()), expected) < tolerance);

  const Eigen::MatrixXd X = random_normal(n, GENERATE(1, 71), 2);
  for (const Triangle form : {Triangle::lower, Triangle::transposed}) {
    const Eigen::MatrixXd T = form == Triangle::lower ? expected : expected.transpose();
    M columns = linalg::product<double>(T, X).cast<TestType>();
    M rows = linalg::product<double>(X.transpose(), T).cast<TestType>();
    linalg::solve_columns<TestType>(L, form, columns);
    linalg::solve_rows<TestType>(L, form, rows);
    CHECK(relative_error(columns, X) < tolerance);
    CHECK(relative_error(rows, X.transpose()) < tolerance);
  }

  const Eigen::MatrixXd inverse = linalg::inverse_of_product<TestType>(L).template cast<double>();
  CHECK(relative_error(linalg::product<double>(inverse, A), Eigen::MatrixXd::Identity(n, n)) < tolerance);
  CHECK(relative_error(linalg::inverse_diagonal<TestType>(L), inverse.diagonal()) < tolerance);
}

TEST_CASE("a singular or NaN matrix does not factor", "[linalg][F13]") {
  Eigen::MatrixXd singular = Eigen::MatrixXd::Constant(2, 2, 2);
  Eigen::MatrixXd undefined = column({1, std::nan("")}).asDiagonal();
  CHECK_FALSE(linalg::factor_cholesky<double>(singular, 4 * machine_epsilon<double>));
  CHECK_FALSE(linalg::factor_cholesky<double>(undefined));
}

TEST_CASE("pivoting stops at the rank", "[linalg][F22]") {
  const auto pivoting = GENERATE(linalg::Pivoting::greedy, linalg::Pivoting::random);
  const auto factor = linalg::pivoted_cholesky_of<double>(1e-20 * squared_exponential(column({0, 0, 1, 1})),
                                                          {.rank = 4, .pivoting = pivoting});
  CHECK(relative_error(factor.pivot_values, column({1e-20, 6.3212055882855768e-21})) < 1e-9);
}

TEST_CASE("greedy pivots are those of the one-at-a-time algorithm", "[linalg]") {
  const Eigen::MatrixXd A = well_conditioned(150);
  const auto factor = linalg::pivoted_cholesky_of<double>(A, {.rank = 120});
  Eigen::MatrixXd left = A;
  for (const Index chosen : factor.pivots) {
    Index largest = 0;
    left.diagonal().maxCoeff(&largest);
    REQUIRE(chosen == largest);
    const Eigen::VectorXd next = left.col(chosen) / std::sqrt(left(chosen, chosen));
    left -= next * next.transpose();
  }
  CHECK(factor.rank() == 120);
  CHECK(relative_error(factor.remaining, left.diagonal()) < 1e-13);
}

TEST_CASE("a pivoted factor meets its tolerance", "[linalg]") {
  const auto pivoting = GENERATE(linalg::Pivoting::greedy, linalg::Pivoting::random);
  const double tolerance = GENERATE(1e-3, 1e-10);
  const Eigen::MatrixXd A = squared_exponential(40 * random_uniform(500, 1, 3));
  const auto factor = linalg::pivoted_cholesky_of<double>(A, {.tolerance = tolerance, .pivoting = pivoting});
  CHECK(relative_error(linalg::product<double>(factor.L, factor.L.transpose()), A) < 1.01 * tolerance);
  CHECK(factor.rank() < 150);  // a band limit of √(2 log 1e10) on a length of 40 needs about 90
  CHECK(factor.triangle().isLowerTriangular(0));
}

}  // namespace mercer::test::cholesky
