#include <boost/math/special_functions/bessel.hpp>
#include <mercer/mercer.hpp>

#include "support/kernel_laws.hpp"

namespace mercer::test::closed_form {

using Eigen::MatrixXd;
using Eigen::VectorXd;

const auto matern_profile = [](auto r) {
  using std::exp;
  return (1 + std::sqrt(5) * r + 5 * r * r / 3) * exp(-std::sqrt(5) * r);
};
const auto bump = [](const auto& x) { return x(0) * (2 - x(0)) * (1 + x(2) * x(1)); };

/// The kernel between 0 and each of some points in one dimension.
VectorXd profile(const AnyKernel<double>& kernel, const VectorXd& r) { return kernel(r, column({0})); }

TEST_CASE("every closed-form kernel obeys the laws", "[kernels][F8][F9]") {
  const PerAxis lengths{0.9, 1.3, 2};
  for (const double nu : {0.5, 0.8, 1.5, 2.0, 2.5, 3.3}) {
    check_kernel_laws(std::min(2, static_cast<int>(std::ceil(nu)) - 1), [&]<class S>(S) {
      return Matern<S>({nu, lengths, 1.7});
    });
  }
  for (const int k : {0, 1, 2, 3}) {
    check_kernel_laws(std::min(2, k), [&]<class S>(S) { return Wendland<S>({k, lengths, 1.7}); });
  }
  for (const int m : {1, 2, 3, 4, 5, 6}) {
    check_kernel_laws((m - 1) / 2, [&]<class S>(S) { return Polyharmonic<S>({m, 1.7}); });
  }
  check_kernel_laws(2, []<class S>(S) { return Matern<S>({.length_scale = 0.6}).power(1.2); });
  check_kernel_laws(2, []<class S>(S) { return SquaredExponential<S>({.length_scale = 0.5}); });
  check_kernel_laws(2, [&]<class S>(S) { return RationalQuadratic<S>({0.7, lengths, 1.7}); });
  check_kernel_laws(2, [&]<class S>(S) { return Periodic<S>({lengths, 1.5, 1.7}); });
  check_kernel_laws(2, [&]<class S>(S) { return Periodic<S>({0.8, lengths, 1.7}); });
  check_kernel_laws(0, [&]<class S>(S) { return Spherical<S>({lengths, 1.7}); });
  check_kernel_laws(2, []<class S>(S) { return Polynomial<S>({3, 0.6, 1.7}); });
  check_kernel_laws(2, []<class S>(S) { return Polynomial<S>({.degree = 4, .offset = 0}); });
  check_kernel_laws(2, [&]<class S>(S) { return RadialKernel<S>(matern_profile, {lengths, 1.7}); });
}

TEST_CASE("the algebra of kernels obeys the laws", "[kernels]") {
  check_kernel_laws(2, []<class S>(S) { return Matern<S>() + 2.0 * SquaredExponential<S>() + Polynomial<S>(); });
  check_kernel_laws(1, []<class S>(S) { return Cubic<S>() + Matern<S>(); });
  check_kernel_laws(2,
                    []<class S>(S) { return Matern<S>() * Periodic<S>({.period = 2}) * Polynomial<S>({.degree = 1}); });
  check_kernel_laws(1, []<class S>(S) {
    return on_columns(Matern<S>({.length_scale = {0.5, 2}}), {2, 1}) * on_columns(Matern<S>({.nu = 1.5}), {0});
  });
  check_kernel_laws(2, []<class S>(S) { return weighted(Matern<S>({.nu = 3.5}), bump); });
}

TEST_CASE("each kernel has the values of its formula", "[kernels]") {
  const Eigen::ArrayXd r = column({0, 1e-3, 0.25, 0.8, 1, 3});
  const Eigen::ArrayXd gap = (1 - r).max(0);
  const Eigen::ArrayXd logs = r.max(1e-300).log();
  const double tolerance = 1e-14;
  CHECK(relative_error(profile(RationalQuadratic({.alpha = 0.7}), r), (1 + r * r / 1.4).pow(-0.7)) < tolerance);
  CHECK(relative_error(profile(RationalQuadratic({.alpha = 1e14}), r), (-r * r / 2).exp()) < 1e-13);
  CHECK(relative_error(profile(Periodic({0.7, 1.3, 2}), r),
                       2 * (-2 * (std::numbers::pi * r / 0.7).sin().square() / 1.69).exp()) < tolerance);
  CHECK(relative_error(profile(Wendland(), r), gap.pow(4) * (1 + 4 * r)) < tolerance);
  CHECK(relative_error(profile(Wendland({.smoothness = 2}), r), gap.pow(6) * (1 + 6 * r + 35 * r * r / 3)) < tolerance);
  CHECK(relative_error(Wendland()(MatrixXd::Constant(1, 4, 0.25), MatrixXd::Zero(1, 4))(0), 3.5 / 32) < tolerance);
  CHECK(relative_error(profile(Spherical(), r), (r < 1).select(1 - 1.5 * r + r.cube() / 2, 0)) < tolerance);
  CHECK(profile(Spherical(), r).tail(2).isZero(0));
  CHECK(relative_error(profile(Cubic(), r), r.cube()) < tolerance);
  CHECK(relative_error(profile(ThinPlate(), r), r * r * logs) < tolerance);
  CHECK(relative_error(Polynomial({3, 0.5, 2})(r, column({2})), 2 * (0.5 + 2 * r).cube()) < tolerance);
  const VectorXd a = profile(Matern(), r);
  const VectorXd b = profile(Periodic(), r);
  CHECK(relative_error(profile(Matern() * Periodic() + 3.0 * Matern(), r), a.cwiseProduct(b) + 3 * a) < tolerance);
  CHECK(relative_error(profile(weighted(Matern(), [](const auto& x) { return 2 + x(0); }), r),
                       2 * (2 + r) * a.array()) < tolerance);
}

TEST_CASE("Matern of any smoothness matches Boost's Bessel function", "[kernels]") {
  const double nu = GENERATE(0.05, 0.5, 1.0, 1.3, 2.5, 4.0, 10.5, 17.2);
  const VectorXd r = Eigen::pow(10, Eigen::ArrayXd::LinSpaced(400, -9, 1.5));
  const VectorXd values = profile(Matern({.nu = nu}), r);
  double worst = 0;
  for (Index i = 0; i < r.size(); ++i) {
    const double z = std::sqrt(2 * nu) * r(i);
    const double expected = std::pow(2, 1 - nu) / std::tgamma(nu) * std::pow(z, nu) * boost::math::cyl_bessel_k(nu, z);
    worst = std::max(worst, relative_error(values(i), expected) / (1 + z));  // the condition of exp(−z)
  }
  CAPTURE(nu);
  CHECK(worst < 1e-13);
}

TEST_CASE("kernels stay finite at every distance", "[kernels][F6]") {
  CHECK(relative_error(profile(Matern({.nu = 200}), column({0.01, 1})),
                       column({0.99994975001266824, 0.60539324079028911})) < 1e-12);
  CHECK(relative_error(profile(Matern({.nu = 1.3}), column({1e-300, 1})), column({1, 0.47020183770917463})) < 1e-12);
  CHECK_ERROR(InvalidInput, "nu", Matern({.nu = infinite}));
  for (const AnyKernel<double>& kernel :
       std::vector<AnyKernel<double>>{Matern({.nu = 1.3}), Matern(), SquaredExponential(),
                                      RationalQuadratic({.alpha = 3}), Wendland(), RadialKernel(matern_profile)}) {
    CAPTURE(kernel);
    CHECK(profile(kernel, column({1e200}))(0) == 0);
    CHECK(gram(kernel, partial(0), column({1e200}), partial(0), column({0}))(0) == 0);
  }
}

TEST_CASE("derivatives have their limits at and near r = 0", "[kernels][F7]") {
  const AnyKernel<double> kernel = GENERATE(as<AnyKernel<double>>(), Matern({2.5, 2, 3}), Matern({2.5 + 1e-12, 2, 3}),
                                            RadialKernel(matern_profile, {2, 3}));
  const VectorXd zero = column({0});
  CHECK(relative_error(gram(kernel, partial(0), column({0, 1e-9}), partial(0), zero), column({1.25, 1.25})) < 1e-9);
  CHECK(relative_error(gram(kernel, partial(0, 0), zero, identity(), zero)(0), -1.25) < 1e-9);
  CHECK(relative_error(gram(kernel, partial(0, 0), column({0, 1e-200}), partial(0, 0), zero),
                       column({4.6875, 4.6875})) < 1e-9);
}

TEST_CASE("a user's profile equals the built-in one at all distances", "[kernels]") {
  MatrixXd X = MatrixXd::Zero(60, 2);
  X.col(0) = Eigen::pow(10, Eigen::ArrayXd::LinSpaced(60, -10, 1));
  X.col(1) = X.col(0) / 3;
  const auto entries = [&](const AnyKernel<double>& kernel) {
    return gram(kernel, laplacian(), X, partial(0, 1) + partial(1, 1), MatrixXd::Zero(1, 2));
  };
  CHECK(relative_error(entries(RadialKernel(matern_profile)), entries(Matern())) < 1e-11);
  CHECK_ERROR(InvalidInput, "smooth", gram(RadialKernel(matern_profile), partial(0, 0, 0), X, laplacian(), X));
  const RadialKernel plain([](double r) { return std::exp(-r); });
  CHECK(relative_error(plain(X, X), Matern({.nu = 0.5})(X, X)) < 1e-14);
}

TEST_CASE("each axis has its own length scale", "[kernels][F10]") {
  const Eigen::RowVector2d a(1, 4);
  const Eigen::RowVector2d b(0, 0);
  const double nudge = GENERATE(0.0, 1e-12);  // off a half-integer, so through the tables
  const Matern smooth({.nu = 2.5 + nudge, .length_scale = {1, 4}});
  CHECK(relative_error(Matern({.nu = 1.5 + nudge, .length_scale = {1, 4}})(a, b)(0), 0.29782076792963152) < 1e-9);
  CHECK(relative_error(smooth(a, b)(0), 0.3172833639540438) < 1e-9);
  CHECK(relative_error(gram(smooth, partial(1), a, identity(), b)(0), -0.07341081883751131) < 1e-9);
}

TEST_CASE("a power of Matern has that power of its spectral density", "[kernels]") {
  const Matern kernel({.nu = 1.5, .length_scale = 0.7, .variance = 2});
  const MatrixXd frequencies = 10 * random_normal(9, 2, 1);
  const Eigen::ArrayXd ratio = kernel.power(1.4).node().spectral_density(frequencies).value_or(VectorXd()).array() /
                               kernel.node().spectral_density(frequencies).value_or(VectorXd()).array().pow(1.4);
  CHECK(relative_error(ratio, Eigen::ArrayXd::Constant(9, ratio(0))) < 1e-12);
  CHECK(relative_error(kernel.power(1.4)(frequencies, frequencies)(0), std::pow(2, 1.4)) < 1e-14);
  // In one dimension exp(−|x|) has the transform 2 / (1 + ω²).
  CHECK(relative_error(Matern({.nu = 0.5}).node().spectral_density(column({0, 3})).value_or(VectorXd()),
                       column({2, 0.2})) < 1e-12);
}

TEST_CASE("kernels without a meaning are refused", "[kernels][F32]") {
  const MatrixXd X = random_uniform(3, 4, 1);
  CHECK_ERROR(InvalidInput, "dimension", Spherical()(X, X));
  CHECK_ERROR(InvalidInput, "dimension", Matern({.length_scale = {1, 2}})(X, X));
  CHECK_ERROR(InvalidInput, "dimension", on_columns(Matern(), {4})(X, X));
  CHECK_ERROR(InvalidInput, "twice", on_columns(Matern(), {1, 1}));
  CHECK_ERROR(InvalidInput, "positive", -1.0 * Matern());
  CHECK_ERROR(InvalidInput, "conditionally", Cubic() * Matern());
  CHECK_ERROR(InvalidInput, "conditionally", weighted(ThinPlate(), bump));
  CHECK_ERROR(InvalidInput, "spectral", gram(Matern(), fractional_laplacian(0.5), X, identity(), X));
  CHECK_ERROR(InvalidInput, "spectrum", SquaredExponential().power(2));
  CHECK_ERROR(InvalidInput, "beta", Matern().power(0.1)(X, X));
  CHECK_ERROR(InvalidInput, "offset", Polynomial({.offset = -1}));
}

TEST_CASE("a scaled spectral kernel on some columns keeps its fast solver", "[kernels]") {
  const auto kernel = [](double variance) {
    return SpectralKernel(NeumannBox(0, 1), SobolevDecay{.order = 2, .variance = variance}, {.modes = 40});
  };
  const MatrixXd X = random_uniform(5000, 2, 1);
  const VectorXd y = (7 * X.col(1)).array().sin();
  const auto model = SobolevRidge(3.0 * on_columns(kernel(1), {1}), {.gamma = 1e-4}).fit(observe(X, y));
  const auto expected = SobolevRidge(kernel(3), {.gamma = 1e-4}).fit(observe(X.col(1), y));
  CHECK(model.report().solver == Solver::spectral);
  CHECK(relative_error(model.predict(partial(1), X), expected.predict(partial(0), X.col(1))) < 1e-7);
}

}  // namespace mercer::test::closed_form
