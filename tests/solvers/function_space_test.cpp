#include <Eigen/LU>
#include <mercer/mercer.hpp>
#include <numbers>
#include <numeric>

#include "support/test.hpp"
#include "support/textbook.hpp"

namespace mercer::test::function_space {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using std::numbers::pi;

MatrixXd beside(const MatrixXd& a, const MatrixXd& b) {
  return (MatrixXd(a.rows(), a.cols() + b.cols()) << a, b).finished();
}
MatrixXd above(const MatrixXd& a, const MatrixXd& b) { return beside(a.transpose(), b.transpose()).transpose(); }

/// Noisy values, and slopes with their own noise, some of it zero; with the first p of the terms 1, x₀, x₁.
struct Mixed {
  AnyKernel<double> kernel;
  Index p;
  Index n;
  MatrixXd X = 3 * random_uniform(n, 2, 1);
  MatrixXd S = 3 * random_uniform(7, 2, 2);
  VectorXd y = random_normal(n + 7, 1, 3);
  VectorXd slope_noise = column({0, 0.1, 0.2, 0, 0.3, 0.05, 1});

  [[nodiscard]] Observations<> values() const { return observe(X, y.head(n)); }
  [[nodiscard]] Observations<> slopes() const { return observe(partial(1), S, y.tail(7)).with_noise(slope_noise); }
  [[nodiscard]] Trend trend() const { return p == 0 ? Trend::none : p == 1 ? Trend::constant : Trend::linear; }

  /// The covariances of values or slopes at Q with the rows, then their trend terms.
  [[nodiscard]] MatrixXd seen(bool slope, const MatrixXd& Q) const {
    const Operator op = slope ? partial(1) : identity();
    const MatrixXd H = slope ? Eigen::RowVector3d(0, 0, 1).replicate(Q.rows(), 1) : beside(VectorXd::Ones(Q.rows()), Q);
    return beside(beside(gram(kernel, op, Q, identity(), X), gram(kernel, op, Q, partial(1), S)), H.leftCols(p));
  }

