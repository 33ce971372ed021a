// mercer's side of kernel_product.py.
#include <mercer/mercer.hpp>

#include "support/job.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  return benchmarks::run_job(argc, argv, [](const benchmarks::Inputs& in) {
    const Matern kernel({.nu = 2.5, .length_scale = in.number("length")});
    const Functionals<double> rows(SharedMatrix<double>::of(in.matrix("x")));
    return symmetric_gram_product<double>(kernel.node(), rows, in.vector("v"));
  });
}
