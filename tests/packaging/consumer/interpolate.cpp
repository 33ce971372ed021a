// A user's program: it succeeds if an interpolant reproduces one of its basis functions.
#include <cmath>
#include <iostream>
#include <mercer/mercer.hpp>
#include <numbers>

static_assert(MERCER_VERSION >= 100);

int main() try {
  using namespace mercer;
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(9, 0.1, 0.9);
  const Eigen::VectorXd y = (std::numbers::pi * x).array().sin();
  const SpectralKernel kernel(DirichletBox(0, 1), SobolevDecay{.order = 2}, {.modes = 9});
  const Model<double> model = MinNormInterpolator(kernel).fit(observe(x, y));
  const double error = model.predict(Eigen::VectorXd::Constant(1, 0.25))(0) - std::sqrt(0.5);
  std::cout << "error " << error << '\n';
  return std::abs(error) < 1e-9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
