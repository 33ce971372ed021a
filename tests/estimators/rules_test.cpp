// The faults whose rules bind every estimator and solver, against values from 50-digit arithmetic.
#include <atomic>
#include <numbers>
#include <stdexcept>
#include <thread>

#include "support/estimators.hpp"
#include "support/set_a.hpp"

namespace mercer::test::rules {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using std::numbers::pi;

/// Runs the test once for each method.
Method each_method() { return GENERATE(from_range(methods)); }

/// Set A in some units, arranged so that every method has the exact posterior: the inducing points are the data and the
/// query, all points are neighbours, and a kernel with compact support or features is the squared exponential to 1e-12.
template <class Scalar>
struct Case : SetA {
  static constexpr bool is_single = std::is_same_v<Scalar, float>;
  static constexpr double accuracy = is_single ? 1e-4 : 1e-9;

  Method method = each_method();
  Recipe recipe{.method = method,
                .noise = method == Method::interpolator ? 0 : noise,
                .neighbours = 100,
                .tolerance = is_single ? 1e-5 : 1e-12};
  double origin = 0;
  double unit = 1;  ///< Of the points.
  double length = 1;
  double prior = 1;
  double half_period = 16;
  VectorXd sites = column({0, 1, 2.5, 1.5});

  /// Whether it takes noise, and exact rows.
  [[nodiscard]] bool is_noisy() const { return method != Method::interpolator; }
  [[nodiscard]] bool is_exact() const { return method != Method::svgp; }

  /// Whether `variance` is that of the Gaussian process, with no estimated amplitude.
  [[nodiscard]] bool is_process() const {
    return !among(method, {Method::ridge, Method::interpolator, Method::bounded});
  }

  [[nodiscard]] Matrix<Scalar> at(const MatrixXd& points) const {
    return (origin + unit * points.array()).cast<Scalar>();
  }

  [[nodiscard]] Observations<Scalar> data(const MatrixXd& points, const VectorXd& values) const {
    return observe(at(points), Vector<Scalar>(values.cast<Scalar>()));
  }

  [[nodiscard]] AnyKernel<Scalar> adapted(const AnyKernel<Scalar>& k) const {
    return method == Method::compact ? k * Wendland<Scalar>({.length_scale = 1e8 * unit}) : k;
  }

  [[nodiscard]] AnyKernel<Scalar> kernel(Index dimension = 1) const {
    const double l = unit * length;
    if (!needs_features(method)) return adapted(SquaredExponential<Scalar>({l, prior}));
    const double peak = prior * std::pow(std::sqrt(pi / 2) * length / half_period, dimension);
    const VectorXd reach = VectorXd::Constant(dimension, unit * half_period);
    return SpectralKernel<Scalar>(Torus(origin - reach.array(), origin + reach.array()),
                                  [=](double mu) { return peak * std::exp(-l * l * mu / 2); },
                                  {.modes = std::ceil(2.6 * half_period / length)});
  }

  [[nodiscard]] Model<Scalar> fit(const Observations<Scalar>& rows, const AnyKernel<Scalar>& k) const {
    Recipe placed = recipe;
    placed.inducing_points = at(sites).replicate(1, std::max<Index>(rows.dimension(), 1));
    return placed.fit(k, rows);
  }
  [[nodiscard]] Model<Scalar> fit(const Observations<Scalar>& rows) const { return fit(rows, kernel()); }
  [[nodiscard]] Model<Scalar> fit() const { return fit(data(x, y)); }

  [[nodiscard]] Vector<Scalar> spread(const Model<Scalar>& model, const Matrix<Scalar>& Q,
                                      const Operator& op = identity()) const {
    return is_process() ? model.variance(op, Q) : model.power_function(op, Q).cwiseAbs2();
  }

  void check(const Model<Scalar>& model, double point, double expected_mean, double expected_variance) const {
    CHECK(relative_error(model.predict(at(column({point})))(0), expected_mean) < accuracy);
    CHECK(relative_error(spread(model, at(column({point})))(0), expected_variance) < accuracy);
  }

