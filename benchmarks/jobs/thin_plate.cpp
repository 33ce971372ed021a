// A thin-plate spline through scattered points, evaluated at many others.
#include <mercer/mercer.hpp>

#include "support/job.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& inputs) {
    const Model<double> spline = MinNormInterpolator(ThinPlate()).fit(observe(inputs.matrix("x"), inputs.vector("y")));
    return spline.predict(inputs.matrix("queries"));
  });
}
