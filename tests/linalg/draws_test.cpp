// Each way to draw from a normal distribution gives the covariance that was asked for.
#include <mercer/linalg/draw_implicit.hpp>

#include "support/test.hpp"

namespace mercer::test::draws {

using Eigen::MatrixXd;

constexpr Index count = 4000;

/// exp(−rᵖ) at 150 points of the unit square. If `repeated`, the first two are the same.
MatrixXd covariance_of(double power, double length, bool repeated) {
  MatrixXd X = random_uniform(150, 2, 1) / length;
  if (repeated) X.row(1) = X.row(0);
  return MatrixXd::NullaryExpr(150, 150, [&](Index i, Index j) {
    return std::exp(-std::pow(std::hypot(X(i, 0) - X(j, 0), X(i, 1) - X(j, 1)), power));
  });
}

/// No entry of a sample covariance with a unit diagonal has a standard error above √(2 / count).
void check_draws(const MatrixXd& draws, const MatrixXd& A, bool repeated) {
  CHECK(relative_error(linalg::product<double>(draws, draws.transpose()) / count, A) < 5 * std::sqrt(2.0 / count));
  if (repeated) CHECK(relative_error(draws.row(1), draws.row(0)) < 1e-6);
}

TEST_CASE("errors that make a covariance indefinite do not widen its draws", "[linalg][F15]") {
  const Index size = GENERATE(20, 150);
  const MatrixXd errors = random_normal(size, size, 1);
  MatrixXd A = 10 * (errors + errors.transpose());
  A.diagonal().setOnes();
  const MatrixXd draws = linalg::draw_normal(A, count, 1);
  CHECK(relative_error(draws.rowwise().squaredNorm() / count, A.diagonal()) < 5 * std::sqrt(2.0 / count));
  CHECK(linalg::draw_normal<double>(-1e-20 * MatrixXd::Identity(size, size), 2, 1).isZero(0));
}

TEST_CASE("draws from a stored covariance have it, whether or not it is singular", "[linalg][F15]") {
  const bool repeated = GENERATE(false, true);
  const MatrixXd A = covariance_of(GENERATE(1, 2), 0.3, repeated);
  check_draws(linalg::draw_normal(A, count, 1), A, repeated);
}

TEST_CASE("draws from an implicit covariance have it, by each route", "[linalg][F15]") {
  enum class Route { low_rank, root, stored };
  const Route route = GENERATE(Route::low_rank, Route::root, Route::stored);
  const MatrixXd A = route == Route::low_rank ? covariance_of(2, 1, true) : covariance_of(1, 0.1, true);
  Index products = 0;
  Index widest = 0;
  const linalg::ImplicitCovariance<double> implicit{
      .diagonal = A.diagonal(),
      .columns =
          [&](std::span<const Index> chosen, MatrixRef<double> out) {
            widest = std::max(widest, out.cols());
            for (Index k = 0; k < out.cols(); ++k) out.col(k) = A.col(chosen[k]);
          },
      .multiply =
          [&](const MatrixXd& V) {
            ++products;
            return linalg::product<double>(A, V);
          },
      .error = 1e-3,
      .memory = route == Route::root ? matrix_bytes<double>(150, 100) : infinite};
  Random random(1);
  check_draws(linalg::draw_implicit(implicit, count, random), A, true);
  CHECK((products == 0) == (route == Route::low_rank));
  CHECK((widest == 150) == (route == Route::stored));
}

TEST_CASE("the memory for draws counts the rows of the data", "[linalg][F36]") {
  CHECK_NOTHROW(linalg::require_affordable_draws<double>(10, 1000));
  CHECK_ERROR(ResourceError, "fewer draws", linalg::require_affordable_draws<double>(10, 1000, Index{1} << 40));
}

TEST_CASE("the polynomial root meets its error", "[linalg]") {
  const double error = GENERATE(0.3, 1e-2, 1e-5);
  const Eigen::ArrayXd x = Eigen::ArrayXd::LinSpaced(2000, 0, 1).square();
  const auto diagonal = [&](const MatrixXd& V) { return MatrixXd(x * V.col(0).array()); };
  const Eigen::ArrayXd root =
      linalg::detail::apply_root<double>(diagonal, MatrixXd::Ones(2000, 1), 1, linalg::detail::root_degree(1, error));
  CHECK((root.square() - x).abs().maxCoeff() <= error);
}

}  // namespace mercer::test::draws