  /// A stochastic likelihood says by how much it may be off.
  void check_likelihood(const Model<Scalar>& model, double expected) const {
    if (method == Method::bounded) return;
    const auto [value, error] = model.log_marginal_likelihood_estimate();
    CHECK(std::abs(value - expected) <= accuracy * std::abs(expected) + 4 * error);
  }
};

TEMPLATE_TEST_CASE("large offsets lose nothing", "[rules][F1][F3]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  if (!a.is_noisy()) return;
  a.origin = a.is_single ? 4096 : 1700000000000;
  a.check(a.fit(), 1.5, a.mean, a.variance);
  a.length = 0.7;
  a.check(a.fit(), 1.5, -0.85734459780490552, 0.29398881642708635);
  a.check_likelihood(a.fit(), -4.4505695491068751);
}

TEMPLATE_TEST_CASE("tiny units meet no absolute threshold", "[rules][F2]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  a.unit = 1e-12;
  a.prior = 1e-16;
  a.recipe.noise *= 1e-16;
  const auto model = a.fit(a.data(a.x, 1e-8 * a.y));
  if (!a.is_noisy()) return a.check(model, 1.5, -1.0370537093412792e-8, 0.066614388884292493e-16);
  a.check(model, 1.5, 1e-8 * a.mean, 1e-16 * a.variance);
  a.check_likelihood(model, 49.488420118858277);
}

TEMPLATE_TEST_CASE("no estimator's determinant underflows", "[rules][F4]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  a.sites = VectorXd::LinSpaced(25, -84, 84);  // independent to 1e-10
  a.half_period = 90;
  a.prior = 1e-16;
  a.recipe.noise = a.is_noisy() ? 1e-16 : 0;
  const auto model = a.fit(a.data(a.sites, VectorXd::Zero(25)));
  CHECK(model.predict(a.at(a.query)).isZero(0));
  a.check_likelihood(model, -12.5 * std::log(2 * pi * (a.prior + a.recipe.noise)));
}

TEMPLATE_TEST_CASE("every estimator refuses an operator too rough for its kernel", "[rules][F9]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  if (needs_features(a.method)) return;  // a finite sum is smooth
  a.recipe.tolerance = 1e-2;
  const auto kernel = a.adapted(Matern<TestType>({.nu = 1}));
  const auto slope = observe(partial(0), a.at(a.query), a.at(a.query));
  CHECK_ERROR(InvalidInput, "smooth", a.fit(a.data(a.x, a.y) + slope, kernel));
  CHECK_ERROR(InvalidInput, "smooth", a.fit(a.data(a.x, a.y) + slope, a.adapted(Matern<TestType>({.nu = 0.5}))));
  const auto model = a.fit(a.data(a.x, a.y), kernel);
  CHECK_ERROR(InvalidInput, "smooth", model.predict(partial(0, 0), a.at(a.query)));
  if (a.is_exact()) CHECK_ERROR(InvalidInput, "smooth", model.update(slope));
  if (a.method == Method::nystrom) return;  // its kernel is a finite sum
  CHECK_ERROR(InvalidInput, "smooth", a.spread(model, a.at(a.query), partial(0)));
}

TEMPLATE_TEST_CASE("repeats all count with noise, and without it merge or are named", "[rules][F11][F12]", double,
                   float) {
  Case<TestType> a;
  CAPTURE(a.method);
  const auto differing = a.data(column({0, 1, 1, 2.5}), column({1, -1, -0.5, 0.5}));
  if (a.is_noisy()) {
    a.check(a.fit(differing), 1.5, -0.78764873936510108, 0.072580046972222775);
    a.check_likelihood(a.fit(differing), -10.277735689707467);
  }
  if (!a.is_exact()) return;
  a.recipe.noise = 0;
  const char* named = a.method == Method::bounded ? "rows 1, 2 together" : "rows 1 and 2 are duplicates";
  const auto equal = a.data(a.x, a.y) + a.data(column({1}), column({-1}));
  a.check(a.fit(equal), 1.5, -1.0370537093412792, 0.066614388884292493);
  CHECK_ERROR(InvalidInput, named, a.fit(differing));

  a.sites = column({0, 1.5, 2.5});  // the repeated point is no inducing point
  CHECK_ERROR(InvalidInput, named, a.fit(differing));
  a.check(a.fit(equal), 2, a.fit().predict(a.at(column({2})))(0), a.spread(a.fit(), a.at(column({2})))(0));
}

TEST_CASE("an offset that the trend takes up hides no contradiction", "[rules][F1][F12]") {
  Case<double> a;
  CAPTURE(a.method);
  if (!a.is_exact()) return;
  a.recipe.noise = 0;
  a.recipe.trend = Trend::constant;
  a.sites = GENERATE(column({0, 1, 2.5}), column({0, 1.5, 2.5}));
  const auto fit = [&](double repeat) {
    return a.fit(a.data(column({0, 1, 1, 2.5}), 1e6 + column({1, -1, repeat, 0.5}).array()));
  };
  CHECK(std::abs(fit(-1).predict(column({0}))(0) - 1e6 - 1) < 1e-6);
  CHECK_ERROR(InvalidInput, a.method == Method::bounded ? "together" : "duplicates", fit(-0.5));
}

TEST_CASE("a fill value that a huge noise masks changes nothing", "[rules][F17]") {
  Case<double> a;
  CAPTURE(a.method);
  if (!a.is_noisy() || !a.is_exact()) return;
  a.recipe.trend = Trend::constant;
  const auto seen = a.data(a.x, a.y).with_noise(SetA::noise);
  const double expected =
      GaussianProcess(SquaredExponential{}, {.trend = Trend::constant}).fit(seen).predict(a.query)(0);
  const auto in_block = a.data(column({2, 0, 1, 2.5}), column({1e20, 1, -1, 0.5}))
                            .with_noise(column({1e60, SetA::noise, SetA::noise, SetA::noise}));
  for (const auto& rows : {in_block, a.data(column({2}), column({1e20})).with_noise(1e60) + seen}) {
    CHECK(relative_error(a.fit(rows).predict(a.query)(0), expected) < Case<double>::accuracy);
  }
}

TEMPLATE_TEST_CASE("no estimator returns an interpolant that misses its data", "[rules][F13]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  if (!a.is_exact()) return;
  a.sites = VectorXd::LinSpaced(8, 0, 7);
  a.length = 100;
  a.half_period = 1600;
  a.recipe.noise = 0;
  double value = 0;
  const std::string message = message_of<Error>([&] {
    value = a.fit(a.data(a.sites, column({1, -1, 1, -1, 1, -1, 1, -1}))).predict(a.at(column({0.5})))(0);
  });
  CAPTURE(message, value);
  const char* word = a.method == Method::bounded ? "working precision" : "condition";
  CHECK((message.find(word) != std::string::npos || relative_error(value, -5.8729895441961601) < 1e-3));
}

TEMPLATE_TEST_CASE("variances are never negative", "[rules][F14]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  a.prior = 1e6;
  a.recipe.noise *= 1e-8;
  if (a.method == Method::accumulator) {  // sums square a condition of 1e8, and it cannot read the rows again
    CHECK_ERROR(NumericalError, "condition", a.fit());
    return;
  }
  const auto model = a.fit();
  const Matrix<TestType> Q = a.at(column({1, 0, 0.3, 2.5}));
  CHECK(a.spread(model, Q).minCoeff() >= 0);
  CHECK(a.spread(model, Q)(0) <= 45 * machine_epsilon<TestType> * a.prior);  // 1e-8 in double
  if (a.method == Method::bounded) return;
  const Matrix<TestType> covariance = model.covariance(Q);
  CHECK(covariance == covariance.transpose());
  CHECK(covariance.diagonal() == model.variance(Q));
}

TEMPLATE_TEST_CASE("a singular covariance can be sampled", "[rules][F15]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  if (!a.is_process() || !a.is_exact()) return;
  a.recipe.noise = 0;
  const Index count = 4000;
  const Eigen::ArrayXXd draws = a.fit().sample(a.at(column({1, 1.5, 1.5})), count, 1).template cast<double>();
  const double rounding = a.is_single ? 5e-3 : 1e-6;  // the root of a variance's, times the largest draw
  CHECK((draws.row(0) + 1).abs().maxCoeff() < rounding);
  CHECK((draws.row(1) - draws.row(2)).abs().maxCoeff() < rounding);
  const double spread = (draws.row(1) + 1.0370537093412792).square().mean();
  CHECK(relative_error(spread, 0.066614388884292493) < 4 * std::sqrt(2.0 / count));
}

TEMPLATE_TEST_CASE("latent and noisy variances are apart", "[rules][F16]", double, float) {
  const Case<TestType> a;
  CAPTURE(a.method);
  if (!a.is_noisy()) return;
  const auto model = a.fit();
  a.check(model, 1.5, a.mean, a.variance);
  a.check(model, 0, 0.97200177414595869, 0.0098388599020065978);
  a.check_likelihood(model, a.likelihood);
  if (!a.is_process()) return;
  const Matrix<TestType> X = a.at(a.x);
  CHECK(relative_error(model.covariance(identity(), X, identity(), X)(0, 0), 0.0098388599020065978) < a.accuracy);
  if (a.method == Method::svgp) {
    CHECK_ERROR(InvalidInput, "no Gaussian noise", model.predictive_variance(X));
  } else {
    CHECK(relative_error(model.predictive_variance(a.at(a.query))(0), 0.086839436567803117) < a.accuracy);
  }
}

TEMPLATE_TEST_CASE("results are in the caller's units", "[rules][F17]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  a.unit = 10;
  a.prior = 1e4;
  const auto rows = a.data(a.x, 100 * a.y).with_noise(column<TestType>({100, 400, 900}));
  if (!a.is_exact()) {
    CHECK_ERROR(InvalidInput, "noise of their own", a.fit(rows));
    return;
  }
  const auto model = a.fit(rows);
  a.check(model, 1.5, -95.564100015019257, 1088.4111772679452);
  a.check_likelihood(model, -19.4565321465484);
  CHECK(relative_error(model.predict(partial(0), a.at(a.query))(0), 7.1338294193836449) < a.accuracy);
  if (a.method == Method::nystrom) return;  // its prior of a slope is its own
  CHECK(relative_error(a.spread(model, a.at(a.query), partial(0))(0), 22.973876655665933) < a.accuracy);
}

TEMPLATE_TEST_CASE("data without spread are valid", "[rules][F18]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  if (a.is_noisy()) {
    const auto single = a.fit(a.data(column({0}), column({3})));
    a.check(single, 1.5, 0.96431425948024672, 0.895644332116966);
    a.check_likelihood(single, -5.3793592431857122);
  }
  a.recipe.trend = Trend::constant;
  const auto level = a.fit(a.data(a.x, column({0.1, 0.1, 0.1})));
  CHECK(relative_error(level.predict(a.at(a.query))(0), 0.1) < a.accuracy);
  CHECK(relative_error(a.fit(a.data(column({2.5}), column({3}))).predict(a.at(a.query))(0), 3) < a.accuracy);
  if (a.method == Method::bounded) return;  // no row is active, so nothing bounds its error
  a.check(level, 1.5, 0.1, a.spread(a.fit(a.data(a.x, column({3, 3, 3}))), a.at(a.query))(0));
}

