// What an entry of a Gram matrix costs, for each closed-form kernel and under operators.
#include <benchmark/benchmark.h>

#include <mercer/mercer.hpp>

namespace mercer::benchmarks::kernels {

/// One tile on one thread; the argument is the dimension.
template <class Scalar>
void entries(benchmark::State& state, const AnyKernel<Scalar>& kernel, const Operator& op) {
  const auto rows = [&](std::uint64_t seed) {
    return place("entries", "X", op, SharedMatrix<Scalar>(random_uniform<Scalar>(tile_size, state.range(0), seed)));
  };
  const Functionals<Scalar> a = rows(1);
  const Functionals<Scalar> b = rows(2);
  Matrix<Scalar> tile(tile_size, tile_size);
  for ([[maybe_unused]] auto iteration : state) {
    kernel.node().tile(a, b, tile);
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * tile.size());
}

BENCHMARK_CAPTURE(entries, matern_2_5, Matern(), identity())->Arg(2)->Arg(8)->Arg(50);
BENCHMARK_CAPTURE(entries, matern_2_5_float, Matern<float>(), identity())->Arg(2);
BENCHMARK_CAPTURE(entries, matern_1_3, Matern({.nu = 1.3}), identity())->Arg(2);
BENCHMARK_CAPTURE(entries, matern_2_5_laplacians, Matern(), laplacian())->Arg(2);
BENCHMARK_CAPTURE(entries, matern_4_5_laplacians, Matern({.nu = 4.5}), laplacian())->Arg(2);
BENCHMARK_CAPTURE(entries, matern_3_3_laplacians, Matern({.nu = 3.3}), laplacian())->Arg(2);
BENCHMARK_CAPTURE(entries, squared_exponential, SquaredExponential(), identity())->Arg(2);
BENCHMARK_CAPTURE(entries, rational_quadratic, RationalQuadratic(), identity())->Arg(2);
BENCHMARK_CAPTURE(entries, periodic, Periodic(), identity())->Arg(1);
BENCHMARK_CAPTURE(entries, wendland, Wendland(), identity())->Arg(2);
BENCHMARK_CAPTURE(entries, thin_plate, ThinPlate(), identity())->Arg(2);

}  // namespace mercer::benchmarks::kernels
