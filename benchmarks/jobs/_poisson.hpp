// mercer's side of every Poisson job; see _poisson.py.
#pragma once

#include <mercer/mercer.hpp>

#include "support/job.hpp"

namespace mercer::benchmarks {

inline Eigen::MatrixXd solve_poisson(const Inputs& in) {
  const Eigen::MatrixXd& X = in.matrix("x");
  const SpectralKernel kernel(DirichletBox(0, Eigen::VectorXd::Constant(X.cols(), 2)),
                              SobolevDecay{.order = in.number("order"), .length_scale = in.number("length")},
                              {.modes = in.count("modes")});
  const SobolevRidge ridge(kernel, {.gamma = in.number("gamma"), .tolerance = in.number("tolerance")});
  return ridge.fit(observe(-laplacian(), X, in.vector("y"))).predict(in.matrix("queries"));
}

}  // namespace mercer::benchmarks
