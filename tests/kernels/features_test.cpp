// A user's features and the ready-made ones, and the fits that follow from the shape of the problem.
#include <Eigen/QR>
#include <array>
#include <cmath>
#include <mercer/estimators/exact.hpp>
#include <mercer/kernels/feature_map.hpp>
#include <mercer/kernels/random_features.hpp>
#include <vector>

#include "support/kernel_laws.hpp"
#include "support/test.hpp"

namespace mercer::test::features {

using Eigen::MatrixXd;
using Eigen::VectorXd;

const auto plane = [](const auto& x) { return std::array{0 * x(0) + 1, x(0), x(1)}; };

TEST_CASE("a feature map is the product of its features, under operators too", "[features]") {
  const FeatureMap kernel([](const auto& x) {
    using std::exp, std::sin;
    return std::vector{sin(x(0)) * x(1), exp(2 * x(1))};
  });
  const MatrixXd X = random_normal(300, 2, 1);
  MatrixXd values(300, 2);
  values << X.col(0).array().sin() * X.col(1).array(), (2 * X.col(1)).array().exp();
  const MatrixXd curvatures = values * Eigen::Vector2d(-1, 4).asDiagonal();
  CHECK(relative_error(feature_matrix(kernel, laplacian(), X), curvatures) < 1e-15);
  CHECK(relative_error(gram(kernel, laplacian(), X, identity(), X), curvatures * values.transpose()) < 1e-15);

  const FeatureMap linear([](const VectorXd& x) { return x; });  // as many features as axes
  CHECK(relative_error(linear(X, X), X * X.transpose()) < 1e-15);
  CHECK(feature_matrix(linear, X.leftCols(1)) == X.leftCols(1));
  CHECK_ERROR(InvalidInput, "generic lambda", feature_matrix(linear, partial(0), X));
  CHECK_ERROR(InvalidInput, "size",
              FeatureMap([](const VectorXd& x) { return VectorXd::Ones(x(0) > 0 ? 1 : 2); })(X, X));
  CHECK_ERROR(InvalidInput, "finite", FeatureMap([](const VectorXd& x) { return std::log(x(0)); })(X, X));
  CHECK_ERROR(InvalidInput, "empty", FeatureMap([](const VectorXd&) { return VectorXd(); })(X, X));
}

TEST_CASE("ready-made features obey the laws", "[features]") {
  check_kernel_laws(2,
                    []<class S>(S) { return PolynomialFeatures<S>({.degree = 3, .length_scale = 2, .centre = 0.5}); });
  check_kernel_laws(2, []<class S>(S) {
    return RandomFourierFeatures<S>({.count = 300, .length_scale = {0.5, 1, 2}});
  });
  check_kernel_laws(2, []<class S>(S) {
    return RandomReluFeatures<S>({.degree = 4, .count = 50, .centre = {0, 1, 0}});
  });
}

TEST_CASE("the shape of a problem gives least squares, interpolation or minimum norm", "[features]") {
  const PolynomialFeatures kernel({.degree = 3});  // ten features
  const auto monomials = [](const MatrixXd& X) {
    MatrixXd F(X.rows(), 10);
    for (int degree = 0, m = 0; degree <= 3; ++degree) {
      for (int k = 0; k <= degree; ++k) F.col(m++) = X.col(0).array().pow(degree - k) * X.col(1).array().pow(k);
    }
    return F;
  };
  const Index n = GENERATE(4, 10, 11, 500);
  CAPTURE(n);
  const MatrixXd X = random_normal(n, 2, 2);
  const MatrixXd Q = random_normal(7, 2, 3);
  const VectorXd y = random_normal(n, 1, 4);
  CHECK(relative_error(feature_matrix(kernel, X), monomials(X)) < 1e-15);
  const VectorXd expected = monomials(Q) * monomials(X).completeOrthogonalDecomposition().solve(y);
  CHECK(relative_error(SobolevRidge(kernel, {.gamma = 0}).fit(observe(X, y)).predict(Q), expected) < 1e-9);
  if (n <= 10) {
    CHECK(relative_error(MinNormInterpolator(kernel).fit(observe(X, y)).predict(Q), expected) < 1e-9);
  } else {
    CHECK_ERROR(Error, "singular", MinNormInterpolator(kernel).fit(observe(X, y)));
  }
}

TEST_CASE("points that make a square system singular are refused", "[features]") {
  MatrixXd X(3, 2);
  X << 0, 0.1, 0.1, 0.4, 0.7, 2.2;  // on a line
  CHECK_ERROR(Error, "singular", MinNormInterpolator(FeatureMap(plane)).fit(observe(X, column({0, 1, 0}))));
}

TEST_CASE("random Fourier features converge to their kernel", "[features]") {
  const MatrixXd X = random_uniform(8, 2, 5);
  const Eigen::ArrayXXd r = Eigen::ArrayXXd::NullaryExpr(
      8, 8, [&](Index i, Index j) { return std::hypot((X(i, 0) - X(j, 0)) / 0.5, X(i, 1) - X(j, 1)); });
  const auto gram_for = [&](double nu) {
    return RandomFourierFeatures({.count = 100000, .nu = nu, .length_scale = {0.5, 1}, .variance = 2})(X, X);
  };
  const double deviations = 4 / std::sqrt(100000);  // each of 50,000 cosines has a variance below ½
  CHECK(relative_error(gram_for(infinite), 2 * (-r.square() / 2).exp()) < deviations);
  CHECK(relative_error(gram_for(0.5), 2 * (-r).exp()) < deviations);
  CHECK(relative_error(gram_for(1.5), 2 * (1 + std::sqrt(3) * r) * (-std::sqrt(3) * r).exp()) < deviations);
  // A cosine and a sine share each frequency, so the kernel is exactly stationary.
  const RandomFourierFeatures few({.count = 6});
  CHECK(relative_error(few(X, X).diagonal(), VectorXd::Ones(8)) < 1e-15);
  CHECK(relative_error(few((X.array() + 3).matrix(), (X.array() + 3).matrix()), few(X, X)) < 1e-14);
}

TEST_CASE("random features follow their seed and their centre", "[features][F1][F35]") {
  const VectorXd x = column({0, 1, 2.5});
  const VectorXd shifted = x.array() + 1.7e12;
  CHECK(RandomFourierFeatures({.centre = 1.7e12})(shifted, shifted) == RandomFourierFeatures()(x, x));
  const auto with_seed = [&](std::uint64_t seed) { return RandomReluFeatures({.count = 5, .seed = seed})(x, x); };
  CHECK(with_seed(7) == with_seed(7));
  CHECK(with_seed(7) != with_seed(8));
  CHECK(with_seed(std::uint64_t{1} << 60) != with_seed((std::uint64_t{1} << 60) + 1));
  CHECK_ERROR(InvalidInput, "count", RandomFourierFeatures({.count = 0}));
  CHECK_ERROR(InvalidInput, "nu", RandomFourierFeatures({.nu = -1}));
  CHECK_ERROR(InvalidInput, "length", RandomReluFeatures({.length_scale = 0}));
  CHECK_ERROR(InvalidInput, "centre", RandomReluFeatures({.centre = {0, 1}})(x, x));
  CHECK_ERROR(InvalidInput, "too large", RandomReluFeatures({.degree = 4})(1e90 * x, x));
  CHECK_ERROR(InvalidInput, "too large", PolynomialFeatures({.degree = 4})(1e90 * x, x));
}

TEST_CASE("ReLU features are differentiated past their degree only on request", "[features][F9]") {
  const MatrixXd X = random_normal(5, 2, 6);
  CHECK_ERROR(InvalidInput, "smooth", feature_matrix(RandomReluFeatures({.degree = 1}), laplacian(), X));
  const RandomReluFeatures pointwise({.degree = 1, .pointwise = true});
  CHECK(feature_matrix(pointwise, laplacian() + partial(0), X) == feature_matrix(pointwise, partial(0), X));
}

}  // namespace mercer::test::features
