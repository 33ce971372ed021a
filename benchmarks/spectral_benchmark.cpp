// Poisson's equation by a spectral kernel: how the fit and the predictions scale with points, modes and tolerance.
#include <benchmark/benchmark.h>

#include <mercer/mercer.hpp>
#include <numbers>
#include <optional>

namespace {

using namespace mercer;

SpectralKernel<double> kernel_of(Index dimension, Index modes) {
  return {DirichletBox(0, Eigen::VectorXd::Constant(dimension, 2)),
          SobolevDecay{.order = 4, .length_scale = 0.5},
          {.modes = modes}};
}

Observations<double> samples(Index count, Index dimension) {
  constexpr double pi = std::numbers::pi;
  Eigen::MatrixXd X = 2 * random_uniform(count, dimension, 1);
  Eigen::VectorXd y = dimension * pi * pi * (pi * X.array()).sin().rowwise().prod();
  y += std::sqrt(0.1) * random_normal(count, 1, 2);
  return observe(-laplacian(), std::move(X), std::move(y));
}

/// The arguments are the points, the dimension, the modes an axis, and the digits of the tolerance.
void fit(benchmark::State& state, std::optional<double> gamma) {
  const Observations<double> data = samples(state.range(0), state.range(1));
  const SobolevRidge ridge(kernel_of(state.range(1), state.range(2)),
                           {.gamma = gamma, .tolerance = std::pow(10, -state.range(3))});
  for ([[maybe_unused]] const auto run : state) benchmark::DoNotOptimize(ridge.fit(data));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void predict(benchmark::State& state) {
  const Model<double> model = SobolevRidge(kernel_of(2, 64), {.gamma = 1e-7}).fit(samples(100'000, 2));
  const Eigen::MatrixXd Q = 2 * random_uniform(state.range(0), 2, 3);
  for ([[maybe_unused]] const auto run : state) benchmark::DoNotOptimize(model.predict(Q));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void fit_settings(benchmark::internal::Benchmark* runs) {
  runs->ArgNames({"n", "d", "modes", "digits"})->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(fit, by_points, 1e-7)
    ->Apply(fit_settings)
    ->ArgsProduct({{1'000, 10'000, 100'000, 1'000'000, 10'000'000}, {2}, {64}, {6}});
BENCHMARK_CAPTURE(fit, by_modes, 1e-7)
    ->Apply(fit_settings)
    ->ArgsProduct({{1'000'000}, {2}, {16, 32, 128, 256, 512}, {6}});
BENCHMARK_CAPTURE(fit, by_tolerance, 1e-7)->Apply(fit_settings)->ArgsProduct({{10'000'000}, {2}, {64}, {4, 8, 10}});
BENCHMARK_CAPTURE(fit, by_dimension, 1e-7)
    ->Apply(fit_settings)
    ->Args({10'000'000, 1, 4096, 6})
    ->Args({10'000'000, 3, 16, 6});
BENCHMARK_CAPTURE(fit, with_gcv, std::nullopt)
    ->Apply(fit_settings)
    ->ArgsProduct({{100'000, 10'000'000}, {2}, {64}, {6}});
BENCHMARK(predict)
    ->ArgName("queries")
    ->RangeMultiplier(100)
    ->Range(1, 1'000'000)
    ->UseRealTime()
    ->Unit(benchmark::kMicrosecond);

}  // namespace
