// A program with one kernel and one estimator. It prints a sum of answers, then the seconds of three jobs.
#include <iomanip>
#include <iostream>
#include <mercer/mercer.hpp>

namespace {

using namespace mercer;

struct Answer {
  double sum = 0;
  double seconds = infinite;
};

double fit_and_ask(const AnyKernel<double>& kernel, const Eigen::MatrixXd& X) {
  const Model<double> model = GaussianProcess(kernel, {.noise_variance = 0.01}).fit(observe(X, X.col(0)));
  const auto Q = X.topRows(1000);
  return model.predict(Q).sum() + model.variance(Q).sum();
}

/// The best of three runs of `copies` fits, which the program's own loop spreads over its threads.
Answer timed(Index rows, Index dimension, Index copies) {
  const Eigen::MatrixXd X = random_uniform(rows, dimension, 1);
  Answer answer;
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    Eigen::VectorXd sums(copies);
#ifdef _OPENMP
#pragma omp parallel for if (copies > 1)
#endif
    for (Index copy = 0; copy < copies; ++copy) sums(copy) = fit_and_ask(Matern({.nu = 3.5}), X);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    answer = {sums.mean(), std::min(answer.seconds, elapsed.count())};
  }
  return answer;
}

}  // namespace

int main() {
  const Answer dense = timed(4000, 6, 1);
  const Answer looped = timed(4000, 6, 4);
  const Answer spectral = timed(3'000'000, 1, 1);
  std::cout << std::setprecision(12) << dense.sum + looped.sum + spectral.sum << std::setprecision(2) << ' '
            << dense.seconds << ' ' << looped.seconds / 4 << ' ' << spectral.seconds << '\n';
#ifdef FOUR_MORE_KERNELS
  const Eigen::MatrixXd X = random_uniform(1000, 2, 1);
  std::cout << fit_and_ask(SquaredExponential{}, X) + fit_and_ask(RationalQuadratic{}, X) + fit_and_ask(Periodic{}, X) +
                   fit_and_ask(ThinPlate{}, X);
#endif
}