  /// [G + N, H].
  [[nodiscard]] MatrixXd system(double noise) const {
    MatrixXd rows = above(seen(false, X), seen(true, S));
    rows.diagonal() += above(VectorXd::Constant(n, noise), slope_noise);
    return rows;
  }
};

/// The textbook posterior, from rows of `Mixed::system` and of `Mixed::seen`.
Textbook by_definition(const MatrixXd& system, const VectorXd& y, const MatrixXd& seen, const MatrixXd& prior) {
  const Index n = y.size();
  const Index p = system.cols() - n;
  return textbook(system.leftCols(n).cast<long double>(), seen.leftCols(n).cast<long double>(),
                  prior.cast<long double>(), y, system.rightCols(p), seen.rightCols(p));
}

Mixed mixed(int kind, Index n) {
  if (kind == 3) return {Polyharmonic({.degree = 3}), 3, n};
  return {Matern({.nu = 2.5, .length_scale = {0.7, 1.1}}), kind == 2 ? 3 : kind, n};
}

TEST_CASE("both solvers give the textbook posterior", "[solvers]") {
  const Threads threads(GENERATE(1, 2));
  const Solver solver = GENERATE(Solver::dense, Solver::iterative);
  const int kind = GENERATE(0, 1, 2, 3);
  const Mixed problem = mixed(kind, GENERATE(5, 251));
  CAPTURE(solver, kind, problem.n);
  const GaussianProcess estimator(
      problem.kernel, {.noise_variance = 0.05, .trend = problem.trend(), .solver = solver, .tolerance = 1e-11});

  const MatrixXd Q = 3 * random_uniform(61, 2, 4);
  const auto prior = [&](const Operator& op) {
    return beside(gram(problem.kernel, op, Q, identity(), Q), gram(problem.kernel, op, Q, partial(1), Q));
  };
  // The values at Q, then the slopes.
  const Textbook expected =
      by_definition(problem.system(0.05), problem.y, above(problem.seen(false, Q), problem.seen(true, Q)),
                    above(prior(identity()), prior(partial(1))));
  const MatrixXd covariance = expected.covariance.topLeftCorner(61, 61);
  const MatrixXd cross = expected.covariance.bottomLeftCorner(61, 61);

  const auto all_at_once = estimator.fit(problem.values() + problem.slopes());
  const auto updated = estimator.fit(problem.values()).update(problem.slopes());
  const auto refitted = estimator
                            .fit((problem.values() + problem.slopes())
                                     .with_values(SharedMatrix<double>::of(VectorXd::Ones(problem.n + 7))))
                            .refit(problem.y);
  for (const Model<double>& model : {all_at_once, updated, refitted}) {
    const double tolerance = 1e-8;  // the solver's tolerance, times a condition of about 10³
    CHECK(model.report().solver == solver);
    CHECK(model.report().residual < 1e-11);
    CHECK(relative_error(model.weights(), expected.weights) < tolerance);
    CHECK(relative_error(model.trend_coefficients(), expected.trend_coefficients) < tolerance);
    CHECK(relative_error(model.predict(Q), expected.mean.head(61)) < tolerance);
    CHECK(relative_error(model.predict(partial(1), Q), expected.mean.tail(61)) < tolerance);
    CHECK(relative_error(model.covariance(Q), covariance) < tolerance);
    CHECK(relative_error(model.variance(Q.topRows(1))(0), covariance(0, 0)) < tolerance);
    CHECK(relative_error(model.covariance(partial(1), Q, identity(), Q), cross) < tolerance);
    CHECK(relative_error(model.variance_gradient(Q).col(1), 2 * cross.diagonal()) < tolerance);
    const auto [likelihood, error] = model.log_marginal_likelihood_estimate();
    CHECK(std::abs(likelihood - expected.log_likelihood) < tolerance * std::abs(likelihood) + 4 * error);
    CHECK(error <= (solver == Solver::dense ? 0 : 1));
  }
}

TEST_CASE("leaving one out equals fitting without it", "[solvers]") {
  const Mixed problem = mixed(GENERATE(0, 1, 2, 3), 9);
  const Solver solver = GENERATE(Solver::dense, Solver::iterative);
  const auto result =
      GaussianProcess(problem.kernel,
                      {.noise_variance = 0.05, .trend = problem.trend(), .solver = solver, .tolerance = 1e-12})
          .fit(problem.values() + problem.slopes())
          .leave_one_out();
  const MatrixXd system = problem.system(0.05);
  for (Index i = 0; i < 16; ++i) {
    Indices others(16 + problem.p);
    std::iota(others.begin(), others.end(), 0);
    others.erase(others.begin() + i);
    const Indices rows(others.begin(), others.begin() + 15);
    const MatrixXd rest = system(rows, others);
    const MatrixXd seen = system(Indices{i}, others);
    const Textbook expected = by_definition(rest, problem.y(rows), seen, system.block(i, i, 1, 1));
    CHECK(relative_error(result.mean(i), expected.mean(0)) < 1e-8);
    CHECK(relative_error(result.variance(i), expected.covariance(0)) < 1e-8);
  }
}

TEST_CASE("GCV finds the least score of the hat matrix", "[solvers]") {
  Mixed problem = mixed(GENERATE(0, 3), 80);
  problem.y << (2 * problem.X.col(1)).array().sin() + 0.2 * problem.y.head(80).array(),
      2 * (2 * problem.S.col(1)).array().cos();
  const auto score = [&](double gamma) {
    const MatrixXd system = problem.system(80 * gamma);
    const MatrixXd bordered =
        above(system, beside(system.rightCols(problem.p).transpose(), MatrixXd::Zero(problem.p, problem.p)));
    const MatrixXd hat = problem.seen(false, problem.X) * bordered.inverse().leftCols(87);
    return 80 * (problem.y.head(80) - hat * problem.y).squaredNorm() / std::pow(80 - hat.trace(), 2);
  };
  const auto chosen = [&](Solver solver) {
    return SobolevRidge(problem.kernel, {.solver = solver}).fit(problem.values() + problem.slopes()).report().gamma;
  };
  const double best = score(chosen(Solver::dense));
  for (int step = 0; step < 40; ++step) CHECK(best < score(std::pow(10, -0.2 * step)) * (1 + 1e-5));
  CHECK(score(chosen(Solver::iterative)) < 1.02 * best);  // its traces are stochastic
}

TEST_CASE("a ridge scales its variance by the estimated amplitude", "[solvers]") {
  const Mixed problem = mixed(1, 30);
  const auto ridge = SobolevRidge(problem.kernel, {.gamma = 0.01, .trend = Trend::constant});
  const auto process = GaussianProcess(problem.kernel, {.noise_variance = 0.3, .trend = Trend::constant});
  const auto model = ridge.fit(problem.values());
  const auto unscaled = process.fit(problem.values());
  const double amplitude = unscaled.weights().dot(problem.y.head(30)) / 29;
  CHECK(relative_error(model.predictive_variance(problem.S), amplitude * unscaled.predictive_variance(problem.S)) <
        1e-12);
  CHECK(relative_error(model.power_function(problem.S), unscaled.variance(problem.S).cwiseSqrt()) < 1e-12);
  const auto with_own_noise = problem.values() + problem.slopes();
  CHECK(relative_error(ridge.fit(with_own_noise).variance(problem.S), process.fit(with_own_noise).variance(problem.S)) <
        1e-12);
}

TEST_CASE("pathwise draws have the posterior's covariance", "[solvers]") {
  const Mixed problem = mixed(GENERATE(0, 3), 150);
  const auto model = GaussianProcess(problem.kernel, {.noise_variance = 0.05}).fit(problem.values() + problem.slopes());
  const auto& posterior = dynamic_cast<const GramPosterior<double>&>(*model.state().posterior);
  MatrixXd Q = 3 * random_uniform(200, 2, 4);
  Q.row(1) = Q.row(0);
  const MatrixXd expected = model.covariance(Q);
  const Index count = 4000;
  const MatrixXd draws = pathwise_deviations(posterior.inverse(), Functionals<double>(SharedMatrix<double>::of(Q)),
                                             count, 1, VectorXd(expected.diagonal()));
  const Eigen::ArrayXXd sampled = linalg::product<double>(draws, draws.transpose()) / count;
  const Eigen::ArrayXXd scale = (expected.diagonal() * expected.diagonal().transpose()).cwiseSqrt();
  CHECK(((sampled - expected.array()).abs() / scale).maxCoeff() < 5 * std::sqrt(2.0 / count));
  CHECK(relative_error(draws.row(1), draws.row(0)) < 1e-6);
}

TEST_CASE("an iterative fit samples many points at a solve a draw", "[solvers]") {
  const MatrixXd X = random_uniform(300, 2, 1);
  const MatrixXd Q = random_uniform(900, 2, 2);
  const auto model =
      GaussianProcess(Matern({.nu = 0.5, .length_scale = 0.05}), {.noise_variance = 0.1, .solver = Solver::iterative})
          .fit(observe(X, X.col(0)));
  const Eigen::ArrayXXd squares = (model.sample(Q, 20, 3).colwise() - model.predict(Q)).array().square();
  // Some 200 independent patches in each of 20 draws: a standard error of about 2%.
  CHECK(std::abs((squares.colwise() / model.variance(Q).array()).mean() - 1) < 0.08);
}

TEST_CASE("Poisson collocation needs no jitter", "[solvers]") {
  Indices inside;
  Indices edge;
  MatrixXd grid(32 * 32, 2);
  for (Index k = 0; k < grid.rows(); ++k) {
    const Index i = k % 32;
    const Index j = k / 32;
    grid.row(k) = Eigen::Vector<Index, 2>(i, j).cast<double>() * 2 / 31;
    (i % 31 == 0 || j % 31 == 0 ? edge : inside).push_back(k);
  }
  const auto u = [](const MatrixXd& X) -> VectorXd { return (pi * X.array()).sin().rowwise().prod(); };
  const MatrixXd X = grid(inside, Eigen::indexing::all);
  const MatrixXd B = grid(edge, Eigen::indexing::all);
  const auto data = observe(-laplacian(), X, 2 * pi * pi * u(X)) + observe(B, VectorXd::Zero(B.rows()));
  const MatrixXd Q = 2 * random_uniform(5000, 2, 1);
  const auto matern = MinNormInterpolator(Matern({.nu = 4.5})).fit(data);
  const auto gaussian = MinNormInterpolator(SquaredExponential({.length_scale = 0.5})).fit(data);
  CHECK((matern.predict(Q) - u(Q)).cwiseAbs().maxCoeff() < 5e-6);
  CHECK((gaussian.predict(Q) - u(Q)).cwiseAbs().maxCoeff() < 2e-7);
  CHECK(gaussian.report().rank < 400);
  CHECK(gaussian.power_function(Q.topRows(100)).maxCoeff() < 1e-5);
  CHECK_ERROR(NumericalError, "condition", gaussian.log_marginal_likelihood());
}

}  // namespace mercer::test::function_space
