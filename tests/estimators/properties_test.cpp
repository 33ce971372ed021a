// Laws that hold for every estimator, over seeded random combinations of kernel, operator, trend and scalar.
#include <Eigen/Cholesky>
#include <mercer/io.hpp>
#include <sstream>

#include "support/estimators.hpp"

namespace mercer::test::properties {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Index n = 48;
constexpr Index with_operator = 12;
constexpr double noise = 0.05;

Indices first_rows(Index count) {
  Indices rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

/// A problem on the unit square, and the units in which it is handed to mercer.
template <class Scalar>
struct Case {
  Method method;
  std::uint64_t seed;
  int kernel_kind = needs_features(method) ? 5
                    : method == Method::stationary
                        ? 6
                        : static_cast<int>(Random(seed, 1).below(method == Method::compact ? 2 : 6));
  int operator_kind = static_cast<int>(Random(seed, 2).below(method == Method::stationary ? 3 : 4));
  Trend trend = std::array{Trend::none, Trend::constant, Trend::linear}[Random(seed, 3).below(3)];
  MatrixXd X = on_lattice(n, seed);
  VectorXd y = random_normal(n, 1, seed);
  double offset = 0;
  double length = 1;
  double height = 1;

  /// Distinct points on which shifts and powers of two are exact in float too.
  static MatrixXd on_lattice(Index count, std::uint64_t seed) {
    const Indices cells = Random(seed).subset(64, count);
    MatrixXd points = (8 * random_uniform(count, 2, seed).array() + 4).floor();
    for (Index i = 0; i < count; ++i)
      points.row(i) += 16 * Eigen::Vector<Index, 2>(cells[i] % 8, cells[i] / 8).cast<double>();
    return points / 128;
  }

  [[nodiscard]] Matrix<Scalar> placed(const MatrixXd& points) const {
    return (length * (points.array() + offset)).cast<Scalar>();
  }

  [[nodiscard]] AnyKernel<Scalar> kernel() const {
    const double variance = height * height;
    Wendland<Scalar> compact({3, 0.5 * length, variance});
    Matern<Scalar> matern({2.5, {0.15 * length, 0.25 * length}, variance});
    if (kernel_kind == 0) return compact;
    if (kernel_kind == 1) return compact * Periodic<Scalar>({.period = 2 * length});
    if (kernel_kind == 2) return matern;
    if (kernel_kind == 3) return Matern<Scalar>({2.8, 0.15 * length, variance});
    if (kernel_kind == 4) return matern + on_columns(RationalQuadratic<Scalar>({2, length, variance}), {1});
    if (kernel_kind == 6) return SquaredExponential<Scalar>({0.4 * length, variance});
    const NeumannBox box(length * (offset - 0.25) * Eigen::Vector2d::Ones(),
                         length * (offset + 1.25) * Eigen::Vector2d::Ones());
    return SpectralKernel<Scalar>(box, SobolevDecay{2, 0.08 * length, variance / 30}, {.modes = 17});
  }

  /// In the units of the values, so that one noise suits all rows.
  [[nodiscard]] Operator op(const MatrixXd& points) const {
    const double unit = length / 8;
    if (operator_kind == 0) return 2 * identity();
    if (operator_kind == 1) return unit * partial(1);
    if (operator_kind == 2) return identity() - unit * unit * laplacian();
    return unit * directional(points) + coefficient(points.col(0));
  }

  /// The listed rows as blocks of `run` rows at most. The last rows observe the operator.
  [[nodiscard]] Observations<Scalar> data(const Indices& order, Index run = n) const {
    Observations<Scalar> all;
    for (auto first = order.begin(); first != order.end();) {
      const bool is_plain = *first < n - with_operator;
      const auto last = std::find_if(first, first + std::min(run, order.end() - first),
                                     [&](Index i) { return (i < n - with_operator) != is_plain; });
      const MatrixXd points = gather_rows<double>(X, {first, last});
      all += observe(is_plain ? identity() : op(points), placed(points),
                     (height * gather_rows<double>(y, {first, last})).template cast<Scalar>());
      first = last;
    }
    return all;
  }

  [[nodiscard]] Model<Scalar> fit() const { return fit(data(first_rows(n))); }

  [[nodiscard]] Model<Scalar> fit(const Observations<Scalar>& rows) const {
    const Recipe recipe{.method = method,
                        .noise = noise * height * height,
                        .trend = trend,
                        .inducing_points = placed(on_lattice(20, 0)),
                        .neighbours = n - 2,
                        .batch_size = 20};
    return recipe.fit(kernel(), rows);
  }

  /// Means, and deviations where there are any, in the units of the unit problem.
  [[nodiscard]] MatrixXd answers(const Model<Scalar>& model) const {
    const Matrix<Scalar> Q = placed(on_lattice(9, 99));
    Matrix<Scalar> both(Q.rows(), 2);
    both << model.predict(Q), method == Method::bounded ? model.power_function(Q) : model.variance(Q).cwiseSqrt();
    return both.template cast<double>() / height;
  }
};

template <class Scalar>
void check_invariances(const Case<Scalar>& problem, const MatrixXd& expected, double tolerance) {
  Case<Scalar> moved = problem;
  const bool is_single = std::is_same_v<Scalar, float>;
  moved.offset = is_single ? 1024 : 1048576;
  moved.length = is_single ? 0x1p-6 : 0x1p-30;
  moved.height = is_single ? 0x1p8 : 0x1p40;
  CHECK(relative_error(moved.answers(moved.fit()), expected) < tolerance);

  // Vecchia's order breaks ties by the row's number, so it changes within its approximation.
  const auto shuffled = problem.data(Random(problem.seed).subset(n, n), 3);
  CHECK(relative_error(problem.answers(problem.fit(shuffled)), expected) <
        (problem.method == Method::vecchia ? 0.05 : tolerance));

  Case<Scalar> other = problem;
  other.y = random_normal(n, 1, 1000);
  Case<Scalar> sum = problem;
  sum.y = problem.y - 3 * other.y;
  CHECK(relative_error(sum.answers(sum.fit()).col(0), expected.col(0) - 3 * other.answers(other.fit()).col(0)) <
        tolerance);
}

TEMPLATE_TEST_CASE("units, order and splitting change nothing, and fits are linear", "[properties]", double, float) {
  const double tolerance = 300 * default_tolerance<TestType>;  // the condition of these systems
  for (const Method method : methods) {
    for (std::uint64_t round = 0; round < 4; ++round) {
      const Case<TestType> problem{method, 100 * round + static_cast<std::uint64_t>(method)};
      CAPTURE(method, problem.seed, problem.kernel(), problem.operator_kind, problem.trend.degree);
      const Model<TestType> model = problem.fit();
      const MatrixXd answers = problem.answers(model);
      check_invariances(problem, answers, tolerance);

      std::stringstream file;
      save(model, file);
      CHECK(problem.answers(load<TestType>(file)) == answers);

      const bool is_exact = needs_features(method) ||
                            among(method, {Method::iterative, Method::bounded, Method::compact, Method::stationary});
      Case<TestType> twin = problem;
      twin.method = method == Method::svgp ? Method::vfe : Method::dense;
      if (is_exact || method == Method::svgp) CHECK(relative_error(answers, twin.answers(twin.fit())) < tolerance);
    }
  }
}

TEST_CASE("derivatives match differences, and variance falls with more data", "[properties]") {
  const MatrixXd Q = 0.1 + 0.8 * random_uniform(7, 2, 5).array();
  const Eigen::RowVector2d step(1e-5, 0);
  for (const Method method : methods) {
    for (std::uint64_t round = 4; round < 7; ++round) {
      const Case<double> problem{method, 100 * round + static_cast<std::uint64_t>(method)};
      CAPTURE(method, problem.seed, problem.kernel(), problem.operator_kind, problem.trend.degree);
      const Model<double> model = problem.fit();
      // Vecchia regresses a slope on its neighbours apart from the value, so the two agree only as it approximates.
      const double slack = method == Method::vecchia ? 0.05 : 1e-6;
      const VectorXd slopes = (model.predict(Q.rowwise() + step) - model.predict(Q.rowwise() - step)) / 2e-5;
      CHECK(relative_error(model.predict(partial(0), Q), slopes) < slack);
      if (method == Method::svgp || method == Method::bounded) continue;

      const Model<double> fewer = problem.fit(problem.data(first_rows(30)));
      CHECK(model.power_function(Q).minCoeff() >= 0);
      CHECK((model.power_function(Q) - fewer.power_function(Q)).maxCoeff() < slack);
      const VectorXd rises = (model.variance(Q.rowwise() + step) - model.variance(Q.rowwise() - step)) / 2e-5;
      CHECK(relative_error(model.variance_gradient(Q).col(0), rises) < 10 * slack);
    }
  }
}

TEST_CASE("95% intervals cover 95% of draws from the prior", "[properties]") {
  constexpr Index draws = 300;
  for (const Method method : {Method::dense, Method::iterative, Method::vecchia, Method::compact}) {
    Case<double> problem{method, 700 + static_cast<std::uint64_t>(method)};
    CAPTURE(method, problem.kernel(), problem.operator_kind);
    const MatrixXd Q = random_uniform(10, 2, 1);
    Rows<double> all = problem.data(first_rows(n)).rows();
    all.append(Functionals<double>(SharedMatrix<double>::of(Q)));
    MatrixXd covariance = gram_matrix(problem.kernel().node(), all, all);
    covariance.diagonal().head(n).array() += noise;
    const MatrixXd truth = covariance.llt().matrixL() * random_normal(all.size(), draws, 2);
    const Model<double> model = problem.fit();
    const Eigen::ArrayXd reach = 1.959964 * model.variance(Q).cwiseSqrt();
    Index covered = 0;
    for (Index k = 0; k < draws; ++k) {
      covered += ((model.refit(truth.col(k).head(n)).predict(Q) - truth.col(k).tail(10)).array().abs() < reach).count();
    }
    // Four standard errors, if only half of the ten queries were independent.
    CHECK(std::abs(static_cast<double>(covered) / (10 * draws) - 0.95) < 4 * std::sqrt(0.95 * 0.05 / (5 * draws)));
  }
}

TEST_CASE("each call works or is refused with its reason", "[properties]") {
  for (const Method method : methods) {
    Case<double> problem{method, 1};
    const bool is_series = needs_features(method) || method == Method::stationary;
    if (!is_series) problem.kernel_kind = 0;
    if (is_series) problem.trend = Trend::constant;  // the only one that a spectral operator takes
    CAPTURE(method);
    const Model<double> model = problem.fit();
    const MatrixXd Q = random_uniform(3, 2, 1);
    const auto expect = [](const char* name, bool refused, const auto& call) {
      const std::string message = message_of<InvalidInput>(call);
      CAPTURE(name, message);
      CHECK(message.empty() != refused);
    };
    const bool is_general = among(method, {Method::svgp, Method::bounded});
    const bool has_no_rows = is_general || is_series || has_inducing_points(method);
    expect("sample", method == Method::bounded, [&] { (void)model.sample(Q, 2, 0); });
    expect("covariance", method == Method::bounded, [&] { (void)model.covariance(Q); });
    expect("likelihood", method == Method::bounded, [&] { (void)model.log_marginal_likelihood(); });
    expect("leave_one_out", has_no_rows, [&] { (void)model.leave_one_out(); });
    expect("refit", has_no_rows, [&] { (void)model.refit(problem.y); });
    expect("update", is_general, [&] { (void)model.update(observe(Q, Q.col(0))); });
    expect("error_bound", among(method, {Method::svgp, Method::vecchia}), [&] { (void)model.error_bound(Q, 1e6, 1); });
    expect("spectral operator", !needs_features(method),
           [&] { (void)problem.fit(observe(fractional_laplacian(0.5), Q, Q.col(0))); });
    expect("no rows", true, [&] { (void)problem.fit({}); });
    expect("wrong dimension", true, [&] { (void)model.predict(Q.transpose()); });
    expect("infinite query", true, [&] { (void)model.predict(Q / 0.0); });
  }
}

}  // namespace mercer::test::properties