TEMPLATE_TEST_CASE("every estimator solves for tiny values", "[rules][F24]", double, float) {
  const Case<TestType> a;
  CAPTURE(a.method);
  const double tiny = a.is_single ? 1e-25 : 1e-170;  // whose square underflows
  const double mean = a.is_noisy() ? a.mean : -1.0370537093412792;
  CHECK(relative_error(a.fit(a.data(a.x, tiny * a.y)).predict(a.at(a.query))(0), tiny * mean) < a.accuracy);
}

TEMPLATE_TEST_CASE("no estimator fits a plane to points on a line", "[rules][F28]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  a.recipe.trend = Trend::linear;
  a.half_period = 4;
  MatrixXd X(4, 2);
  X << 0, 0.1, 0.1, 0.4, 0.2, 0.7, 0.7, 2.2;
  CHECK_ERROR(InvalidInput, "polynomial", a.fit(a.data(X, column({0, 1, 0, 2})), a.kernel(2)));
}

TEMPLATE_TEST_CASE("every estimator checks numbers and shapes", "[rules][F32][F33]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  const auto model = a.fit();
  const Vector<TestType> none;
  CHECK_ERROR(InvalidInput, "finite", model.predict(column<TestType>({infinite})));
  CHECK_ERROR(InvalidInput, "dimension", model.predict(a.at(Eigen::RowVector2d(1, 2))));
  CHECK_ERROR(InvalidInput, "empty", a.fit(observe(none, none)));
  CHECK(model.predict(none).size() + model.variance(none).size() + model.covariance(none).size() == 0);
  CHECK(model.sample(none, 3, 1).cols() == 3);

  Vector<TestType> y = a.y.template cast<TestType>();
  const auto borrowed = observe(a.at(a.x), y);
  y(1) = std::numeric_limits<TestType>::quiet_NaN();
  CHECK_ERROR(InvalidInput, "finite", a.fit(borrowed));
  if (!a.is_noisy() || a.method == Method::svgp) return;
  a.recipe.noise = -0.01;
  CHECK_ERROR(InvalidInput, a.method == Method::ridge ? "gamma" : "noise", a.fit());
}

