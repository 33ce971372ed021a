// How the sparse estimators scale: kriging with each, and Poisson collocation by Vecchia.
#include <benchmark/benchmark.h>

#include <mercer/sparse.hpp>
#include <numbers>

namespace {

using namespace mercer;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double pi = std::numbers::pi;

VectorXd bump(const MatrixXd& X) { return (pi * X.array()).sin().rowwise().prod(); }

/// The fit to random points of the unit square, then mean and variance at a tenth as many.
template <class E>
void krige(benchmark::State& state, const E& estimator) {
  const MatrixXd X = random_uniform(state.range(0), 2, 1);
  const MatrixXd Q = random_uniform(state.range(0) / 10, 2, 2);
  const VectorXd y = bump(X) + 0.1 * random_normal(X.rows(), 1, 3);
  for ([[maybe_unused]] const auto run : state) {
    const Model<double> model = estimator.fit(observe(X, y));
    benchmark::DoNotOptimize(model.predict(Q));
    benchmark::DoNotOptimize(model.variance(Q));
    state.counters["fit_seconds"] = model.report().seconds;
  }
}

void vecchia(benchmark::State& state) {
  krige(state, Vecchia(Matern({.nu = 0.5, .length_scale = 0.3}), {.noise_variance = 0.01}));
}

/// Hundreds of rows bear on each query.
void vecchia_smooth(benchmark::State& state) {
  krige(state, Vecchia(Matern({.nu = 1.5, .length_scale = 0.3}), {.noise_variance = 0.01}));
}

/// The support holds about 80 points.
void compact(benchmark::State& state) {
  const Wendland kernel({.smoothness = 1, .length_scale = 5 / std::sqrt(state.range(0))});
  krige(state, CompactGaussianProcess(kernel, {.noise_variance = 0.01}));
}

/// −Δu = f on the unit square with u = 0 around it, at the nodes of a grid.
void poisson(benchmark::State& state) {
  const auto side = static_cast<Index>(std::sqrt(state.range(0)));
  const VectorXd t = VectorXd::LinSpaced(side + 2, 0, 1);
  MatrixXd X(side * side, 2);
  MatrixXd B(4 * (side + 1), 2);
  for (Index i = 0; i < X.rows(); ++i) X.row(i) << t(i % side + 1), t(i / side + 1);
  for (Index i = 0; i <= side; ++i) B.middleRows(4 * i, 4) << t(i), 0, 1, t(i), 1 - t(i), 1, 0, 1 - t(i);
  const auto data = observe(-laplacian(), X, 2 * pi * pi * bump(X)) + observe(B, VectorXd::Zero(B.rows()));
  const MatrixXd Q = random_uniform(2000, 2, 1);
  const Vecchia estimator(Matern({.nu = 3.5, .length_scale = 0.3}), {.noise_variance = 0, .neighbours = 60});
  for ([[maybe_unused]] const auto run : state) {
    const Model<double> model = estimator.fit(data);
    state.counters["largest_error"] = (model.predict(Q) - bump(Q)).cwiseAbs().maxCoeff();
    state.counters["iterations"] = static_cast<double>(model.report().iterations);
  }
}

void sizes(benchmark::internal::Benchmark* timed) {
  timed->Arg(10'000)->Arg(30'000)->Arg(100'000)->Unit(benchmark::kMillisecond)->UseRealTime();
}

BENCHMARK(vecchia)->Apply(sizes);
BENCHMARK(vecchia_smooth)->Apply(sizes)->Arg(1'000'000);
BENCHMARK(compact)->Apply(sizes);
BENCHMARK(poisson)->Apply(sizes);

}  // namespace
