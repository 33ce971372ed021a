// mercer's side of the jobs that fit an exact Gaussian process; see _regression.py.
#pragma once

#include <mercer/mercer.hpp>

#include "support/job.hpp"

namespace mercer::benchmarks {

/// The fit to the first `count` rows, or to all.
template <class Scalar = double>
Model<Scalar> fit_process(const Inputs& in, std::optional<Index> count = {}) {
  const Matern<Scalar> kernel({.nu = 2.5, .length_scale = in.number("length")});
  const Index n = count.value_or(in.vector("y").size());
  return GaussianProcess(kernel, {.noise_variance = in.number("noise")})
      .fit(observe(in.matrix("x").topRows(n).cast<Scalar>(), in.vector("y").head(n).cast<Scalar>()));
}

template <class Scalar>
Eigen::MatrixXd mean_and_variance(const Inputs& in) {
  const Model<Scalar> model = fit_process<Scalar>(in);
  const Matrix<Scalar> Q = in.matrix("queries").cast<Scalar>();
  Matrix<Scalar> answer(Q.rows(), 2);
  answer << model.predict(Q), model.variance(Q);
  return answer.template cast<double>();
}

}  // namespace mercer::benchmarks