TEMPLATE_TEST_CASE("every model owns its data", "[rules][F34]", double, float) {
  Case<TestType> a;
  CAPTURE(a.method);
  if (!a.is_noisy()) return;
  Model<TestType> model;
  {
    Vector<TestType> x = a.at(a.x);
    Vector<TestType> y = a.y.template cast<TestType>();
    model = a.fit(observe(x, y));
    x.array() += 1;
    y.setZero();
  }
  a.check(model, 1.5, a.mean, a.variance);
  a.check_likelihood(model, a.likelihood);
}

TEMPLATE_TEST_CASE("answers do not depend on threads, batch or chance", "[rules][F35][threads]", double, float) {
  const Case<TestType> a;
  CAPTURE(a.method);
  if (!a.is_noisy()) return;
  const auto model = a.fit();
  const Matrix<TestType> Q = a.at(column({1.5, needs_features(a.method) ? 16 : 1e15}));  // a torus wraps
  std::vector<Vector<TestType>> results(8, Vector<TestType>(5));
  std::vector<std::thread> team;
  team.reserve(results.size());
  for (auto& result : results) {
    team.emplace_back([&] {
      const double likelihood = a.method == Method::bounded ? 0 : model.log_marginal_likelihood();
      result << model.predict(Q), a.spread(model, Q), static_cast<TestType>(likelihood);
    });
  }
  for (std::thread& thread : team) thread.join();
  for (const auto& result : results) CHECK(result == results[0]);
  const double far = a.method == Method::nystrom ? 0 : 1;
  CHECK(relative_error(results[0].head(4), column({a.mean, 0, a.variance, far})) < a.accuracy);
  if (a.method == Method::bounded) return;
  CHECK(model.sample(Q, 2, 7) == model.sample(Q, 2, 7));
  CHECK(model.sample(Q, 2, 7) != model.sample(Q, 2, 8));
}

