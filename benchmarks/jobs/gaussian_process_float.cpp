// An exact Gaussian process in single precision.
#include "jobs/_regression.hpp"

int main(int argc, char** argv) {
  return mercer::benchmarks::run_job(argc, argv, mercer::benchmarks::mean_and_variance<float>);
}
