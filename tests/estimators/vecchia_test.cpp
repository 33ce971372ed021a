// Vecchia against the dense fit: equal with all neighbours, and close with few.
#include <mercer/linalg/draw_normal.hpp>
#include <mercer/sparse.hpp>
#include <numbers>
#include <thread>

#include "support/data.hpp"
#include "support/estimators.hpp"

namespace mercer::test::vecchia {

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd wave(const MatrixXd& X) { return (4 * X.array()).sin().rowwise().sum(); }

VectorXd noisy_wave(const MatrixXd& X) { return wave(X) + 0.1 * random_normal(X.rows(), 1, 9); }

/// Values, exact values, repeats of both, slopes, and a variable coefficient with a noise for each row.
Observations<double> mixed_data() {
  const MatrixXd X = random_uniform(14, 2, 1);
  const MatrixXd E = random_uniform(4, 2, 2);
  const MatrixXd D = random_uniform(6, 2, 3);
  const Operator varying = coefficient([](const auto& x) { return 1 + x(1); }) * partial(1) + identity();
  return (observe(X, noisy_wave(X)) + observe(E, wave(E)).exact() + observe(X.topRows(3), wave(X.topRows(3))) +
          observe(E.topRows(1), wave(E.topRows(1))).exact() + observe(partial(0), X.topRows(5), wave(D.topRows(5))) +
          observe(varying, D, wave(D)).with_noise(column({0.1, 0.2, 0, 0.4, 0.01, 1})))
      .owned();
}

/// Points of the unit square outside a wide disc, or inside it.
MatrixXd around_gap(Index count, bool inside) {
  const MatrixXd X = random_uniform(count, 2, inside ? 1 : 2);
  Indices kept;
  for (Index i = 0; i < count; ++i) {
    if ((std::hypot(X(i, 0) - 0.6, X(i, 1) - 0.5) < 0.3) == inside) kept.push_back(i);
  }
  return gather_rows<double>(X, kept);
}

/// Runs a test twice. One exact row, however far away, takes the variances from the latent solver to the other method.
Observations<double> perhaps_with_exact_row(const Observations<double>& data, double coordinate) {
  if (GENERATE(true, false)) return data.owned();
  return data.owned() + observe(MatrixXd::Constant(1, data.dimension(), coordinate), column({0})).exact();
}

double worst_ratio(const VectorXd& a, const VectorXd& b) { return (a.array() / b.array() - 1).abs().maxCoeff(); }

TEST_CASE("Vecchia keeps its books", "[sparse][F25]") {
  const VectorXd x = column({0, 1, 2.5});
  const VectorXd y = column({1, -1, 0.5});
  const auto with = [](Index m) { return Vecchia(SquaredExponential(), {.noise_variance = 0.01, .neighbours = m}); };
  CHECK(relative_error(with(1).fit(observe(x, y)).log_marginal_likelihood(), -5.3446087591216448) < 1e-9);
  const auto repeated = observe(column({0, 1, 1, 2.5}), column({1, -1, -0.5, 0.5}));
  for (const Model<double>& model : {with(10).fit(observe(x, y)), by_sparse_factors(with(10), observe(x, y))}) {
    CHECK(relative_error(model.log_marginal_likelihood(), -5.7736221129988195) < 1e-9);
  }
  for (const Model<double>& model : {with(3).fit(repeated), by_sparse_factors(with(3), repeated)}) {
    CHECK(relative_error(model.log_marginal_likelihood(), -10.277735689707467) < 1e-9);
  }
}

TEST_CASE("the maximin order and its neighbours match a search by brute force", "[sparse][F25]") {
  MatrixXd points = random_uniform(2, 400, 1);
  for (Index i = 0; i < 225; ++i) points.col(i) << i % 15, i / 15;  // NOLINT(bugprone-integer-division): ties
  points.rightCols(20) = points.leftCols(20);
  const Indices order = linalg::maximin_order(points);
  REQUIRE(std::is_permutation(order.begin(), order.end(), index_range(400).begin()));
  const MatrixXd sorted = gather_columns(points, order);
  const linalg::Parents parents = linalg::nearest_predecessors(sorted, index_range(400), 7);
  VectorXd gap = VectorXd::Constant(400, infinite);
  for (Index i = 0; i < 400; ++i) {
    REQUIRE(gap(i) >= 0.81 * gap.tail(400 - i).maxCoeff() * (1 - 1e-12));
    const VectorXd distance = (sorted.colwise() - sorted.col(i)).colwise().squaredNorm();
    gap = gap.cwiseMin(distance);
    Indices nearest = index_range(i);
    std::stable_sort(nearest.begin(), nearest.end(), [&](Index a, Index b) { return distance(a) < distance(b); });
    nearest.resize(7, -1);
    REQUIRE(std::is_permutation(nearest.begin(), nearest.end(), parents.col(i).begin()));
  }
}

TEST_CASE("Vecchia with all neighbours is the dense fit", "[sparse]") {
  const Trend trend = GENERATE(Trend(Trend::none), Trend(Trend::linear), Trend::known(3.0));
  const Matern kernel({.nu = 2.5, .length_scale = {0.3, 0.5}, .variance = 2});
  const Observations<double> data = mixed_data();
  const Vecchia estimator(kernel, {.noise_variance = 0.01, .neighbours = 200, .trend = trend, .tolerance = 1e-12});
  const Model<double> model = GENERATE(true, false) ? estimator.fit(data) : by_sparse_factors(estimator, data);
  const Model<double> dense = GaussianProcess(kernel, {.noise_variance = 0.01, .trend = trend}).fit(data);
  const MatrixXd Q = 1.4 * random_uniform(9, 2, 4);
  CHECK(relative_error(model.predict(Q), dense.predict(Q)) < 1e-8);
  CHECK(relative_error(model.predict(laplacian(), Q), dense.predict(laplacian(), Q)) < 1e-8);
  CHECK(relative_error(model.variance(partial(1), Q), dense.variance(partial(1), Q)) < 1e-8);
  CHECK(relative_error(model.covariance(Q), dense.covariance(Q)) < 1e-8);
  CHECK(relative_error(model.covariance(partial(0), Q.topRows(4), identity(), Q),
                       dense.covariance(partial(0), Q.topRows(4), identity(), Q)) < 1e-8);
  CHECK(relative_error(model.variance_gradient(Q), dense.variance_gradient(Q)) < 1e-8);
  CHECK(relative_error(model.log_marginal_likelihood(), dense.log_marginal_likelihood()) < 1e-8);
  CHECK(relative_error(model.leave_one_out(data).mean, dense.leave_one_out().mean) < 1e-8);
  CHECK(relative_error(model.leave_one_out().variance, dense.leave_one_out().variance) < 1e-8);
  CHECK(relative_error(model.weights(), dense.weights()) < 1e-8);
  CHECK(relative_error(model.trend_coefficients(), dense.trend_coefficients()) < 1e-8);
  CHECK(relative_error(model.norm(), dense.norm()) < 1e-8);
  const VectorXd squares = data.values().cwiseAbs2();
  CHECK(relative_error(model.refit(squares).predict(Q), dense.refit(squares).predict(Q)) < 1e-8);
  const auto more = observe(Q.topRows(2), column({1, 2}));
  CHECK(relative_error(model.update(more).predict(Q), dense.update(more).predict(Q)) < 1e-8);
}

TEST_CASE("Vecchia is as good as the exact posterior inside a wide gap, and outside the data", "[sparse]") {
  const Matern kernel({.nu = GENERATE(0.5, 1.5), .length_scale = 0.4});
  const MatrixXd X = around_gap(1500, false);
  MatrixXd Q = around_gap(2500, true);
  Q.topRows(20).array() -= 0.7;
  const auto data = perhaps_with_exact_row(observe(X, noisy_wave(X)), 0);
  const Model<double> model = Vecchia(kernel, {.noise_variance = 0.01, .trend = Trend::constant}).fit(data);
  const Model<double> dense = GaussianProcess(kernel, {.noise_variance = 0.01, .trend = Trend::constant}).fit(data);
  const VectorXd variance = dense.variance(Q);
  // An error of a fifth of a standard deviation adds 4% to the squared error.
  CHECK(((model.predict(Q) - dense.predict(Q)).array() / variance.array().sqrt()).abs().maxCoeff() < 0.2);
  CHECK(worst_ratio(model.variance(Q), variance) < 0.04);
  CHECK(worst_ratio(model.variance(Q.topRows(40)), variance.head(40)) < 0.04);
  CHECK(std::abs(model.log_marginal_likelihood() - dense.log_marginal_likelihood()) < 0.005 * X.rows());
  CHECK(model.predict(Q.row(33))(0) == model.predict(Q)(33));
}

TEST_CASE("a posterior basis is an exact change of variables, whatever its factor drops", "[sparse]") {
  constexpr Index n = 60;
  const Index m = GENERATE(7, 59);
  linalg::Conditionals B{linalg::nearest_predecessors(MatrixXd(random_uniform(2, n, 1)), index_range(n), m),
                         0.5 / m * random_uniform(m, n, 2), 0.1 + random_uniform(n, 1, 3).array()};
  B.weights = (B.parents.array() < 0).select(0, B.weights);
  B.parents = B.parents.cwiseMax(0);
  const VectorXd W = (10 * random_normal(n, 1, 4)).cwiseMax(0);
  const MatrixXd I = MatrixXd::Identity(n, n);
  const MatrixXd residuals = I - linalg::dense_rows<double>(B, 0, n, n);
  const MatrixXd precision =
      residuals.transpose() * B.variances.cwiseInverse().asDiagonal() * residuals + MatrixXd(W.asDiagonal());

  const linalg::PosteriorBasis basis = linalg::posterior_basis<double>(B, W, 1).value_or(linalg::PosteriorBasis());
  REQUIRE(basis.precision == W);
  const MatrixXd S = linalg::basis_field<double>(B, basis, I).transpose();
  MatrixXd work;
  const MatrixXd M = linalg::times_basis_precision<double>(B, basis, I, work);
  CHECK(relative_error(M, S.transpose() * precision * S) < 1e-13);
  CHECK(relative_error(linalg::basis_weights<double>(B, basis, I), S.transpose()) < 1e-13);
  CHECK(
      relative_error(linalg::basis_variances<double>(B, basis, B, index_range(n), VectorXd::Ones(n), VectorXd::Zero(n)),
                     ((I - residuals) * S).rowwise().squaredNorm()) < 1e-13);
  if (m == n - 1) CHECK(relative_error(M, I) < 1e-13);  // nothing is dropped
}

TEST_CASE("where noise swamps the neighbours, Vecchia takes few iterations to the exact posterior", "[sparse]") {
  const MatrixXd X = random_uniform(1500, 2, 1);
  const MatrixXd Q = random_uniform(300, 2, 2);
  const auto data =
      observe(X, wave(X) + random_normal(1500, 1, 3)).with_noise(0.5 + random_uniform(1500, 1, 4).array());
  const Matern kernel({.nu = 1.5});
  const Model<double> model = Vecchia(kernel, {.trend = Trend::linear}).fit(data);
  const Model<double> dense = GaussianProcess(kernel, {.trend = Trend::linear}).fit(data);
  const VectorXd variance = dense.variance(Q);
  CHECK(model.report().iterations < 15);
  CHECK(model.report().residual < 1e-8);
  // The bounds of the test in a gap.
  CHECK(((model.predict(Q) - dense.predict(Q)).array() / variance.array().sqrt()).abs().maxCoeff() < 0.2);
  CHECK(worst_ratio(model.variance(Q), variance) < 0.04);
  CHECK(relative_error(model.covariance(Q.topRows(9)), dense.covariance(Q.topRows(9))) < 0.04);
  CHECK(worst_ratio(model.variance(Q).head(60), model.variance(Q.topRows(60))) < 4 * 0.005);  // estimated and solved
}

TEST_CASE("a term that is too faint or too short to matter does not choose Vecchia's neighbours", "[sparse]") {
  const Matern idle = GENERATE(Matern({.nu = 0.5, .length_scale = {0.3, 1e-3}, .variance = 1e-9}),
                               Matern({.nu = 0.5, .length_scale = {1e-4, 1e-7}, .variance = 0.01}));
  const auto kernel = Matern({.nu = 1.5, .length_scale = 0.3}) + idle;
  MatrixXd X = random_uniform(1000, 2, 1);
  if (GENERATE(false, true)) X.row(0) << 30, 30;
  const MatrixXd Q = random_uniform(50, 2, 2);
  const Model<double> model = Vecchia(kernel, {.noise_variance = 0.01}).fit(observe(X, noisy_wave(X)));
  const Model<double> dense = GaussianProcess(kernel, {.noise_variance = 0.01}).fit(observe(X, noisy_wave(X)));
  const VectorXd variance = dense.variance(Q);
  CHECK(((model.predict(Q) - dense.predict(Q)).array() / variance.array().sqrt()).abs().maxCoeff() < 0.2);
  CHECK(worst_ratio(model.variance(Q), variance) < 0.04);
}

TEST_CASE("easy queries do not cost hard ones their share of Vecchia's draws", "[sparse][F35]") {
  // With so much noise, a variance among the data depends on hundreds of them. One far away needs no draws.
  const MatrixXd X = random_uniform(600, 1, 1);
  const auto data = perhaps_with_exact_row(observe(X, wave(X)), -1000);
  const Model<double> model =
      Vecchia(Matern({.nu = 0.5, .length_scale = 300}), {.noise_variance = 1, .neighbours = 6}).fit(data);
  MatrixXd Q = MatrixXd::Constant(30000, 1, 1e5);
  Q.topRows(8) = random_uniform(8, 1, 2);
  const Model<double> dense = GaussianProcess(model.kernel(), {.noise_variance = 1}).fit(data);
  CHECK(worst_ratio(model.variance(Q).head(8), dense.variance(Q.topRows(8))) < 1e-3);  // Markov, so a solve is exact
}

TEST_CASE("where Vecchia approximates poorly, its variances say so", "[sparse]") {
  const Index d = GENERATE(2, 8);
  const SquaredExponential kernel({.length_scale = d == 2 ? 0.15 : 1.6});
  const MatrixXd P = random_uniform(700, d, 1);
  const VectorXd f = linalg::draw_normal<double>(kernel(P, P), 1, 2);
  const auto data = observe(P.topRows(500), f.head(500) + 0.003 * random_normal(500, 1, 3));
  const Model<double> model = Vecchia(kernel, {.noise_variance = 9e-6}).fit(data);
  const Eigen::ArrayXd squares = (model.predict(P.bottomRows(200)) - f.tail(200)).cwiseAbs2();
  // Four standard errors, if only half of the queries were independent.
  CHECK(std::abs((squares / model.variance(P.bottomRows(200)).array()).mean() - 1) < 4 * std::sqrt(2.0 / 100));
}

TEST_CASE("on many rows, Vecchia's predictive variances are accurate beside the noise", "[sparse][F16]") {
  // For evenly spaced rows of a Markov process, the Kalman smoother's steady state is known.
  constexpr Index n = 32'000;
  constexpr double noise = 0.2;
  const VectorXd x = VectorXd::LinSpaced(n, 0, n - 1);
  const Vecchia vecchia(Matern({.nu = 0.5, .length_scale = 10}), {.noise_variance = noise, .neighbours = 3});
  const double rho = std::exp(-0.1);
  const double diagonal = (1 + rho * rho) / (1 - rho * rho) + 1 / noise;  // of the posterior's tridiagonal precision
  const double expected = noise + 1 / std::sqrt(diagonal * diagonal - std::pow(2 * rho / (1 - rho * rho), 2));
  const auto data = perhaps_with_exact_row(observe(x, VectorXd::Zero(n)), -1);
  const VectorXd found = vecchia.fit(data).predictive_variance(x.segment(1000, 2000));
  CHECK(relative_error(found.mean(), expected) < 0.03);
  CHECK(relative_error(found, VectorXd::Constant(2000, expected)) < 4.0 / 16);  // four of the largest standard errors
}

TEST_CASE("Vecchia's draws have its covariance", "[sparse]") {
  const MatrixXd X = around_gap(100, false);
  MatrixXd Q = 0.3 * around_gap(2000, true).array() + 0.4;
  Q.row(1) = Q.row(0);
  Q.row(2) << 3, 3;
  const Matern kernel({.nu = 1.5, .length_scale = 0.3});
  const auto data = perhaps_with_exact_row(observe(X, noisy_wave(X)), 0);
  const Model<double> model = Vecchia(kernel, {.noise_variance = 0.01, .trend = Trend::constant}).fit(data);
  const Model<double> dense = GaussianProcess(kernel, {.noise_variance = 0.01, .trend = Trend::constant}).fit(data);
  constexpr Index count = 1000;
  const MatrixXd all = model.sample(Q, count, 7);
  const MatrixXd draws = all.topRows(8).colwise() - dense.predict(Q.topRows(8));
  const MatrixXd expected = dense.covariance(Q.topRows(8));
  const VectorXd unit = expected.diagonal().cwiseSqrt().cwiseInverse();
  const MatrixXd miss =
      unit.asDiagonal() * (draws.lazyProduct(draws.transpose()) / count - expected) * unit.asDiagonal();
  CHECK(miss.cwiseAbs().maxCoeff() < 4 * std::sqrt(2.0 / count));
  CHECK(relative_error(all.row(1), all.row(0)) < 1e-6);
  CHECK(model.sample(Q, 2, 7) == model.sample(Q, 2, 7));
  CHECK(model.sample(Q, 2, 7) != model.sample(Q, 2, 8));
}

TEST_CASE("the draws of every iteration meet exact rows, among noisy ones too", "[sparse][F14][F15]") {
  const MatrixXd X = random_uniform(400, 2, 1);
  VectorXd noise = VectorXd::Constant(400, GENERATE(0.0, 0.01));
  noise.head(20).setZero();
  const auto data = observe(X, wave(X)).with_noise(noise);
  const Matern kernel({.nu = GENERATE(0.5, 1.5), .length_scale = 0.3});
  const auto miss = [&](const Model<double>& model, Index queries) {
    return (model.sample(X.topRows(queries), 64, 1).topRows(5).colwise() - wave(X).head(5)).cwiseAbs().maxCoeff();
  };
  const Model<double> model = Vecchia(kernel).fit(data);
  for (const Index queries : {5, 20, 200}) CHECK(miss(model, queries) < 1e-6);
  CHECK(model.covariance(X.topRows(20)).cwiseAbs().maxCoeff() < 1e-12);
  // A variance there is the square of the residual, 1e-8, times the condition number.
  const Model<double> iterated = GaussianProcess(kernel, {.solver = Solver::iterative}).fit(data);
  CHECK(miss(iterated, 20) < 5e-8 * std::sqrt(400 * 1e6));
}

TEST_CASE("Vecchia's variances stay accurate under a term with a huge variance", "[sparse][F14]") {
  const MatrixXd X = random_uniform(500, 2, 1);
  const MatrixXd Q = random_uniform(20, 2, 2);
  const Matern local({.nu = 1.5, .length_scale = 0.3});
  const auto data = observe(X, 1e4 + wave(X).array());
  const Vecchia estimator(local + 3e8 * SquaredExponential({.length_scale = 1e9}), {.noise_variance = 0.1});
  // In the limit that term is an unknown constant.
  const Model<double> limit = GaussianProcess(local, {.noise_variance = 0.1, .trend = Trend::constant}).fit(data);
  CHECK(worst_ratio(estimator.fit(data).variance(Q), limit.variance(Q)) < 0.04);
}

TEST_CASE("Vecchia solves Poisson's equation as the dense solver does", "[sparse]") {
  constexpr double pi = std::numbers::pi;
  constexpr Index side = 30;
  MatrixXd X(side * side, 2);
  MatrixXd B(4 * (side + 1), 2);
  const VectorXd t = VectorXd::LinSpaced(side + 2, 0, 1);
  for (Index i = 0; i < X.rows(); ++i) X.row(i) << t(i % side + 1), t(i / side + 1);
  for (Index i = 0; i <= side; ++i) B.middleRows(4 * i, 4) << t(i), 0, 1, t(i), 1 - t(i), 1, 0, 1 - t(i);
  const auto u = [&](const MatrixXd& P) -> VectorXd { return (pi * P.array()).sin().rowwise().prod(); };
  const auto data = observe(-laplacian(), X, 2 * pi * pi * u(X)) + observe(B, u(B));
  const Matern kernel({.nu = 3.5, .length_scale = 0.3});
  const Model<double> model = Vecchia(kernel, {.noise_variance = 0, .neighbours = 60}).fit(data);
  const Model<double> dense = GaussianProcess(kernel, {.noise_variance = 0}).fit(data);
  const MatrixXd Q = random_uniform(50, 2, 1);
  CHECK(relative_error(model.predict(Q), u(Q)) < 2 * relative_error(dense.predict(Q), u(Q)));
  CHECK(worst_ratio(model.variance(Q).cwiseSqrt(), dense.variance(Q).cwiseSqrt()) < 0.25);
  CHECK(model.predict(B).cwiseAbs().maxCoeff() < 1e-6);
  CHECK(model.report().iterations < 60);
}

TEST_CASE("Vecchia does not depend on units, offsets or precision", "[sparse][F1][F2][F3]") {
  const MatrixXd X = (1024 * random_uniform(300, 2, 1)).array().round() / 1024;
  const MatrixXd Q = (1024 * random_uniform(20, 2, 2)).array().round() / 1024;
  const VectorXd y = noisy_wave(X);
  const Model<double> plain =
      Vecchia(Matern({.nu = 1.5, .length_scale = 0.25}), {.noise_variance = 0.01}).fit(observe(X, y));
  const Model<double> scaled =
      Vecchia(Matern({.nu = 1.5, .length_scale = 0x1p-42, .variance = 1e-16}), {.noise_variance = 1e-18})
          .fit(observe(0x1p-40 * (X.array() + 0x1p20), 1e-8 * y));
  CHECK(relative_error(1e8 * scaled.predict(0x1p-40 * (Q.array() + 0x1p20)), plain.predict(Q)) < 1e-6);
  const Model<float> single = Vecchia(Matern<float>({.nu = 1.5, .length_scale = 0.25}), {.noise_variance = 0.01})
                                  .fit(observe(X.cast<float>(), y.cast<float>()));
  CHECK(relative_error(single.predict(Q.cast<float>()), plain.predict(Q)) < 2e-3);
  CHECK(relative_error(single.variance(Q.cast<float>()), plain.variance(Q)) < 2e-3);
}

TEST_CASE("Vecchia gives the same bits on any number of threads", "[sparse][threads][F35]") {
  const MatrixXd X = random_uniform(300, 2, 1);
  const MatrixXd Q = random_uniform(100, 2, 2);
  const Vecchia estimator(Matern({.nu = 0.5}), {.noise_variance = 0.01, .neighbours = 10});
  const Model<double> model = estimator.fit(observe(X, wave(X)));
  VectorXd other;
  std::thread thread([&] { other = model.variance(Q); });
  const VectorXd own = model.variance(Q);
  thread.join();
  const Threads one(1);
  CHECK(own == other);
  CHECK(own == estimator.fit(observe(X, wave(X))).variance(Q));
}

TEST_CASE("Vecchia refuses what it cannot do", "[sparse][F12][F23]") {
  MatrixXd X = random_uniform(200, 2, 1);
  X.row(150) = X.row(7);
  const Matern kernel({.nu = 1.5});
  const auto data = observe(X, noisy_wave(X));
  CHECK_ERROR(InvalidInput, "neighbours is 0", Vecchia(kernel, {.neighbours = 0}));
  CHECK_ERROR(InvalidInput, "noise_variance", Vecchia(kernel).fit(data));
  CHECK_ERROR(InvalidInput, "rows 7 and 150 are duplicates", Vecchia(kernel).fit(data.exact()));
  CHECK_ERROR(InvalidInput, "not a covariance", Vecchia(Cubic(), {.noise_variance = 1}).fit(data));
  CHECK_ERROR(NumericalError, "converge", Vecchia(kernel, {.noise_variance = 1, .max_iterations = 1}).fit(data));
  CHECK_ERROR(ResourceError, "memory", Vecchia(kernel, {.noise_variance = 1, .memory_limit = 1000}).fit(data));
  CHECK_ERROR(Cancelled, "cancelled",
              Vecchia(kernel, {.noise_variance = 1, .progress = [](Progress p) { return p.fraction == 0; }}).fit(data));
  CHECK_ERROR(InvalidInput, "guarantee", Vecchia(kernel, {.noise_variance = 1}).fit(data).error_bound(X, 100, 100));
}

TEST_CASE("Vecchia takes points that all coincide, or lie on a line", "[sparse][F18]") {
  MatrixXd X = MatrixXd::Constant(120, 2, 0.5);
  if (GENERATE(false, true)) X.col(1) = random_uniform(120, 1, 1);
  const MatrixXd Q = random_uniform(5, 2, 2);
  const auto data = observe(X, noisy_wave(X));
  const Model<double> model = Vecchia(Matern({.nu = 0.5}), {.noise_variance = 0.01}).fit(data);
  const Model<double> dense = GaussianProcess(Matern({.nu = 0.5}), {.noise_variance = 0.01}).fit(data);
  const MatrixXd on_line = X.topRows(5);
  CHECK(relative_error(model.predict(on_line), dense.predict(on_line)) < 1e-6);  // Markov, so nothing is left out
  CHECK(worst_ratio(model.variance(Q), dense.variance(Q)) < 0.04);
}

TEST_CASE("Vecchia reproduces the exact kriging of the satellite data", "[sparse][data]") {
  const auto train = load_or_skip("heaton_satellite_train");
  const auto test = load_or_skip("heaton_satellite_test");
  if (!train || !test) return;
  const Vecchia estimator(Matern({.nu = 0.5, .length_scale = 1 / 0.75, .variance = 16.40771}),
                          {.noise_variance = 0.81, .trend = Trend::known(44.49105)});
  const VectorXd miss = estimator.fit(observe(train->columns({"lon", "lat"}), train->column("temp")))
                            .predict(test->columns({"lon", "lat"})) -
                        test->column("temp");
  CHECK(relative_error(miss.cwiseAbs().mean(), 1.35566) < 0.02);
  CHECK(relative_error(miss.norm() / std::sqrt(miss.size()), 1.76779) < 0.02);
}

}  // namespace mercer::test::vecchia
