// The cost of a Gram entry on the sphere and of the network kernels beside Matern 5/2's, and that of features.
#include <benchmark/benchmark.h>

#include <mercer/mercer.hpp>

namespace mercer::benchmarks::sphere {

Eigen::MatrixXd points(Index count) { return random_normal(count, 3, 1).rowwise().normalized(); }

void count_entries(benchmark::State& state, Index entries) {
  state.counters["entry"] = {static_cast<double>(entries),
                             benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

/// One tile on one thread, in the cache, so that the speed of memory does not hide the differences.
void entries(benchmark::State& state, const AnyKernel<>& kernel, const Operator& op = identity()) {
  const Rows<double> rows = place("benchmark", "X", op, SharedMatrix<double>(points(tile_size)));
  Eigen::MatrixXd G = gram_matrix(kernel.node(), rows, rows);
  for ([[maybe_unused]] const auto turn : state) fill_gram<double>(kernel.node(), rows, rows, G);
  count_entries(state, G.size());
}

SpectralKernel<> harmonics(Index degree, double order) {
  return {Sphere(), SobolevDecay{.order = order}, {.modes = degree}};
}

int argument(const benchmark::State& state) { return static_cast<int>(state.range(0)); }

void matern(benchmark::State& state) { entries(state, Matern()); }
void sphere(benchmark::State& state) { entries(state, harmonics(state.range(0), 2)); }
void sphere_without_decay(benchmark::State& state) { entries(state, harmonics(state.range(0), 0)); }
void arc_cosine(benchmark::State& state) { entries(state, ArcCosine({.degree = argument(state)})); }
void neural_tangent(benchmark::State& state) { entries(state, NeuralTangent({.degree = argument(state)})); }

void matern_laplacians(benchmark::State& state) { entries(state, Matern(), laplacian()); }
void sphere_laplacians(benchmark::State& state) { entries(state, harmonics(500, 4), laplacian()); }
void arc_cosine_laplacians(benchmark::State& state) { entries(state, ArcCosine({.degree = 3}), laplacian()); }

void features(benchmark::State& state, const AnyKernel<>& kernel) {
  const Functionals<double> rows(SharedMatrix<double>(points(512)));
  const auto source = kernel.node().features(3);
  Eigen::MatrixXd Psi(rows.size(), source->size());
  for ([[maybe_unused]] const auto turn : state) source->fill(rows, Psi);
  count_entries(state, Psi.size());
}

void harmonic_features(benchmark::State& state) { features(state, harmonics(64, 2)); }
void relu_features(benchmark::State& state) { features(state, RandomReluFeatures({.degree = 3, .count = 4096})); }
void fourier_features(benchmark::State& state) { features(state, RandomFourierFeatures({.count = 4096})); }

void learn_spectrum(benchmark::State& state) {
  const Eigen::MatrixXd X = points(state.range(0));
  for ([[maybe_unused]] const auto turn : state) {
    benchmark::DoNotOptimize(empirical_spectrum(Matern({.nu = 1.5}), X, {.rank = 128}));
  }
}

BENCHMARK(matern)->UseRealTime();
BENCHMARK(sphere)->Arg(8)->Arg(64)->Arg(500)->Arg(1800)->UseRealTime();
BENCHMARK(sphere_without_decay)->Arg(500)->Arg(1800)->UseRealTime();
BENCHMARK(arc_cosine)->Arg(0)->Arg(4)->UseRealTime();
BENCHMARK(neural_tangent)->Arg(1)->Arg(4)->UseRealTime();
BENCHMARK(matern_laplacians)->UseRealTime();
BENCHMARK(sphere_laplacians)->UseRealTime();
BENCHMARK(arc_cosine_laplacians)->UseRealTime();
BENCHMARK(harmonic_features)->UseRealTime();
BENCHMARK(relu_features)->UseRealTime();
BENCHMARK(fourier_features)->UseRealTime();
BENCHMARK(learn_spectrum)->Arg(1000)->Arg(10000)->Arg(100000)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace mercer::benchmarks::sphere
