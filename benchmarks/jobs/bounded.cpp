// mercer's side of bounded.py.
#include <mercer/mercer.hpp>

#include "support/job.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& in) {
    return BoundedInterpolator(SquaredExponential({.length_scale = in.number("length")}), {.trend = Trend::constant})
        .fit(within(in.matrix("x"), in.vector("y"), in.number("epsilon")))
        .predict(in.matrix("queries"));
  });
}
