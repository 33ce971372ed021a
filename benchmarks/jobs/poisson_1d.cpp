// Poisson's equation on an interval, from noisy samples.
#include "jobs/_poisson.hpp"

int main(int argc, char** argv) { return mercer::benchmarks::run_job(argc, argv, mercer::benchmarks::solve_poisson); }