/// Enough rows that each method iterates if it can, reports progress, and starts threads.
struct Large {
  Method method = each_method();
  Recipe recipe{.method = method, .noise = 0.01, .inducing_points = random_uniform(80, 2, 2), .neighbours = 12};
  MatrixXd X = random_uniform(needs_features(method) || has_inducing_points(method) ? 4000 : 700, 2, 1);
  VectorXd y = (6 * X.array()).sin().rowwise().sum();
  MatrixXd Q = random_uniform(3, 2, 3);

  [[nodiscard]] AnyKernel<> kernel() const {
    if (needs_features(method)) return SpectralKernel(NeumannBox({0, 0}, {1, 1}), SobolevDecay{2, 0.2}, {.modes = 24});
    if (method == Method::compact) return Wendland({.length_scale = 0.3});
    if (method == Method::stationary) return SquaredExponential({.length_scale = 0.15});
    return Matern({.nu = 1.5, .length_scale = 0.2});
  }
  [[nodiscard]] Model<> fit() const { return recipe.fit(kernel(), observe(X, y)); }
  [[nodiscard]] VectorXd spread(const Model<>& model, const MatrixXd& points) const {
    return method == Method::svgp ? model.variance(points) : model.power_function(points);
  }
};

TEST_CASE_METHOD(Large, "no estimator returns an unconverged iteration", "[rules][F23]") {
  CAPTURE(method);
  recipe.max_iterations = 1;
  if (among(method, {Method::iterative, Method::bounded, Method::vecchia})) {
    CHECK_ERROR(NumericalError, "converge", fit());
    return;
  }
  VectorXd hurried;
  const std::string message = message_of<NumericalError>([&] { hurried = fit().predict(Q); });
  recipe.max_iterations = 0;
  CAPTURE(message);
  CHECK((message.find("converge") != std::string::npos || relative_error(hurried, fit().predict(Q)) < 1e-7));
}

