// Spherical harmonics, the sphere's Gram matrices, and Funk-Hecke eigenvalues.
#include <Eigen/Cholesky>
#include <cmath>
#include <mercer/estimators/exact.hpp>
#include <mercer/kernels/network.hpp>
#include <mercer/spectral/funk_hecke.hpp>
#include <mercer/spectral/spectral_kernel.hpp>
#include <mercer/spectral/sphere.hpp>
#include <numbers>
#include <vector>

#include "support/test.hpp"

namespace mercer::test::sphere {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Random points, then both poles, a repeat, a near repeat and an antipode.
MatrixXd awkward_points(Index count, std::uint64_t seed) {
  MatrixXd X = random_normal(count, 3, seed);
  X.bottomRows(5) << 0, 0, 1, 0, 0, -1, X.row(0), X.row(0).array() + 1e-7, -X.row(0);
  return X.rowwise().normalized();
}

MatrixXd harmonics(int degree, const MatrixXd& X, const Indices& modes) {
  MatrixXd Psi(X.rows(), std::ssize(modes));
  Sphere().basis<double>(degree)->fill(Functionals<double>(SharedMatrix<double>(MatrixXd(X))), modes, Psi);
  return Psi;
}

/// Σ (2l + 1) weight(μ_l) P_l(x·y) by Bonnet's recurrence, in long double.
template <class Weight>
MatrixXd addition_theorem(int degree, const Weight& weight, const MatrixXd& X, const MatrixXd& Y) {
  std::vector<double> weights;
  for (int l = 0; l <= degree; ++l) weights.push_back((2 * l + 1) * weight(l * (l + 1.0)));
  return MatrixXd::NullaryExpr(X.rows(), Y.rows(), [&](Index i, Index j) {
    const auto unit = [](const auto& row) { return row.template cast<long double>().normalized(); };
    const long double t = 1 - (unit(X.row(i)) - unit(Y.row(j))).squaredNorm() / 2;
    long double sum = 0;
    long double previous = 0;
    long double value = 1;
    for (int l = 0; l <= degree; ++l) {
      sum += weights[l] * value;
      previous = std::exchange(value, ((2 * l + 1) * t * value - l * previous) / (l + 1));
    }
    return static_cast<double>(sum);
  });
}

TEST_CASE("harmonics are orthonormal under an exact quadrature", "[sphere]") {
  const SpectralKernel kernel(Sphere(), SobolevDecay{}, {.modes = 16});
  const Quadrature rule = Sphere().basis<double>(16)->quadrature(0);
  const MatrixXd Psi = rule.weights.cwiseSqrt().asDiagonal() * kernel.features(rule.nodes);
  CHECK(relative_error(linalg::product<double>(Psi.transpose(), Psi), MatrixXd::Identity(289, 289)) < 1e-13);

  // Degree 500, an order at a time: on the meridian φ = 0, where cos² mφ is twice its mean.
  const linalg::QuadratureRule heights = linalg::gauss_legendre(501);
  MatrixXd X = MatrixXd::Zero(501, 3);
  X.col(0) = ((1 - heights.nodes.array()) * (1 + heights.nodes.array())).sqrt();
  X.col(2) = heights.nodes;
  for (const Index m : {0, 1, 37, 250, 499}) {
    Indices modes;
    for (Index l = m; l <= 500; ++l) modes.push_back(l * l + l + m);
    const MatrixXd Y = (heights.weights / (m == 0 ? 2 : 4)).cwiseSqrt().asDiagonal() * harmonics(500, X, modes);
    CHECK(relative_error(linalg::product<double>(Y.transpose(), Y), MatrixXd::Identity(501 - m, 501 - m)) < 1e-12);
  }
}

TEST_CASE("harmonics match 60-digit values, at high degree and near the poles", "[sphere]") {
  const auto harmonic = [](int l, int m, double x, double y, double z) {
    return harmonics(l, Eigen::RowVector3d(x, y, z), {l * l + l + m})(0, 0);
  };
  CHECK(relative_error(harmonic(2, -1, 0.36, 0.48, 0.8), std::sqrt(15) * 0.48 * 0.8) < 1e-15);
  CHECK(relative_error(harmonic(500, 0, 0, 0, -1), std::sqrt(1001)) < 1e-14);
  CHECK(harmonic(500, 1, 0, 0, 1) == 0);
  CHECK(relative_error(harmonic(500, 0, 3e-5, 4e-5, 1), 31.633630817183283) < 2e-13);
  CHECK(relative_error(harmonic(500, -3, 3e-3, 4e-3, -1), -3.4186435181962653) < 2e-13);
  CHECK(relative_error(harmonic(500, 250, 0.36, 0.48, -0.8), -1.440802521155472) < 2e-13);
  CHECK(relative_error(harmonic(500, -500, 0.6, 0.8, 0), -6.8625801739456589) < 2e-13);
  CHECK(relative_error(harmonic(499, 1, 3e-9, 4e-9, -1), 3.3490703934050878e-5) < 2e-13);
  CHECK(relative_error(harmonic(1800, 660, 0.224, 0.3, 0.9273), -1.2286996442305202) < 1e-12);  // near underflow
}

TEST_CASE("Gram matrices on the sphere follow the addition theorem", "[sphere]") {
  const MatrixXd X = awkward_points(35, 1);
  for (const int degree : {0, 1, 7, 500}) {
    for (const double order : {0.0, 2.0}) {
      const SobolevDecay decay{.order = order, .length_scale = 0.3, .variance = 2};
      const SpectralKernel kernel(Sphere(), decay, {.modes = degree});
      CAPTURE(degree, order);
      const MatrixXd G = kernel(X, X);
      CHECK(G == G.transpose());
      CHECK(relative_error(G, addition_theorem(degree, decay, X, X)) < 1e-13);
      const auto weight = [&](double mu) { return decay(mu) * (1 + mu) * std::sqrt(mu); };
      CHECK(relative_error(gram(kernel, identity() - laplacian(), X, fractional_laplacian(0.5), X),
                           addition_theorem(degree, weight, X, X)) < 1e-13);
    }
  }
  const SobolevDecay decay{};
  const Eigen::MatrixXf narrow = X.cast<float>();
  CHECK(relative_error(SpectralKernel<float>(Sphere(), decay, {.modes = 40})(narrow, narrow),
                       addition_theorem(40, decay, X, X)) < 1e-6);
}

TEST_CASE("partial derivatives on the sphere are tangential", "[sphere]") {
  const SpectralKernel kernel(Sphere(), SobolevDecay{}, {.modes = 6});
  const MatrixXd X = awkward_points(9, 2);
  const double h = 2e-6;  // within the slack of a unit vector
  for (int i = 0; i < 3; ++i) {
    const MatrixXd step = h * VectorXd::Ones(X.rows()) * Eigen::RowVector3d::Unit(i);
    const auto difference = [&](const Operator& op) -> MatrixXd {
      return (kernel.features(op, X + step) - kernel.features(op, X - step)) / (2 * h);
    };
    CHECK(relative_error(kernel.features(partial(i), X), difference(identity())) < 1e-9);
    for (int j = 0; j < 3; ++j) {
      // A first derivative falls as 1/|x| away from the sphere.
      const MatrixXd expected = difference(partial(j)) - X.col(i).asDiagonal() * kernel.features(partial(j), X);
      CHECK(relative_error(kernel.features(partial(i, j), X), expected) < 1e-9);
    }
  }
  CHECK(kernel.features(directional(X), X).cwiseAbs().maxCoeff() < 1e-13);
  const MatrixXd curvature = kernel.features(X) * kernel.symbol(laplacian()).asDiagonal();
  CHECK(kernel.symbol(laplacian())(48) == -42);
  CHECK(relative_error(kernel.features(partial(0, 0) + partial(1, 1) + partial(2, 2), X), curvature) < 1e-14);
}

TEST_CASE("the sphere's tiles equal the sum over its modes under every operator", "[sphere]") {
  const SpectralKernel kernel(Sphere(), SobolevDecay{.order = 3, .length_scale = 0.4}, {.modes = 12});
  const MatrixXd X = awkward_points(34, 3);
  const MatrixXd Y = X.colwise().reverse();
  const MatrixXd W = random_normal(34, 34, 4);
  const std::vector<Operator> operators{identity(), directional(random_normal(34, 3, 5)), partial(0, 2) + identity(),
                                        coefficient([](const auto& x) { return 2 + x(0); }) * laplacian() + identity(),
                                        partial(1) * laplacian() + partial(1, 1)};
  for (const Operator& left : operators) {
    for (const Operator& right : operators) {
      const MatrixXd A = feature_matrix(kernel, left, X);
      const MatrixXd B = feature_matrix(kernel, right, Y);
      const MatrixXd G = linalg::product<double>(A, B.transpose());
      CHECK(relative_error(gram(kernel, left, X, right, Y), G) < 1e-13);
      const Functionals<double> a = place("test", "X", left, SharedMatrix<double>::of(X));
      const Functionals<double> b = place("test", "Y", right, SharedMatrix<double>::of(Y));
      CHECK(relative_error(paired_gram(kernel.node(), a, b), G.diagonal()) < 1e-12);
      if (&left != &right) continue;
      std::vector<double> gradient(3);
      kernel.node().add_gradient(a, b, W, false, gradient);
      for (std::size_t p = 0; p < 3; ++p) {
        const auto total = [&](double factor) {
          Description moved = kernel.describe();
          moved.parts[1].fields[p].value = factor * moved.parts[1].fields[p].value[0];
          return gram(rebuilt(kernel, moved), left, X, right, Y).cwiseProduct(W).sum();
        };
        CHECK(relative_error(gradient[p], (total(1 + 1e-5) - total(1 - 1e-5)) / 2e-5) < 1e-7);
      }
    }
  }
}

TEST_CASE("a sphere's spectrum may drop degrees, or differ within one", "[sphere]") {
  const MatrixXd X = awkward_points(8, 6);
  const auto decay = [](double mu) { return mu == 0 || mu == 12 ? 0 : mu; };
  const SpectralKernel kernel(Sphere(), decay, {.modes = 5});
  CHECK(kernel.eigenvalues().size() == 28);
  CHECK(relative_error(gram(kernel, fractional_laplacian(-1), X, identity(), X),
                       addition_theorem(
                           5, [&](double mu) { return decay(mu) > 0 ? 1 : 0; }, X, X)) < 1e-14);
  const SpectralKernel<double> uneven(Sphere().basis<double>(1), Decay::listed(column({0, 1, 2, 3})));
  CHECK(relative_error(uneven(X, X), 3 * X * Eigen::Vector3d(3, 1, 2).asDiagonal() * X.transpose()) < 1e-14);
}

TEST_CASE("a fit on the sphere equals the addition-theorem oracle", "[sphere]") {
  const MatrixXd X = random_normal(90, 3, 7).rowwise().normalized();
  const MatrixXd Q = awkward_points(12, 8);
  const VectorXd y = (3 * X.col(0)).array().sin() + X.col(2).array();
  const SobolevDecay decay{.order = 3.5, .length_scale = 0.3};
  const int degree = GENERATE(5, 500);  // fewer modes than rows, and far more
  const auto power = [&](int p) { return [&, p](double mu) { return decay(mu) * std::pow(1 + mu, p); }; };
  const MatrixXd A = addition_theorem(degree, power(2), X, X) + 0.1 * MatrixXd::Identity(90, 90);
  const MatrixXd K = addition_theorem(degree, power(1), X, Q);
  const MatrixXd cardinal = A.llt().solve(K);

  const SpectralKernel kernel(Sphere(), decay, {.modes = degree});
  const Model<double> model =
      GaussianProcess(kernel, {.noise_variance = 0.1}).fit(observe(identity() - laplacian(), X, y));
  CHECK(relative_error(model.predict(Q), cardinal.transpose() * y) < 1e-10);
  const MatrixXd covariance = addition_theorem(degree, decay, Q, Q) - K.transpose() * cardinal;
  CHECK(relative_error(model.variance(Q), covariance.diagonal()) < 1e-10);
}

TEST_CASE("a function is projected on the harmonics", "[sphere]") {
  const SpectralKernel kernel(Sphere(), SobolevDecay{}, {.modes = 2});
  VectorXd expected = VectorXd::Zero(9);  // exp(z) = Σ (2l + 1) i_l(1) P_l(z)
  const double e = std::numbers::e;
  expected(Indices{0, 2, 6}) = column({std::sinh(1), std::sqrt(3) / e, std::sqrt(5) * (e - 7 / e) / 2});
  CHECK(relative_error(kernel.project([](const VectorXd& x) { return std::exp(x(2)); }), expected) < 1e-13);
}

TEST_CASE("longitudes and latitudes become unit vectors, and other points are refused", "[sphere]") {
  const MatrixXd X = unit_vectors(column({0, 90, 20, 380, 10, 200}), column({0, 30, -45, -45, 90, 90}));
  CHECK(X.row(0) == Eigen::RowVector3d(1, 0, 0));
  CHECK(relative_error(X.row(1), Eigen::RowVector3d(0, std::sqrt(0.75), 0.5)) < 1e-15);
  CHECK(X.row(2) == X.row(3));
  CHECK(X.row(4) == X.row(5));
  CHECK_ERROR(InvalidInput, "latitude(1)", unit_vectors(column({0, 0}), column({0, 91})));
  CHECK_ERROR(InvalidInput, "size", unit_vectors(column({0, 0}), column({0})));
  const SpectralKernel kernel(Sphere(), SobolevDecay{}, {.modes = 3});
  CHECK_ERROR(InvalidInput, "unit vector", kernel(X, 1.001 * X));
  CHECK_ERROR(InvalidInput, "dimension", kernel.features(X.leftCols(2)));
  CHECK_ERROR(InvalidInput, "limit is 2", kernel.features(partial(0, 1, 2), X));
  CHECK_ERROR(InvalidInput, "diagonal", kernel.symbol(partial(0)));
  CHECK_ERROR(InvalidInput, "required", SpectralKernel(Sphere(), SobolevDecay{}));
  CHECK_ERROR(InvalidInput, "whole number", SpectralKernel(Sphere(), SobolevDecay{}, {.modes = 2.5}));
}

TEST_CASE("Funk-Hecke eigenvalues match closed forms", "[sphere]") {
  // The Poisson kernel has λ_l = rˡ in every dimension.
  for (const Index d : {2, 3, 4, 10}) {
    const double r = 0.7;
    const auto poisson = [&](double t) {
      return (1 - r * r) * std::pow(1 - 2 * r * t + r * r, -0.5 * static_cast<double>(d));
    };
    const ZonalSpectrum spectrum = funk_hecke(poisson, {.dimension = d, .degree = 150});
    CHECK(relative_error(spectrum.by_degree, Eigen::pow(r, Eigen::ArrayXd::LinSpaced(151, 0, 150))) < 1e-12);
    CHECK(spectrum.multiplicities(2) == static_cast<double>((d - 1) * (d + 2)) / 2);
  }
  // t² = 1/d + (1 − 1/d) P_2(t), in a high dimension.
  const ZonalSpectrum square = funk_hecke([](double t) { return t * t; }, {.dimension = 1000, .degree = 3});
  CHECK(relative_error(square.by_degree.cwiseProduct(square.multiplicities), column({1e-3, 0, 0.999, 0})) < 1e-11);
  // The triangle max(1 − θ, 0) has a kink at 0 and another inside a panel: λ_l = (1 − cos l) / (π l²).
  const auto triangle = [](double t) { return std::max(1 - std::acos(t), 0.0); };
  const Eigen::ArrayXd l = Eigen::ArrayXd::LinSpaced(40, 1, 40);
  CHECK(relative_error(funk_hecke(triangle, {.dimension = 2, .degree = 40}).by_degree.tail(40),
                       (1 - l.cos()) / (std::numbers::pi * l.square())) < 1e-12);
  // A peak of width 1/√κ, whose values carry the rounding of t times κ: λ_0 = 1/2κ and λ_1 = λ_0 (1 − 1/κ).
  const auto peak = [](double t) { return std::exp(1e9 * (t - 1)); };
  CHECK(relative_error(funk_hecke(peak, {.degree = 1}).by_degree, column({5e-10, 5e-10})) < 1e-7);
  CHECK_ERROR(InvalidInput, "positive definite", funk_hecke([](double t) { return -t; }));
  CHECK_ERROR(InvalidInput, "finite", funk_hecke([](double t) { return std::log(t); }));
  CHECK_ERROR(InvalidInput, "dimension", funk_hecke(triangle, {.dimension = 1}));
}

TEST_CASE("Funk-Hecke takes any kernel that rotations leave unchanged", "[sphere]") {
  const SpectralKernel kernel(Sphere(), SobolevDecay{}, {.modes = 9});
  const VectorXd eigenvalues = funk_hecke(kernel, {.degree = 11}).eigenvalues();
  CHECK(relative_error(eigenvalues.head(100), kernel.eigenvalues()) < 1e-14);
  CHECK(eigenvalues.tail(44).isZero(0));
  // A cusp |θ|^s at parallel points gives λ_l ~ l^−(d − 1 + s): s is 1 for NeuralTangent, and 3 for ArcCosine.
  const auto exponent = [](const auto& network) {
    const VectorXd lambda = funk_hecke(network, {.dimension = 4, .degree = 79}).by_degree;
    return std::log2(lambda(79) / lambda(39));
  };
  CHECK(std::abs(exponent(NeuralTangent()) + 4) < 0.02);
  CHECK(std::abs(exponent(ArcCosine()) + 6) < 0.02);
  CHECK_ERROR(InvalidInput, "dot product", funk_hecke(ArcCosine({.length_scale = {1, 1, 2}})));
}

}  // namespace mercer::test::sphere
