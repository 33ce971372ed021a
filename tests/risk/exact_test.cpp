#include <Eigen/LU>
#include <mercer/linalg/thin_qr.hpp>

#include "risk/fourier.hpp"

namespace mercer::test::risk_exact {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The definition, with an explicit inverse in extended precision.
risk::ExactRisk by_definition(const risk::Problem<double>& problem, const MatrixXd& features) {
  using Wide = long double;
  const Matrix<Wide> Psi = features.cast<Wide>();
  const auto lambda = problem.eigenvalues.array();
  const Vector<Wide> s = (problem.symbol.array().square() * lambda.pow(problem.beta)).cast<Wide>();
  const Vector<Wide> w = (problem.symbol.array().square() * lambda.pow(problem.error_beta)).inverse().cast<Wide>();
  const Vector<Wide> g = problem.symbol.cwiseProduct(problem.target).cast<Wide>();
  const Matrix<Wide> SPsi = s.asDiagonal() * Psi.transpose();
  Matrix<Wide> K = Psi.lazyProduct(SPsi);
  K.diagonal().array() += Psi.rows() * problem.gamma;
  const Matrix<Wide> Z = SPsi.lazyProduct(K.inverse());
  const Vector<Wide> y = Psi.lazyProduct(g);
  return {static_cast<double>(w.dot((Z.lazyProduct(y) - g).cwiseAbs2())),
          static_cast<double>(problem.noise_variance * w.dot(Z.rowwise().squaredNorm()))};
}

void check_close(const risk::ExactRisk& actual, const risk::ExactRisk& expected, double tolerance = 1e-9) {
  CHECK(relative_error(actual.bias, expected.bias) <= tolerance);
  CHECK(relative_error(actual.variance, expected.variance) <= tolerance);
}

risk::Problem<double> smooth_problem(Index modes, double gamma) {
  return {.eigenvalues = powers(modes, -5),
          .symbol = -powers(modes, 1),
          .target = powers(modes, -2.5),
          .beta = 0.9,
          .error_beta = 0.25,
          .gamma = gamma,
          .noise_variance = 0.3};
}

TEST_CASE("the thin QR reproduces each row of a graded matrix to its own rounding", "[linalg]") {
  const Threads threads(GENERATE(1, 2));
  const Index n = GENERATE(1, 25, 131);
  const double digits = GENERATE(0, 4, 40);
  const VectorXd sizes = Eigen::pow(10.0, Eigen::ArrayXd::LinSpaced(3 * n, 0, -3 * digits));
  const MatrixXd A = sizes.asDiagonal() * random_normal(3 * n, n, 1);
  auto qr = linalg::thin_qr<double>(A);
  REQUIRE(!qr.dependent);
  const MatrixXd L = qr.L.triangularView<Eigen::Lower>();
  const MatrixXd difference = linalg::product<double>(qr.Q, L.transpose()) - A(Eigen::indexing::all, qr.order);
  CHECK((sizes.cwiseInverse().asDiagonal() * difference).cwiseAbs().maxCoeff() <= 1e-12);  // n roundings, with growth
  if (qr.C.size() > 0) linalg::solve_rows<double>(qr.C, linalg::Triangle::transposed, qr.Q);
  CHECK(relative_error(linalg::product<double>(qr.Q.transpose(), qr.Q), MatrixXd::Identity(n, n)) <= 1e-10);
}

TEST_CASE("the exact risk matches its definition", "[risk]") {
  const Index n = GENERATE(1, 7, 65);
  const double gamma = GENERATE(0.0, 1e-8, 1e-2);
  const auto problem = smooth_problem(3 * n + 2, gamma);
  const MatrixXd Psi = fourier_features(jittered(n, 1), 3 * n + 2);
  const risk::ExactRisk expected = by_definition(problem, Psi);
  check_close(risk::exact(problem, Psi), expected);

  const Indices shuffle = Random(2).subset(Psi.cols(), Psi.cols());
  auto shuffled = problem;
  for (VectorXd* values : {&shuffled.eigenvalues, &shuffled.symbol, &shuffled.target})
    *values = VectorXd((*values)(shuffle));
  const MatrixXd shuffled_Psi = Psi(Eigen::indexing::all, shuffle);
  check_close(risk::exact(shuffled, shuffled_Psi), expected);
  CHECK(relative_error(risk::bounds(shuffled, shuffled_Psi).bias, risk::bounds(problem, Psi).bias) <= 1e-12);
  CHECK(relative_error(risk::order(shuffled, n).bias, risk::order(problem, n).bias) <= 1e-12);
}

TEST_CASE("the exact risk keeps its digits however ill-conditioned the Gram matrix is", "[risk]") {
  // On a regular grid of odd size n, frequencies alias in classes modulo n, and each class is a problem of its own.
  constexpr Index n = 41;
  constexpr Index modes = 5 * n;
  const int shape = GENERATE(0, 1, 2);
  const double gamma = GENERATE(0.0, 1e-25);
  const auto spectrum = [&](Index frequency) {
    const auto j = static_cast<double>(std::abs(frequency));
    const std::array shapes{std::pow(1 + j, -16), std::exp(-4 * j), (j < 4 ? 1 : 1e-45) / (1 + j * j)};
    return shapes[shape];
  };
  risk::Problem<double> problem{
      .eigenvalues = VectorXd::NullaryExpr(modes, [&](Index i) { return spectrum((i + 1) / 2); }),
      .target = VectorXd::Unit(modes, 0),
      .gamma = gamma};
  // Errors in the lowest modes count most, and those are what a careless factorisation loses.
  problem.error_beta = GENERATE(0.0, -1.0);
  risk::ExactRisk expected;
  for (Index j = -n / 2; j <= n / 2; ++j) {
    double aliased = gamma;
    double noise = 0;
    for (const Index l : {-2, -1, 1, 2}) {
      aliased += spectrum(j + l * n);
      noise += std::pow(spectrum(j + l * n), 2 - problem.error_beta);
    }
    const double squared = std::pow(spectrum(j) + aliased, 2);
    expected.variance += (noise + std::pow(spectrum(j), 2 - problem.error_beta)) / squared / n;
    if (j == 0) expected.bias = (aliased * aliased + noise) / squared;
  }
  CAPTURE(shape, gamma, problem.error_beta);
  const risk::ExactRisk actual = risk::exact(problem, fourier_features(powers(n, 1) / n, modes));
  CHECK(relative_error(actual.variance, expected.variance) <= 1e-9);
  // The bias is below 1e-49, for a target of norm 1.
  CHECK(std::abs(actual.bias - expected.bias) <= 1e-6 * expected.bias + 1e-60);
}

TEST_CASE("repeated points and few modes are fine for ridge", "[risk]") {
  VectorXd x = jittered(12, 3);
  x(7) = x(9) = x(2);
  const Index modes = GENERATE(5, 40);
  const MatrixXd Psi = fourier_features(x, modes);
  const auto problem = smooth_problem(modes, 1e-4);
  check_close(risk::exact(problem, Psi), by_definition(problem, Psi));
  // The fit has a limit as gamma falls, which 1e-11 is within 1e-11 / s_min of.
  CHECK(relative_error(risk::exact(smooth_problem(modes, 1e-30), Psi).variance,
                       by_definition(smooth_problem(modes, 1e-11), Psi).variance) <= 1e-6);
}

TEST_CASE("a mode that the kernel lacks counts as bias", "[risk]") {
  // One point, where the missing mode is 2 and its coefficient 3: the fit is the constant 6.
  const risk::Problem<float> problem{.eigenvalues = column<float>({1, 0}), .target = column<float>({0, 3})};
  const Eigen::MatrixXf Psi = column<float>({1, 2}).transpose();
  check_close(risk::exact(problem, Psi), {36 + 9, 1}, 1e-15);
  CHECK(risk::bounds(problem, Psi).bias >= 45);
}

TEST_CASE("features and kernels give the risk of the eigenbasis by quadrature", "[risk]") {
  constexpr Index modes = 31;
  auto problem = smooth_problem(modes, GENERATE(0.0, 1e-3));
  problem.beta = 1;
  problem.error_beta = 0;
  const MatrixXd Psi = fourier_features(jittered(9, 4), modes);
  const MatrixXd nodes = fourier_features(powers(64, 1) / 64, modes);  // the rule is exact for these frequencies
  const VectorXd root = problem.eigenvalues.cwiseSqrt();
  const risk::FeatureProblem<double> features{.observed_features = Psi * root.cwiseProduct(problem.symbol).asDiagonal(),
                                              .node_features = nodes * root.asDiagonal(),
                                              .data = Psi.lazyProduct(problem.symbol.cwiseProduct(problem.target)),
                                              .truth = nodes.lazyProduct(problem.target),
                                              .gamma = problem.gamma,
                                              .noise_variance = 0.3};
  const MatrixXd& F = features.observed_features;
  risk::KernelProblem<double> kernel{.gram = F.lazyProduct(F.transpose()),
                                     .cross_gram = features.node_features.lazyProduct(F.transpose()),
                                     .data = features.data,
                                     .truth = features.truth,
                                     .weights = VectorXd::Constant(64, 1.0 / 64),
                                     .gamma = problem.gamma,
                                     .noise_variance = 0.3};
  check_close(risk::exact(features), by_definition(problem, Psi));
  check_close(risk::exact(kernel), by_definition(problem, Psi));

  kernel.gamma = 0;
  kernel.gram.setOnes();
  CHECK_ERROR(NumericalError, "singular", risk::exact(kernel));
  kernel.gram(0, 1) = 2;
  CHECK_ERROR(InvalidInput, "symmetric", risk::exact(kernel));
  kernel.weights(3) = -1;
  CHECK_ERROR(InvalidInput, "weights(3)", risk::exact(kernel));
}

TEST_CASE("singular interpolation is refused, with the reason", "[risk]") {
  const auto problem = smooth_problem(21, 0);
  CHECK_ERROR(InvalidInput, "fewer modes", risk::exact(problem, fourier_features(jittered(22, 1), 21)));
  const MatrixXd repeated = fourier_features(column({0.1, 0.4, 0.7, 0.4}), 21);
  CHECK_ERROR(InvalidInput, "rows 1 and 3", risk::exact(problem, repeated));
  CHECK(risk::bounds(problem, repeated).variance == infinite);
  CHECK(risk::split(problem, repeated, 2).rho == infinite);
  CHECK_ERROR(NumericalError, "singular", risk::exact(problem, fourier_features(column({0.1, 0.4, 0.7, 1.4}), 21)));
  MatrixXd vanishing = fourier_features(column({0.1, 0.4, 0.7}), 21);
  vanishing.row(1).setZero();
  CHECK_ERROR(NumericalError, "row 1 of Psi", risk::exact(problem, vanishing));
}

TEST_CASE("a bad risk problem is refused", "[risk][F32][F33]") {
  auto problem = smooth_problem(9, 0.1);
  MatrixXd Psi = fourier_features(jittered(4, 1), 9);
  const auto check = [&](const char* words) {
    CHECK_ERROR(InvalidInput, words, risk::exact(problem, Psi));
    CHECK_ERROR(InvalidInput, words, risk::bounds(problem, Psi));
    CHECK_ERROR(InvalidInput, words, risk::split(problem, Psi, 1));
  };
  CHECK_ERROR(InvalidInput, "k is 9", risk::split(problem, Psi, 9));
  Psi(2, 3) = std::nan("");
  check("Psi(2, 3) is NaN");
  Psi.resize(0, 9);
  check("empty");
  Psi.setOnes(9, 4);
  check("size 9 x 4");
  problem.symbol(4) = 0;
  check("symbol(4) is zero");
  problem.eigenvalues(3) = 0;
  check("mode 3");
  problem.eigenvalues(2) = -1;
  check("eigenvalues(2)");
  problem.error_beta = 2;
  check("at most beta");
  problem.gamma = -1;
  check("gamma");
  problem.target.resize(3);
  check("target has size 3");
}

}  // namespace mercer::test::risk_exact
