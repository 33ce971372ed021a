// The dense solver from tiny problems to large ones, beside the same formulas written by hand in Eigen.
#include <benchmark/benchmark.h>

#include <Eigen/Cholesky>
#include <mercer/mercer.hpp>

#include "support/peak_rate.hpp"

namespace mercer::benchmarks::dense {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double length = 0.3;
constexpr double noise = 0.01;

template <class Scalar>
struct Data {
  explicit Data(const benchmark::State& state) : X(random_uniform<Scalar>(state.range(0), 3, 1)) {}

  Matrix<Scalar> X;
  Vector<Scalar> y = (6 * X.col(0)).array().sin();
  Matrix<Scalar> query = random_uniform<Scalar>(1, 3, 2);
  GaussianProcess<Matern<Scalar>> process{Matern<Scalar>({.length_scale = length}), {.noise_variance = noise}};
};

template <class Call>
void repeat(benchmark::State& state, const Call& call) {
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(call());
}

MatrixXd matern_by_hand(const MatrixXd& A, const MatrixXd& B) {
  MatrixXd K(A.rows(), B.rows());
  for (Index j = 0; j < B.rows(); ++j) K.col(j) = (A.rowwise() - B.row(j)).rowwise().norm() * (std::sqrt(5) / length);
  return (1 + K.array() * (1 + K.array() / 3)) * (-K.array()).exp();
}

VectorXd weights_by_hand(const Data<double>& data) {
  MatrixXd K = matern_by_hand(data.X, data.X);
  K.diagonal().array() += noise;
  return K.llt().solve(data.y);
}

/// The share of the peak rate in double counts only the n³/3 operations of the factorisation.
template <class Scalar>
void dense_fit(benchmark::State& state) {
  const Data<Scalar> data(state);
  repeat(state, [&] { return data.process.fit(observe(data.X, data.y)); });
  static const double peak = peak_rate();
  state.counters["share_of_peak"] = {std::pow(state.range(0), 3) / 3 / peak,
                                     benchmark::Counter::kIsIterationInvariantRate};
}

void dense_fit_by_hand(benchmark::State& state) {
  const Data<double> data(state);
  repeat(state, [&] { return weights_by_hand(data); });
}

void one_prediction(benchmark::State& state) {
  const Data<double> data(state);
  const auto model = data.process.fit(observe(data.X, data.y));
  repeat(state, [&] { return model.predict(data.query); });
}

void one_prediction_by_hand(benchmark::State& state) {
  const Data<double> data(state);
  const VectorXd c = weights_by_hand(data);
  repeat(state, [&] { return VectorXd(matern_by_hand(data.X, data.query).transpose() * c); });
}

void one_variance(benchmark::State& state) {
  const Data<double> data(state);
  const auto model = data.process.fit(observe(data.X, data.y));
  repeat(state, [&] { return model.variance(data.query); });
}

/// Each update is of the model before, as in a control loop.
void one_update(benchmark::State& state) {
  const Data<double> data(state);
  auto model = data.process.fit(observe(data.X, data.y));
  repeat(state, [&] { return model = model.update(observe(data.query, data.y.head(1))); });
}

BENCHMARK(dense_fit<double>)->Arg(20)->Arg(200)->Arg(2000)->Arg(5000)->Arg(10000)->UseRealTime();
BENCHMARK(dense_fit<float>)->Arg(5000)->UseRealTime();
BENCHMARK(dense_fit_by_hand)->Arg(20)->Arg(200)->Arg(2000)->UseRealTime();
BENCHMARK(one_prediction)->Arg(20)->Arg(2000)->UseRealTime();
BENCHMARK(one_prediction_by_hand)->Arg(20)->Arg(2000)->UseRealTime();
BENCHMARK(one_variance)->Arg(20)->Arg(2000)->UseRealTime();
BENCHMARK(one_update)->Arg(200)->Arg(2000)->Arg(4000)->Iterations(20)->UseRealTime();

}  // namespace mercer::benchmarks::dense
