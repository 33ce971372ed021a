// mercer's side of nystrom.py.
#include <mercer/mercer.hpp>

#include "support/job.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& in) {
    const Nystrom estimator(Matern({.nu = 2.5, .length_scale = in.number("length")}),
                            {.noise_variance = in.number("noise"), .inducing_points = in.matrix("inducing")});
    return estimator.fit(observe(in.matrix("x"), in.vector("y"))).predict(in.matrix("queries"));
  });
}
