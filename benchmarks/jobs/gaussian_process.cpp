// An exact Gaussian process: the fit, then mean and variance.
#include <mercer/mercer.hpp>

#include "support/job.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& inputs) {
    const Matern kernel({.nu = 2.5, .length_scale = inputs.number("length")});
    const GaussianProcess process(kernel, {.noise_variance = inputs.number("noise")});
    const Model<double> model = process.fit(observe(inputs.matrix("x"), inputs.vector("y")));
    const Eigen::MatrixXd& Q = inputs.matrix("queries");
    Eigen::MatrixXd answer(Q.rows(), 2);
    answer << model.predict(Q), model.variance(Q);
    return answer;
  });
}
