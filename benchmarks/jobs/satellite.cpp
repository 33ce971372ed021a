// The satellite competition: learn a model from the training pixels, then mean and variance.
#include <mercer/sparse.hpp>
#include <mercer/tune.hpp>

#include "support/job.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& inputs) {
    const auto data = observe(inputs.matrix("x"), inputs.vector("y"));
    const auto kernel = Matern({.nu = 1.5, .length_scale = {1, 1}}) + Matern({.nu = 0.5, .length_scale = {10, 10}});
    const Vecchia start(kernel, {.trend = Trend::constant});
    const Model<double> model = tune(start, data).estimator.fit(data);
    const Eigen::MatrixXd& Q = inputs.matrix("queries");
    Eigen::MatrixXd answer(Q.rows(), 2);
    answer << model.predict(Q), model.predictive_variance(Q);
    return answer;
  });
}
