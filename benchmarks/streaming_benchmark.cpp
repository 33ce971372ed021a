// −Δu = f from up to a billion noisy samples of f, generated and summed a chunk at a time.
#include <benchmark/benchmark.h>

#include <mercer/mercer.hpp>
#include <numbers>

#include "support/peak_memory.hpp"

namespace mercer::benchmarks::streaming {

constexpr double pi = std::numbers::pi;

/// sin πx on [0, 2], in single precision, which vectorises: generating must not outweigh summing.
template <class Column>
Eigen::ArrayXd sine(const Column& x) {
  const Eigen::ArrayXf angle = (pi * x.array()).template cast<float>();
  return Eigen::ArrayXf(angle.sin()).cast<double>();
}

/// Uniform points in [0, 2]², and f = 2π² sin πx sin πy with uniform noise of variance 0.1.
void generate(Index chunk, Eigen::MatrixXd& X, Eigen::VectorXd& y) {
  parallel_blocks(X.rows(), 4096, infinite, [&](Index start, Index size) {
    Random random(chunk, start);
    for (Index i = start; i < start + size; ++i) {
      X(i, 0) = 2 * random.uniform();
      X(i, 1) = 2 * random.uniform();
      y(i) = std::sqrt(1.2) * (random.uniform() - 0.5);
    }
    y.segment(start, size).array() +=
        2 * pi * pi * sine(X.col(0).segment(start, size)) * sine(X.col(1).segment(start, size));
  });
}

void stream_poisson(benchmark::State& state) {
  constexpr Index chunk = 2'000'000;
  const SpectralKernel kernel(DirichletBox({0, 0}, {2, 2}), SobolevDecay{.order = 4, .length_scale = 0.5},
                              {.modes = 64});
  const SobolevRidge estimator(kernel, {.tolerance = 1e-6});
  const Eigen::MatrixXd Q = 2 * random_uniform(100'000, 2, 1);
  Eigen::MatrixXd X(chunk, 2);
  Eigen::VectorXd y(chunk);
  for ([[maybe_unused]] auto run : state) {
    Accumulator sums = estimator.accumulator();
    while (sums.size() < state.range(0)) {
      generate(sums.size(), X, y);
      sums.add(observe(-laplacian(), X, y));
    }
    const Eigen::ArrayXd error = sums.fit().predict(Q).array() - (pi * Q.array()).sin().rowwise().prod();
    state.counters["rms_error"] = std::sqrt(error.square().mean());
  }
  state.counters["peak_MB"] = peak_megabytes();
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(stream_poisson)
    ->RangeMultiplier(10)
    ->Range(10'000'000, 1'000'000'000)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

}  // namespace mercer::benchmarks::streaming
