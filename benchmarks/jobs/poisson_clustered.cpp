// Poisson's equation on a square, from noisy samples at clustered points.
#include "jobs/_poisson.hpp"

int main(int argc, char** argv) { return mercer::benchmarks::run_job(argc, argv, mercer::benchmarks::solve_poisson); }
