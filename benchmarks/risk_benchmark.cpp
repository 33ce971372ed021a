// The risk module at 1,000 points and 8,000 modes beside forming the Gram matrix, and the estimate against the modes.
#include <benchmark/benchmark.h>

#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>

namespace {

using namespace mercer;

constexpr Index points = 1000;
constexpr Index modes = 8000;

/// Fourier modes at random points.
const Eigen::MatrixXd& features() {
  static const Eigen::MatrixXd Psi = SpectralKernel(Torus(0, 1), SobolevDecay{}, {.modes = modes / 2})
                                         .features(random_uniform(points, 1, 1))
                                         .leftCols(modes);
  return Psi;
}

risk::Problem<double> power_law(Index count, double a, double gamma) {
  const Eigen::ArrayXd i = Eigen::ArrayXd::LinSpaced(count, 1, static_cast<double>(count));
  return {.eigenvalues = i.pow(-a), .target = i.square().inverse(), .gamma = gamma};
}

void gram_matrix_by_product(benchmark::State& state) {
  const Eigen::MatrixXd& Psi = features();
  const Eigen::VectorXd s = power_law(modes, 2, 0).eigenvalues;
  for ([[maybe_unused]] const auto run : state) {
    const Eigen::MatrixXd scaled = Psi * s.asDiagonal();
    benchmark::DoNotOptimize(linalg::product<double>(scaled, Psi.transpose()));
  }
}

void exact(benchmark::State& state, double a, double gamma) {
  const Eigen::MatrixXd& Psi = features();
  const risk::Problem<double> problem = power_law(modes, a, gamma);
  for ([[maybe_unused]] const auto run : state) benchmark::DoNotOptimize(risk::exact(problem, Psi));
}

void bounds(benchmark::State& state, double a, double gamma) {
  const Eigen::MatrixXd& Psi = features();
  const risk::Problem<double> problem = power_law(modes, a, gamma);
  for ([[maybe_unused]] const auto run : state) benchmark::DoNotOptimize(risk::bounds(problem, Psi));
}

void estimate(benchmark::State& state) {
  const risk::Problem<double> problem = power_law(state.range(0), 2, 1e-4);
  for ([[maybe_unused]] const auto run : state) benchmark::DoNotOptimize(risk::estimate(problem, points));
  state.SetComplexityN(state.range(0));
}

void in_wall_time(benchmark::internal::Benchmark* run) { run->UseRealTime()->Unit(benchmark::kMillisecond); }

BENCHMARK(gram_matrix_by_product)->Apply(in_wall_time);
BENCHMARK_CAPTURE(exact, ridge, 2, 1e-4)->Apply(in_wall_time);
BENCHMARK_CAPTURE(exact, interpolation, 2, 0)->Apply(in_wall_time);
BENCHMARK_CAPTURE(exact, steep_interpolation, 4, 0)->Apply(in_wall_time);
BENCHMARK_CAPTURE(bounds, ridge, 2, 1e-4)->Apply(in_wall_time);
BENCHMARK_CAPTURE(bounds, interpolation, 2, 0)->Apply(in_wall_time);
BENCHMARK(estimate)->RangeMultiplier(10)->Range(10000, 10000000)->Complexity(benchmark::oN)->Apply(in_wall_time);

}  // namespace
