// Burgers' equation u_t + u u_x = ν u_xx in space and time at once, by Gauss–Newton steps that are each one linear fit.
#include <iostream>
#include <mercer/mercer.hpp>
#include <numbers>

#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::burgers {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using std::numbers::pi;

constexpr double viscosity = 0.02;

/// The solution for u(0, x) = −sin πx at rows (t, x), from the Cole–Hopf transform by the trapezoidal rule.
VectorXd cole_hopf(const MatrixXd& points) {
  const ArrayXd z = ArrayXd::LinSpaced(301, -7.5, 7.5);
  VectorXd u(points.rows());
  for (Index i = 0; i < u.size(); ++i) {
    const ArrayXd origin = pi * (points(i, 1) - std::sqrt(4 * viscosity * points(i, 0)) * z);
    const ArrayXd weights = (-z.square() - origin.cos() / (2 * pi * viscosity)).exp();
    u(i) = -(origin.sin() * weights).sum() / weights.sum();
  }
  return u;
}

void run() {
  const Range time{0, 1};
  const Range space{-1, 1};
  const MatrixXd X = grid_points({1.0 / 24, 1}, {-0.99, 0.99}, 24, 150);
  const MatrixXd start = grid_points({0, 0}, space, 1, 150);
  const MatrixXd walls = grid_points({1.0 / 24, 1}, space, 24, 2);
  const auto conditions = observe(start, -(pi * start.col(1)).array().sin()) + observe(walls, VectorXd::Zero(48));
  const MinNormInterpolator estimator(Matern({.nu = 4.5, .length_scale = {0.6, 0.12}}));

  Model<double> model;
  VectorXd u = VectorXd::Zero(X.rows());
  VectorXd u_x = u;
  for (int step = 1; step <= 12; ++step) {
    // About the last iterate v, u u_x is v u_x + v_x u − v v_x.
    const Operator linearised = partial(0) + coefficient(u) * partial(1) + coefficient(u_x) - viscosity * partial(1, 1);
    model = estimator.fit(observe(linearised, X, u.cwiseProduct(u_x)) + conditions);
    const VectorXd last = std::exchange(u, model.predict(X));
    u_x = model.predict(partial(1), X);
    const double change = (u - last).cwiseAbs().maxCoeff();
    std::cout << "step " << step << ": change " << change << '\n';
    if (change < 1e-6) break;
  }

  const MatrixXd Q = grid_points(time, space, 120, 240);
  const VectorXd solution = model.predict(Q);
  const VectorXd error = solution - cole_hopf(Q);
  std::cout << "largest error " << error.cwiseAbs().maxCoeff() << '\n';

  Panel slices({.title = "The front steepens", .x_label = "x", .y_label = "u"});
  for (const double t : {0.0, 0.25, 0.5, 1.0}) {
    const MatrixXd line = grid_points({t, t}, space, 1, 400);
    slices.line(line.col(1), model.predict(line), {.label = join_text("t = ", t)});
  }
  save_figure(picture_path("burgers"),
              {Panel({.title = "Solution", .x_label = "t", .y_label = "x"}).image(Q, solution, {.diverging = true}),
               slices, Panel({.title = "Error", .x_label = "t", .y_label = "x"}).image(Q, error, {.diverging = true})});
}

}  // namespace mercer::examples::burgers

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Burgers' equation in space and time by Gauss-Newton.", burgers::run);
}
