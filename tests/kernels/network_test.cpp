// The kernels of wide networks, against integrals over the weights and against finite networks.
#include <cmath>
#include <mercer/kernels/network.hpp>
#include <mercer/kernels/random_features.hpp>
#include <mercer/linalg/quadrature.hpp>
#include <numbers>
#include <vector>

#include "support/kernel_laws.hpp"
#include "support/test.hpp"

namespace mercer::test::network {

using Eigen::MatrixXd;
using Eigen::VectorXd;

Operator derivative(int order) { return order == 0 ? identity() : Operator({.derivative = {std::vector(order, 0)}}); }

/// 2 E[∂ᵃ σ(w x + b) ∂ᵇ σ(w y + b)] for σ = ReLU^n in one dimension: a moment of the radius of (w, b),
/// and an integral over the arc where both units are on.
double expectation(int n, int a, double x, int b, double y) {
  if (a > n || b > n) return 0;
  const linalg::QuadratureRule rule = linalg::gauss_legendre(30);
  const double from = -std::atan(std::min(x, y));
  const double to = std::numbers::pi - std::atan(std::max(x, y));
  const Eigen::ArrayXd angle = from + (to - from) * (rule.nodes.array() + 1) / 2;
  const Eigen::ArrayXd w = angle.cos();
  const Eigen::ArrayXd terms = w.pow(a + b) * (w * x + angle.sin()).pow(n - a) * (w * y + angle.sin()).pow(n - b);
  const double factorials = std::pow(std::tgamma(n + 1), 3) / (std::tgamma(n - a + 1) * std::tgamma(n - b + 1));
  return std::ldexp(factorials, n) * (to - from) / (2 * std::numbers::pi) * (rule.weights.array() * terms).sum();
}

TEST_CASE("ArcCosine and its derivatives are the integrals over the weights, also at parallel points",
          "[network][F7]") {
  const VectorXd x = column({0.7, 0.7, 0.7 + 1e-15, 0.7 + 1e-12, 0.7 - 1e-8, 0.7001, 0, -1.5, 2});
  for (int n = 0; n <= 4; ++n) {
    for (int a = 0; a <= n; ++a) {
      for (int b = 0; b <= n; ++b) {
        CAPTURE(n, a, b);
        const MatrixXd expected = MatrixXd::NullaryExpr(
            9, 9, [&](Index i, Index j) { return 3 * std::ldexp(expectation(n, a, x(i) / 2, b, x(j) / 2), -a - b); });
        const ArcCosine kernel({.degree = n, .length_scale = 2, .variance = 3});
        CHECK(relative_error(gram(kernel, derivative(a), x, derivative(b), x), expected) < 1e-12);
      }
    }
  }
  const VectorXd far = column({1e9, -1e9, -3});  // all but antiparallel
  CHECK(relative_error(gram(ArcCosine({.degree = 2}), derivative(2), far, derivative(2), far),
                       MatrixXd::NullaryExpr(
                           3, 3, [&](Index i, Index j) { return expectation(2, 2, far(i), 2, far(j)); })) < 1e-13);
}

TEST_CASE("network kernels obey the laws", "[network]") {
  check_kernel_laws(0, []<class S>(S) { return ArcCosine<S>({.degree = 0}); });
  check_kernel_laws(1, []<class S>(S) { return ArcCosine<S>({.length_scale = {0.5, 1, 2}}); });
  check_kernel_laws(2, []<class S>(S) { return ArcCosine<S>({.degree = 2, .length_scale = 0.7, .variance = 2}); });
  check_kernel_laws(0, []<class S>(S) { return NeuralTangent<S>(); });
  check_kernel_laws(2, []<class S>(S) { return NeuralTangent<S>({.degree = 4, .length_scale = {0.5, 1, 2}}); });
}

TEST_CASE("ArcCosine is right at every angle", "[network]") {
  const VectorXd x = Eigen::ArrayXd::LinSpaced(301, -1.57, 1.57).tan();
  for (int n = 0; n <= 4; ++n) {
    const VectorXd sizes = ((1 + x.array().square()) * (1 + x(0) * x(0))).pow(n / 2.0);
    const VectorXd expected = x.unaryExpr([&](double y) { return expectation(n, 0, x(0), 0, y); });
    CHECK(relative_error(ArcCosine({.degree = n})(x, x.head(1)).cwiseQuotient(sizes), expected.cwiseQuotient(sizes)) <
          1e-14);
  }
}

TEST_CASE("NeuralTangent adds the gradient by the inner weights", "[network]") {
  const VectorXd x = column({0.3, 0.3, 0.3 + 1e-10, -2, 1});
  CHECK(NeuralTangent({.degree = 0})(x, x) == ArcCosine({.degree = 0})(x, x));
  for (int n = 1; n <= 4; ++n) {
    // k_n + n² (1 + x y) k_(n−1), differentiated by the product rule.
    for (int a = 0; a < n; ++a) {
      const int b = n - 1;
      const auto lower = [&](int i, double u, int j, double v) {
        return i < 0 || j < 0 ? 0 : expectation(n - 1, i, u, j, v);
      };
      const MatrixXd expected = MatrixXd::NullaryExpr(5, 5, [&](Index i, Index j) {
        const double u = x(i);
        const double v = x(j);
        return expectation(n, a, u, b, v) + n * n *
                                                ((1 + u * v) * lower(a, u, b, v) + a * v * lower(a - 1, u, b, v) +
                                                 b * u * lower(a, u, b - 1, v) + a * b * lower(a - 1, u, b - 1, v));
      });
      CHECK(relative_error(gram(NeuralTangent({.degree = n}), derivative(a), x, derivative(b), x), expected) < 1e-12);
    }
  }
}

TEST_CASE("a network's Laplacian is the sum of its second derivatives", "[network]") {
  MatrixXd X = random_normal(6, 2, 1);
  X.row(1) = X.row(0);
  X.row(2) = X.row(0).array() + 1e-9;
  const Operator written_out = partial(0, 0) + partial(1, 1);
  for (const AnyKernel<>& kernel : std::vector<AnyKernel<>>{ArcCosine({.degree = 2, .length_scale = 0.5}),
                                                            NeuralTangent({.degree = 3, .length_scale = {1, 3}})}) {
    CHECK(relative_error(gram(kernel, laplacian(), X, laplacian(), X), gram(kernel, written_out, X, written_out, X)) <
          1e-13);
  }
  const ArcCosine smooth({.degree = 4});
  CHECK(relative_error(gram(smooth, laplacian() * laplacian(), X, partial(1) * laplacian(), X),
                       gram(smooth, written_out * written_out, X, partial(1) * written_out, X)) < 1e-12);
}

TEST_CASE("finite networks converge to ArcCosine", "[network]") {
  const MatrixXd X = random_uniform(6, 2, 2);
  for (int degree = 0; degree <= 4; ++degree) {
    const Operator op = degree < 2 ? derivative(degree) : laplacian() + identity();
    const MatrixXd limit = gram(ArcCosine({.degree = degree, .length_scale = {2, 3}}), op, X, op, X);
    const auto error = [&](Index count) {
      double squares = 0;
      for (std::uint64_t seed = 0; seed < 4; ++seed) {
        const RandomReluFeatures finite({.degree = degree, .count = count, .length_scale = {2, 3}, .seed = seed});
        squares += std::pow(relative_error(gram(finite, op, X, op, X), limit), 2) / 4;
      }
      return std::sqrt(squares);
    };
    // One unit's product has a relative deviation of at most √(2 (4k − 1)!!) / (2k − 1)!!, which is below 2^k · 1.5.
    CAPTURE(degree);
    CHECK(error(200000) < 2 * std::ldexp(1.5, degree) / std::sqrt(200000));
    CHECK(error(200000) < error(200) / 5);
  }
}

TEST_CASE("a finite network's tangent kernel converges to NeuralTangent", "[network]") {
  const MatrixXd X = random_uniform(5, 2, 3);
  const MatrixXd inputs = (1 + (X * X.transpose()).array()).matrix();
  for (int degree = 1; degree <= 4; ++degree) {
    const auto layer = [&](int power) { return RandomReluFeatures({.degree = power, .count = 200000})(X, X); };
    const MatrixXd finite = layer(degree) + degree * degree * inputs.cwiseProduct(layer(degree - 1));
    CHECK(relative_error(finite, NeuralTangent({.degree = degree})(X, X)) <
          3 * std::ldexp(1.5, degree) / std::sqrt(200000));
  }
}

TEST_CASE("network kernels refuse what they cannot give", "[network][F9]") {
  const MatrixXd X = random_normal(3, 2, 4);
  CHECK_ERROR(InvalidInput, "smooth", gram(ArcCosine({.degree = 1}), laplacian(), X, laplacian(), X));
  CHECK_ERROR(InvalidInput, "smooth", gram(ArcCosine({.degree = 0}), partial(0), X, identity(), X));
  CHECK_ERROR(InvalidInput, "smooth", gram(NeuralTangent({.degree = 2}), laplacian(), X, laplacian(), X));
  CHECK_ERROR(InvalidInput, "spectral", gram(ArcCosine(), fractional_laplacian(0.5), X, identity(), X));
  CHECK_ERROR(InvalidInput, "degree", NeuralTangent({.degree = 5}));
  CHECK_ERROR(InvalidInput, "too large", ArcCosine({.degree = 4})(X, 1e60 * X));
}

}  // namespace mercer::test::network