TEST_CASE_METHOD(Large, "every estimator refuses what does not fit in memory", "[rules][F36]") {
  CAPTURE(method);
  CHECK_ERROR(ResourceError, "large", fit().covariance(MatrixXd::Zero(1000000, 2)));
  recipe.memory_limit = 1000;
  CHECK_ERROR(ResourceError, "large", fit());
}

TEST_CASE_METHOD(Large, "every fit can be cancelled, at its first, middle and last report", "[rules]") {
  CAPTURE(method);
  const Threads threads(2);
  Index reports = 0;
  Index last = -1;
  recipe.progress = [&](const Progress&) { return reports++ != last; };
  const Model<> model = fit();
  const Index count = reports;
  CHECK(count > 1);
  (void)spread(model, Q);
  CHECK(reports == count);  // the model has not kept the callback
  for (const Index stop : {Index{0}, count / 2, count - 1}) {
    reports = 0;
    last = stop;
    CHECK_ERROR(Cancelled, "cancelled", fit());
    CHECK(reports == stop + 1);
  }
}

TEST_CASE_METHOD(Large, "a user's exception leaves the parallel regions of every solver", "[rules]") {
  CAPTURE(method);
  const Threads threads(2);
  bool is_armed = false;
  const auto one = [&](const auto& x) {
    if (is_armed && thread_count() == 1) throw std::domain_error("from a worker");
    return 1 + 0 * x(0);
  };
  recipe.trend = Trend::basis([=](const auto& x) { return std::array{one(x)}; });
  const bool is_series = method == Method::stationary;  // whose kernel holds no function
  const AnyKernel<> k = is_series ? kernel() : weighted(kernel(), one);
  const Model<> model = recipe.fit(k, observe(X, y));
  const VectorXd before = model.predict(Q);
  is_armed = true;
  if (!is_series) CHECK_ERROR(std::domain_error, "from a worker", recipe.fit(k, observe(X, y)));
  CHECK_ERROR(std::domain_error, "from a worker", model.predict(Q.replicate(is_series ? 70000 : 3000, 1)));
  is_armed = false;
  CHECK(model.predict(Q) == before);
}

TEST_CASE_METHOD(Large, "two threads give the answers of one, and the same bits in every run", "[rules][F35]") {
  CAPTURE(method);
  const MatrixXd many = random_uniform(method == Method::iterative ? 16 : 1000, 2, 4);
  const auto answers = [&](Index count) {
    const Threads threads(count);
    const Model<> model = fit();
    MatrixXd both(many.rows(), 2);
    both << model.predict(many), spread(model, many);
    return both;
  };
  const MatrixXd threaded = answers(2);
  CHECK(threaded == answers(2));
  CHECK(relative_error(threaded, answers(1)) < 100 * default_tolerance<double>);
}

}  // namespace mercer::test::rules
