// Spectra learnt from points, against the cosh kernel's known one and against a full diagonalisation.
#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <mercer/estimators/exact.hpp>
#include <mercer/kernels/feature_map.hpp>
#include <mercer/kernels/matern.hpp>
#include <mercer/kernels/network.hpp>
#include <mercer/kernels/squared_exponential.hpp>
#include <mercer/risk.hpp>
#include <mercer/spectral/empirical_spectrum.hpp>
#include <numbers>

#include "support/test.hpp"

namespace mercer::test::empirical {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Σ cos(2πjx) / (1 + 4π²j²), for values alone.
class CoshNode final : public KernelNode<double> {
 public:
  void tile(const Functionals<double>& a, const Functionals<double>& b, MatrixRef<double> out) const override {
    const VectorXd x = a.points();
    for (Index j = 0; j < b.size(); ++j) {
      const double y = b.points()(j, 0);
      std::transform(x.data(), x.data() + x.size(), &out(0, j),
                     [y](double value) { return risk::cosh_kernel(value - y); });
    }
  }
  void check(std::string_view /*call*/, const Functionals<double>& /*rows*/, Index /*first_row*/) const override {}
  [[nodiscard]] Description describe() const override { return {"Cosh"}; }
  [[nodiscard]] KernelPointer<double> rebuilt(const Description& /*description*/) const override {
    return shared_from_this();
  }
  void add_gradient(const Functionals<double>& /*a*/, const Functionals<double>& /*b*/,
                    const ConstMatrixRef<double>& /*W*/, bool /*smoothness*/,
                    std::span<double> /*gradient*/) const override {}
};

AnyKernel<> cosh_kernel() { return AnyKernel<>(std::make_shared<CoshNode>()); }

/// Mode i has frequency (i + 1) / 2.
double frequency(Index mode) { return std::floor(static_cast<double>(mode + 1) / 2); }

TEST_CASE("on a grid the empirical eigenvalues are the aliased true ones", "[empirical]") {
  constexpr double count = 256;
  const VectorXd grid = VectorXd::LinSpaced(256, 0, 255) / count;
  // Σ_l 1/(1 + 4π²(j + lN)²), in closed form.
  const VectorXd aliased = VectorXd::NullaryExpr(256, [&](Index i) {
    const double gap =
        std::pow(std::sinh(0.5 / count), 2) + std::pow(std::sin(std::numbers::pi * frequency(i) / count), 2);
    return std::sinh(1 / count) / (4 * count * gap);
  });
  for (const Index rank : {21, 256}) {
    const VectorXd learnt = empirical_spectrum(cosh_kernel(), grid, {.rank = rank}).eigenvalues();
    CHECK(relative_error(learnt.cwiseQuotient(aliased.head(rank)), VectorXd::Ones(rank)) < 1e-9);
  }
}

TEST_CASE("from 1024 random points the first 128 eigenvalues are within 15%", "[empirical]") {
  const VectorXd learnt = empirical_spectrum(cosh_kernel(), random_uniform(1024, 1, 1), {.rank = 128}).eigenvalues();
  const VectorXd truth =
      VectorXd::NullaryExpr(128, [](Index i) { return 1 / (1 + std::pow(2 * std::numbers::pi * frequency(i), 2)); });
  CHECK(relative_error(learnt.cwiseQuotient(truth), VectorXd::Ones(128)) < 0.15);
  CHECK(std::abs(risk::log_slope(VectorXd::LinSpaced(121, 8, 128), learnt.tail(121)) + 2) < 0.1);
}

TEST_CASE("learnt eigenfunctions are orthonormal, and give the kernel's powers", "[empirical]") {
  const ArcCosine base({.degree = 2});
  const MatrixXd X = random_normal(60, 2, 2);
  const MatrixXd Q = random_normal(5, 2, 3);
  const SpectralKernel kernel = empirical_spectrum(base, X);
  const MatrixXd Psi = kernel.features(X);
  CHECK(relative_error(Psi.transpose() * Psi / 60, MatrixXd::Identity(60, 60)) < 1e-7);  // eps λ_1 / λ_60
  CHECK(relative_error(gram(kernel, laplacian(), Q, identity(), X), gram(base, laplacian(), Q, identity(), X)) < 1e-10);
  const MatrixXd squared = base(X, X) * base(X, X) / 60;
  CHECK(relative_error(kernel.power(2)(X, X), squared) < 1e-12);

  const VectorXd y = X.col(0).array().sin();
  const MatrixXd shifted = squared + 60 * 0.01 * MatrixXd::Identity(60, 60);
  const Model<double> model = SobolevRidge(kernel, {.beta = 2, .gamma = 0.01}).fit(observe(X, y));
  CHECK(relative_error(model.predict(Q), base(Q, X) * base(X, X) / 60 * shifted.llt().solve(y)) < 1e-8);
  CHECK(relative_error(kernel.project([](const VectorXd& x) { return std::sin(x(0)); }), Psi.transpose() * y / 60) <
        1e-12);
  CHECK(kernel.symbol(2.0 * identity()) == VectorXd::Constant(60, 2));
  CHECK(kernel.describe().parameter_count() == 3);  // the decay's; the base kernel's are fixed
  CHECK_ERROR(InvalidInput, "diagonal", kernel.symbol(laplacian()));
  CHECK_ERROR(InvalidInput, "spectral", kernel.features(fractional_laplacian(1), X));
}

TEST_CASE("with fewer landmarks than points the eigenvalues are close, from below", "[empirical]") {
  const ArcCosine base;
  const MatrixXd X = random_uniform(700, 2, 4);
  const SpectralKernel kernel = empirical_spectrum(base, X, {.rank = 16, .landmarks = 64});
  const VectorXd exact = linalg::symmetric_eigen<double>(base(X, X) / 700, false).values.tail(16).reverse();
  const VectorXd ratios = kernel.eigenvalues().cwiseQuotient(exact);
  CHECK(ratios.maxCoeff() <= 1 + 1e-12);
  CHECK(ratios.minCoeff() > 0.9);
  const MatrixXd Psi = kernel.features(X);
  CHECK(relative_error(Psi.transpose() * Psi / 700, MatrixXd::Identity(16, 16)) < 1e-9);
}

TEST_CASE("eigenvalues are Rayleigh quotients of the whole kernel, not of its landmarks", "[empirical]") {
  const Index count = GENERATE(500, 3000);  // all the points, and a sample of them
  const MatrixXd X = random_uniform(count, 5, 4);
  const Matern base({.nu = 0.5});
  const SpectralKernel kernel = empirical_spectrum(base, X, {.rank = 16, .landmarks = 64});
  const MatrixXd Psi = kernel.features(X) / count;
  const VectorXd quotients = Psi.cwiseProduct(linalg::product<double>(base(X, X), Psi)).colwise().sum();
  CHECK(relative_error(kernel.eigenvalues().cwiseQuotient(quotients), VectorXd::Ones(16)) <
        (count == 500 ? 1e-9 : 0.1));
}

TEMPLATE_TEST_CASE("by default a spectrum too flat for landmarks is found from all the points", "[empirical]", float,
                   double) {
  // On a circle the Gram matrix is circulant, and its eigenvalues are the cosine transform of one row.
  constexpr Index count = 2500;
  const Eigen::ArrayXd angle = Eigen::ArrayXd::LinSpaced(count, 0, count - 1) * 2 * std::numbers::pi / count;
  MatrixXd X(count, 2);
  X << angle.cos(), angle.sin();
  const VectorXd row = Matern({.nu = 0.5, .length_scale = 0.002})(X, X.topRows(1));
  const VectorXd exact =
      VectorXd::NullaryExpr(12, [&](Index i) { return (row.array() * (frequency(i) * angle).cos()).mean(); });

  const Matrix<TestType> points = X.cast<TestType>();
  const SpectralKernel kernel =
      empirical_spectrum(Matern<TestType>({.nu = 0.5, .length_scale = 0.002}), points, {.rank = 12});
  CHECK(relative_error(kernel.eigenvalues().template cast<double>(), exact) < 0.01);
  const MatrixXd Psi = kernel.features(points).template cast<double>();
  CHECK(relative_error(Psi.transpose() * Psi / count, MatrixXd::Identity(12, 12)) < 1e3 * machine_epsilon<TestType>);
}

TEST_CASE("an empirical spectrum scales with the kernel, however large", "[empirical][F2]") {
  const MatrixXd X = random_uniform(200, 2, 1);
  const auto spectrum = [&](double variance) {
    return empirical_spectrum(Matern({.nu = 0.5, .variance = variance}), X, {.rank = 8}).eigenvalues();
  };
  CHECK(relative_error(spectrum(1e160) / 1e160, spectrum(1)) < 1e-9);
}

TEST_CASE("of heavy-tailed points it keeps only the eigenvalues that it resolves", "[empirical]") {
  MatrixXd X = random_normal(600, 2, 3);
  X.row(0) << 999, 999;
  const ArcCosine kernel({.degree = 2});
  const VectorXd learnt = empirical_spectrum(kernel, X, {.rank = 64}).eigenvalues();
  const VectorXd exact =
      linalg::symmetric_eigen<double>(kernel(X, X) / 600, false).values.tail(learnt.size()).reverse();
  CHECK(learnt.size() >= 6);  // the quadratics
  CHECK(relative_error(learnt.cwiseQuotient(exact), VectorXd::Ones(learnt.size())) < 0.02);
}

TEST_CASE("a few far points among many have their eigenvalues", "[empirical]") {
  constexpr Index count = 30000;
  VectorXd x = random_uniform(count, 1, 1);
  x.head(6) = VectorXd::LinSpaced(6, 100, 600);  // each sees only itself
  const VectorXd learnt = empirical_spectrum(SquaredExponential{}, x, {.rank = 32}).eigenvalues();
  CHECK(((learnt.array() * count - 1).abs() < 1e-6).count() == 6);
}

TEMPLATE_TEST_CASE("an empirical spectrum stops at the kernel's rank", "[empirical][F22]", float, double) {
  const Matrix<TestType> X = random_normal<TestType>(3000, 2, 5);
  const PolynomialFeatures<TestType> base({.degree = 2, .variance = 1e-20});
  const SpectralKernel kernel = empirical_spectrum(base, X);
  CHECK(kernel.eigenvalues().size() == 6);
  CHECK(relative_error(kernel(X.topRows(9), X.topRows(9)), base(X.topRows(9), X.topRows(9))) <
        1e3 * machine_epsilon<TestType>);
  CHECK_ERROR(InvalidInput, "empty", empirical_spectrum(base, X.topRows(0)));
  CHECK_ERROR(InvalidInput, "rank", empirical_spectrum(base, X, {.rank = 0}));
  CHECK_ERROR(InvalidInput, "landmarks", empirical_spectrum(base, X, {.rank = 9, .landmarks = 3}));
}

}  // namespace mercer::test::empirical
