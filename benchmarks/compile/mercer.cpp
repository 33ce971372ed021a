// A program with one kernel and one estimator; with MORE_KERNELS, four more kernels.
#include <iostream>
#include <mercer/mercer.hpp>

int main() {
  using namespace mercer;
  const Eigen::MatrixXd X = Eigen::MatrixXd::Random(20, 2);
  const auto fit = [&](const auto& kernel) {
    const Model<double> model = GaussianProcess(kernel, {.noise_variance = 0.1}).fit(observe(X, X.col(0)));
    std::cout << model.predict(X).sum() + model.variance(X).sum() << '\n';
  };
  fit(Matern{});
#ifdef MORE_KERNELS
  fit(SquaredExponential{});
  fit(RationalQuadratic{});
  fit(Periodic{});
  fit(ThinPlate{});
#endif
}
