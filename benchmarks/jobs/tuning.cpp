// Maximises the likelihood over a length scale for each axis, the variance and the noise.
#include <mercer/tune.hpp>

#include "support/job.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& inputs) {
    const Eigen::MatrixXd& X = inputs.matrix("x");
    const GaussianProcess process(Matern({.nu = 2.5, .length_scale = Eigen::VectorXd::Ones(X.cols())}));
    return Eigen::MatrixXd::Constant(1, 1, tune(process, observe(X, inputs.vector("y"))).report.log_likelihood);
  });
}
