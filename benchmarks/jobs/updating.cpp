// A loop that predicts each new row of an exact Gaussian process, then learns it.
#include "jobs/_regression.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& in) {
    const Index steps = in.count("steps");
    const Index first = in.vector("y").size() - steps;
    Model<double> model = benchmarks::fit_process(in, first);
    Eigen::MatrixXd answer(steps, 2);
    for (Index step = 0; step < steps; ++step) {
      const auto x = in.matrix("x").row(first + step);
      answer.row(step) << model.predict(x), model.variance(x);
      model = model.update(observe(x, in.vector("y").segment(first + step, 1)));
    }
    return answer;
  });
}
