// Draws from the posterior of an exact Gaussian process.
#include "jobs/_regression.hpp"

int main(int argc, char** argv) {
  using namespace mercer::benchmarks;
  return run_job(argc, argv,
                 [](const Inputs& in) { return fit_process(in).sample(in.matrix("queries"), in.count("draws"), 0); });
}
