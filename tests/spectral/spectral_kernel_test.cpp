#include <mercer/spectral/spectral_kernel.hpp>
#include <numbers>

#include "support/test.hpp"

namespace mercer::test::spectral_kernel {

using Eigen::MatrixXd;
using Eigen::VectorXd;
constexpr double pi = std::numbers::pi;
constexpr double root2 = std::numbers::sqrt2;

std::vector<SpectralKernel<>> kernels_on(const PerAxis& lower, const PerAxis& upper, const PerAxis& modes) {
  const SobolevDecay decay{.order = 2.5, .length_scale = 0.3, .variance = 2};
  return {SpectralKernel(Torus(lower, upper), decay, {.modes = modes}),
          SpectralKernel(DirichletBox(lower, upper), decay, {.modes = modes}),
          SpectralKernel(NeumannBox(lower, upper), decay, {.modes = modes})};
}

TEST_CASE("the modes of a circle are 1, cos, sin, and sum to the cosh kernel", "[spectral]") {
  const SpectralKernel kernel(Torus(0, 1), SobolevDecay{.order = 1}, {.modes = 5000});
  const VectorXd x = column({0.3, -0.7, 12.3});  // one point, three times
  const VectorXd expected =
      column({1, root2 * std::cos(0.6 * pi), root2 * std::sin(0.6 * pi), root2 * std::cos(1.2 * pi)});
  CHECK(relative_error(kernel.features(x).leftCols(4), expected.transpose().replicate(3, 1)) < 1e-13);
  CHECK(relative_error(kernel.eigenvalues()(2), 1 / (1 + 4 * pi * pi)) < 1e-15);
  // Away from the diagonal the tail oscillates, and is about the size of its first term, 2e-9.
  CHECK(relative_error(kernel(column({0.3}), column({0}))(0, 0), std::cosh(0.2) / (2 * std::sinh(0.5))) < 1e-8);
}

TEST_CASE("a Dirichlet kernel with decay 1 / mu is the Brownian bridge", "[spectral]") {
  const SpectralKernel kernel(DirichletBox(1, 3), [](double mu) { return 1 / mu; }, {.modes = 4000});
  CHECK(relative_error(kernel(column({1.5}), column({2.2}))(0, 0), 0.5 * 0.8) < 1e-6);
  CHECK(kernel.features(column({1, 3, std::nextafter(3.0, 0), std::nextafter(1.0, 0)})).isZero(0));
}

TEST_CASE("box modes are orthonormal eigenfunctions in any dimension", "[spectral]") {
  const Index d = GENERATE(1, 2, 4);
  for (const auto& kernel : kernels_on(-1, VectorXd::LinSpaced(d, 1, 2), d == 4 ? 1 : 3)) {
    const Index M = kernel.eigenvalues().size();
    const MatrixXd X = random_uniform(300, d, 1);
    const VectorXd mu = kernel.symbol(-laplacian());
    Operator second;
    for (Index axis = 0; axis < d; ++axis) second = second - partial(axis, axis);
    CHECK(relative_error(kernel.features(second, X), kernel.features(X) * mu.asDiagonal()) < 1e-14);
    CHECK(relative_error(kernel.symbol(second), mu) < 1e-14);
    CHECK(relative_error(kernel.symbol(fractional_laplacian(0.5)), mu.cwiseSqrt()) < 1e-14);
    CHECK(relative_error(kernel.power(0.7).eigenvalues(), (2 * (1 + 0.09 * mu.array()).pow(-2.5)).pow(0.7)) < 1e-14);
    CHECK(std::is_sorted(mu.begin(), mu.end()));
    if (d == 4) continue;
    const VectorXd c = random_normal(M, 1, 2);
    CHECK(relative_error(kernel.project([&](const VectorXd& x) { return (kernel.features(x.transpose()) * c)(0); }),
                         c) < 1e-11);
  }
}

TEST_CASE("project takes functions that do not meet the boundary conditions", "[spectral]") {
  const SpectralKernel line(DirichletBox(0, 1), SobolevDecay{}, {.modes = 200});
  const VectorXd k = VectorXd::LinSpaced(200, 1, 200);
  const VectorXd expected = k.unaryExpr([](double j) { return -root2 * std::cos(pi * j) / (pi * j); });
  CHECK(relative_error(line.project([](const auto& x) { return x(0); }), expected) < 1e-11);
  const SpectralKernel cube(NeumannBox(0, {1, 1, 1, 2}), SobolevDecay{}, {.modes = 1});
  CHECK(relative_error(cube.project([](const auto& x) { return x(3); }).head(2), column({1, -4 * root2 / (pi * pi)})) <
        1e-11);
  CHECK_ERROR(InvalidInput, "finite", line.project([](const auto& x) { return std::log(x(0) - 0.5); }));
}

TEST_CASE("spectral features under operators match differences", "[spectral][F8]") {
  const MatrixXd X = random_uniform(40, 2, 1).array() + 0.1;
  const MatrixXd Y = random_uniform(7, 2, 2);
  for (const auto& kernel : kernels_on({0, -1}, {2, 1.5}, {4, 3})) {
    for (const Operator& op :
         {identity(), partial(0), partial(0, 1), partial(1, 1) + laplacian(), fractional_laplacian(0.3)}) {
      for (const Index axis : {0, 1}) {
        MatrixXd step = MatrixXd::Zero(40, 2);
        step.col(axis).setConstant(1e-5);
        const MatrixXd difference = (kernel.features(op, X + step) - kernel.features(op, X - step)) / 2e-5;
        CHECK(relative_error(kernel.features(partial(axis) * op, X), difference) < 1e-8);
      }
    }
    const Operator heat = partial(0) - coefficient([](const auto& x) { return x(1); }) * partial(1, 1);
    const MatrixXd Psi = kernel.features(partial(0), X) - X.col(1).asDiagonal() * kernel.features(partial(1, 1), X);
    const MatrixXd G = Psi * kernel.eigenvalues().asDiagonal() * kernel.features(partial(1), Y).transpose();
    CHECK(relative_error(gram(kernel, heat, X, partial(1), Y), G) < 1e-14);
    const Functionals<double> rows = place("test", "X", heat, SharedMatrix<double>::of(X));
    CHECK(relative_error(paired_gram(kernel.node(), rows, rows), Psi.cwiseAbs2() * kernel.eigenvalues()) < 1e-14);
    CHECK(kernel.features(Operator(), X).isZero(0));
  }
}

TEST_CASE("the gradient by a decay's parameters matches differences", "[spectral]") {
  const SpectralKernel kernel = kernels_on(0, {1, 1}, 30)[2];
  const MatrixXd X = random_uniform(150, 2, 1);
  const MatrixXd W = random_normal(150, 150, 2);
  const Functionals<double> rows(SharedMatrix<double>::of(X));
  std::vector<double> gradient(kernel.describe().parameter_count());
  REQUIRE(gradient.size() == 3);
  kernel.node().add_gradient(rows, rows, W, false, gradient);
  for (Index p = 0; p < 3; ++p) {
    const auto at = [&](double step) {
      Description description = kernel.describe();
      PerAxis& value = description.parts[1].fields[p].value;
      value = value[0] * std::exp(step);
      return rebuilt(kernel, description)(X, X).cwiseProduct(W).sum();
    };
    CHECK(relative_error(gradient[p], (at(1e-5) - at(-1e-5)) / 2e-5) < 1e-7);
  }
}

TEST_CASE("modes go by decreasing eigenvalue, and those with none are dropped", "[spectral]") {
  const SpectralKernel kernel(NeumannBox(0, pi), [](double mu) { return mu < 10 ? mu : 0; }, {.modes = 5});
  CHECK(relative_error(kernel.eigenvalues(), column({9, 4, 1})) < 1e-15);
  CHECK(relative_error(kernel.power(-1).symbol(fractional_laplacian(-0.5)), column({1, 0.5, 1.0 / 3})) < 1e-15);
}

TEST_CASE("a spectral kernel in float takes rounded edges and large offsets", "[spectral][F1][F3]") {
  const SpectralKernel<float> single(NeumannBox(4096, 4096.1), SobolevDecay{.length_scale = 0.02}, {.modes = 9});
  const SpectralKernel twin(NeumannBox(0, 0.1), SobolevDecay{.length_scale = 0.02}, {.modes = 9});
  CHECK(relative_error(single.features(column<float>({4096, 4096.0625, 4096.1})),
                       twin.features(column({0, 0.0625, 0.1}))) < 1e-6);
}

TEST_CASE("spectral kernels refuse bad input", "[spectral][F32][F33][F36]") {
  const DirichletBox box({0, 0}, {2, 2});
  const SpectralKernel kernel(box, SobolevDecay{}, {.modes = 3});
  CHECK_ERROR(InvalidInput, "below", Torus({0, 1}, {1, 1}));
  CHECK_ERROR(InvalidInput, "dimension", Torus({0, 0}, {1, 1, 1}));
  CHECK_ERROR(InvalidInput, "required", SpectralKernel(box, SobolevDecay{}));
  CHECK_ERROR(InvalidInput, "whole", SpectralKernel(box, SobolevDecay{}, {.modes = 2.5}));
  CHECK_ERROR(InvalidInput, "at least 1", SpectralKernel(box, SobolevDecay{}, {.modes = 0}));
  CHECK_ERROR(InvalidInput, "length", SpectralKernel(box, SobolevDecay{.length_scale = 0}, {.modes = 3}));
  CHECK_ERROR(InvalidInput, "negative", SpectralKernel(box, [](double mu) { return 5 - mu; }, {.modes = 3}));
  CHECK_ERROR(InvalidInput, "every mode", SpectralKernel(box, [](double) { return 0; }, {.modes = 3}));
  CHECK_ERROR(ResourceError, "large", SpectralKernel(Torus(0, {1, 1, 1}), SobolevDecay{}, {.modes = 1 << 22}));
  CHECK_ERROR(InvalidInput, "row 1 lies outside", kernel.features(MatrixXd{{0, 2}, {1, 2.001}}));
  CHECK_ERROR(InvalidInput, "dimension", kernel.features(column({1})));
  CHECK_ERROR(InvalidInput, "diagonal", kernel.symbol(partial(0)));
  CHECK_ERROR(InvalidInput, "finite", kernels_on(0, 1, 2)[0].symbol(fractional_laplacian(-1)));
  CHECK(kernel.features(MatrixXd(0, 2)).rows() == 0);
}

}  // namespace mercer::test::spectral_kernel
