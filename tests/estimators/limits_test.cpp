// Input past a limit of size or nesting is refused at once. The sizes are beyond any machine, or memory_limit is set.
#include <limits>
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>
#include <mercer/sparse.hpp>
#include <mercer/tune.hpp>

#include "support/test.hpp"

namespace mercer::test::limits {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Any = AnyKernel<double>;

constexpr Index most = std::numeric_limits<Index>::max();

Observations<double> data(Index n, Index dimension = 2, const Operator& op = identity()) {
  return observe(op, random_uniform(n, dimension, 1), VectorXd(random_normal(n, 1, 2)));
}

GaussianProcess<Any> gp(const Any& kernel, GaussianProcessOptions options = {}) {
  options.noise_variance = 0.1;
  return GaussianProcess<Any>(kernel, options);
}

template <class T, class Step>
T repeated(T value, int count, const Step& step) {
  for (int k = 0; k < count; ++k) value = step(value, k);
  return value;
}

Operator power(const Operator& op, int count) {
  return repeated(identity(), count, [&](const Operator& product, int) { return product * op; });
}

Operator sum_of_partials(int axes) {
  return repeated(Operator(), axes, [](const Operator& sum, int axis) { return sum + partial(axis); });
}

Operator product_of_partials(int axes) {
  return repeated(identity(), axes, [](const Operator& product, int axis) { return product * partial(axis); });
}

TEST_CASE("a kernel of too many parts, or nested too deeply, is refused", "[limits][F36]") {
  const Any one = SquaredExponential();
  CHECK_ERROR(InvalidInput, "16384 kernels", repeated(one, 100, [](const Any& k, int) { return k * k; }));
  CHECK_ERROR(InvalidInput, "16384 kernels", repeated(one, 100, [](const Any& k, int) { return k + k; }));
  CHECK_ERROR(InvalidInput, "1001 deep", repeated(one, 1'000'000, [](const Any& k, int) { return 2.0 * k; }));

  // At the limit: the product of 1,001 squared exponentials is another.
  const Any deepest = repeated(one, 1000, [&](const Any& k, int) { return k * one; });
  const VectorXd x = column({0, 0.01, 0.05});
  CHECK(relative_error(deepest(x, x), SquaredExponential({.length_scale = 1 / std::sqrt(1001)})(x, x)) < 1e-11);
}

TEST_CASE("an operator that expands to too many terms is refused", "[limits][F36]") {
  CHECK_ERROR(InvalidInput, "the limit is 16", power(partial(0), 1000));
  CHECK_ERROR(InvalidInput, "multiplied out", power(sum_of_partials(30), 16));
  CHECK_ERROR(InvalidInput, "coefficients and symbols", power(coefficient(VectorXd::Ones(3)), 1000));
  CHECK_ERROR(InvalidInput, "as a sum", directional(MatrixXd::Ones(1, 100'000)));
  CHECK_ERROR(InvalidInput, "at most", partial(Index{1} << 32));

  const Any smooth = SquaredExponential();
  CHECK_ERROR(InvalidInput, "product rule", gp(smooth * smooth).fit(data(3, 16, product_of_partials(16))));
  CHECK_ERROR(InvalidInput, "fewer axes", gp(Periodic()).fit(data(3, 6, power(laplacian(), 6))));
}

TEST_CASE("a power of the Laplacian expands by the multinomial theorem", "[limits]") {
  // Δ⁸ in three dimensions has 45 terms, whose coefficients add up to 3⁸; that of ∂₀⁶∂₁⁶∂₂⁴ is 8! / (3! 3! 2!).
  const Terms terms = expand_laplacians({{.derivative = {.laplacians = 8}}}, 3);
  CHECK(terms.size() == 45);
  double sum = 0;
  for (const Term& term : terms) {
    sum += term.scale;
    const auto along = [&](int axis) {
      return std::count(term.derivative.axes.begin(), term.derivative.axes.end(), axis);
    };
    if (along(0) == 6 && along(1) == 6) CHECK(term.scale == 560);
  }
  CHECK(sum == 6561);
  CHECK_ERROR(InvalidInput, "Laplacians written out", expand_laplacians({{.derivative = {.laplacians = 2}}}, 1000));
}

TEST_CASE("a fit past memory_limit is refused, with what would fit", "[limits][F36]") {
  const Any kernel = Matern();
  const auto rows = data(4000);
  constexpr std::size_t limit = 2'000'000;
  CHECK_ERROR(ResourceError, "Vecchia", gp(kernel, {.solver = Solver::dense, .memory_limit = limit}).fit(rows));
  CHECK_ERROR(ResourceError, "Vecchia", gp(kernel, {.memory_limit = limit}).fit(data(9)).update(rows));
  CHECK_ERROR(ResourceError, "Lower the trend's degree",
              gp(kernel, {.trend = Trend::polynomial(5), .memory_limit = limit}).fit(rows));
  CHECK_ERROR(ResourceError, "lower rank",
              Vfe(kernel, {.noise_variance = 1, .rank = most, .memory_limit = limit}).fit(rows));
  CHECK_ERROR(ResourceError, "lower rank",
              tune(Vfe(kernel, {.rank = most, .memory_limit = limit}), rows,
                   {.progress = [](const Progress&) { return false; }}));
  CHECK_ERROR(ResourceError, "fewer modes",
              gp(SpectralKernel(Torus({0, 0}, {1, 1}), SobolevDecay{}, {.modes = 70}),
                 {.solver = Solver::spectral, .memory_limit = limit})
                  .fit(rows));
  CHECK_ERROR(ResourceError, "the limit is 2000", Vecchia(kernel, {.noise_variance = 1, .neighbours = 3000}).fit(rows));
  CHECK_ERROR(ResourceError, "the limit is 2000", tune(Vecchia(kernel, {.neighbours = most}), rows));
  CHECK_ERROR(InvalidInput, "at most 10000", tune(gp(kernel), rows, {.starts = most}));
}

TEST_CASE("an update is held to the limits of a fit", "[limits]") {
  const Model<> iterated = gp(Matern(), {.memory_limit = 2'000'000}).fit(data(600, 4));
  REQUIRE(iterated.report().solver == Solver::iterative);
  CHECK_ERROR(ResourceError, "would take hours", iterated.update(data(most_iterative_rows, 4)));
}

TEST_CASE("queries and draws beyond any machine are refused", "[limits][F36]") {
  const VectorXd many = VectorXd::LinSpaced(2'000'000, 0, 9);
  const Model<> dense = gp(Matern()).fit(data(9, 1));
  const Model<> on_grid = gp(SquaredExponential(), {.solver = Solver::spectral}).fit(data(9, 1));
  CHECK_ERROR(ResourceError, "at most 500000", dense.sample(many, 1, 0));
  CHECK_ERROR(ResourceError, "fewer points", on_grid.sample(many, 1, 0));
  CHECK_ERROR(ResourceError, "fewer draws", dense.sample(many.head(2), most, 0));
  CHECK_ERROR(ResourceError, "in blocks", on_grid.covariance(many));
  CHECK_ERROR(ResourceError, "in blocks", Matern()(many, many));
  CHECK_ERROR(ResourceError, "Lower rank", empirical_spectrum(Matern(), many, {.rank = most}));
  CHECK_ERROR(ResourceError, "in blocks", random_normal(most, 2, 0));
  CHECK_ERROR(InvalidInput, "at most", funk_hecke([](double t) { return t; }, {.dimension = most}));
  CHECK_ERROR(ResourceError, "nodes in blocks", risk::exact(risk::FeatureProblem<>{many, many, many, many, {}, 0.1}));
}

}  // namespace mercer::test::limits
