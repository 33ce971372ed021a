// The exact fit of kin40k by the iterative solver, beside conjugate gradients with no preconditioner.
#include <benchmark/benchmark.h>

#include <mercer/mercer.hpp>

#include "support/data.hpp"
#include "support/peak_memory.hpp"

namespace mercer::benchmarks::iterative {

struct Kin40k {
  static constexpr double noise = 1e-3;
  static constexpr double tolerance = 1e-8;

  examples::Table table = examples::load_data("kin40k");
  Eigen::MatrixXd train = table.where_not("fold", 0).values;
  Eigen::MatrixXd held_out = table.where("fold", 0).values;
  Matern<> kernel{{.nu = 1.5, .length_scale = 5, .variance = 3}};
};

void preconditioned(benchmark::State& state, const Kin40k& set) {
  for ([[maybe_unused]] auto iteration : state) {
    const auto model = GaussianProcess(set.kernel, {.noise_variance = Kin40k::noise, .tolerance = Kin40k::tolerance})
                           .fit(observe(set.train.leftCols(8), set.train.col(8)));
    const Eigen::VectorXd errors = model.predict(set.held_out.leftCols(8)) - set.held_out.col(8);
    state.counters["steps"] = static_cast<double>(model.report().iterations);
    state.counters["test_rmse"] = errors.norm() / std::sqrt(errors.size());
    state.counters["peak_MB"] = peak_megabytes();
  }
}

/// Stops after the given number of steps, and reports the residual that is left.
void plain(benchmark::State& state, const Kin40k& set) {
  const Rows<double> rows = observe(set.train.leftCols(8), set.train.col(8)).rows();
  const auto multiply = [&](const Eigen::MatrixXd& V) -> Eigen::MatrixXd {
    return symmetric_gram_product<double>(set.kernel.node(), rows, V) + Kin40k::noise * V;
  };
  for ([[maybe_unused]] auto iteration : state) {
    const auto result = linalg::pcg<double>({multiply}, set.train.col(8), {Kin40k::tolerance, state.range(0)});
    state.counters["steps"] = static_cast<double>(result.iterations);
    state.counters["residual"] = result.residual;
  }
}

template <void (*Run)(benchmark::State&, const Kin40k&)>
void on_kin40k(benchmark::State& state) {
  try {
    Run(state, Kin40k());
  } catch (const Error& error) {
    state.SkipWithError(error.what());
  }
}

BENCHMARK(on_kin40k<preconditioned>)
    ->Name("kin40k/preconditioned")
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK(on_kin40k<plain>)->Name("kin40k/plain")->Arg(500)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace mercer::benchmarks::iterative
