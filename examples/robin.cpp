// Poisson's equation on a curved domain with a Robin boundary condition, by collocation: no mesh.
#include <iostream>
#include <mercer/mercer.hpp>
#include <numbers>

#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::robin {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The domain is r < 1 + cos(5θ) / 4.
Eigen::Array<bool, Eigen::Dynamic, 1> is_inside(const MatrixXd& X) {
  const ArrayXd angle = X.col(1).binaryExpr(X.col(0), [](double y, double x) { return std::atan2(y, x); });
  return X.rowwise().norm().array() < 1 + (5 * angle).cos() / 4;
}

/// The solution is u = sin 3x cos 2y, so −Δu = 13 u.
VectorXd solution(const MatrixXd& X) { return (3 * X.col(0)).array().sin() * (2 * X.col(1)).array().cos(); }

VectorXd solution_slope(const MatrixXd& X, const MatrixXd& directions) {
  const ArrayXd x = 3 * X.col(0);
  const ArrayXd y = 2 * X.col(1);
  return 3 * x.cos() * y.cos() * directions.col(0).array() - 2 * x.sin() * y.sin() * directions.col(1).array();
}

void run() {
  const Range side{-1.3, 1.3};
  const MatrixXd lattice = grid_points(side, side, 48, 48);
  const auto inside = is_inside(lattice);
  MatrixXd X(inside.count(), 2);
  for (Index i = 0, row = 0; i < lattice.rows(); ++i) {
    if (inside(i)) X.row(row++) = lattice.row(i);
  }

  constexpr Index count = 240;
  const ArrayXd angle = ArrayXd::LinSpaced(count + 1, 0, 2 * std::numbers::pi).head(count);
  const ArrayXd r = 1 + (5 * angle).cos() / 4;
  const ArrayXd dr = -1.25 * (5 * angle).sin();
  MatrixXd B(count, 2);
  MatrixXd normals(count, 2);
  B << r * angle.cos(), r * angle.sin();
  normals << r * angle.cos() + dr * angle.sin(), r * angle.sin() - dr * angle.cos();
  normals.rowwise().normalize();

  // −Δu = f inside, and u + ½ ∂u/∂n = g on the boundary.
  const auto data = observe(-laplacian(), X, 13 * solution(X)) +
                    observe(identity() + 0.5 * directional(normals), B, solution(B) + 0.5 * solution_slope(B, normals));
  const auto model = MinNormInterpolator(Matern({.nu = 5.5})).fit(data);

  const MatrixXd Q = grid_points(side, side, 260, 260);
  const VectorXd u = model.predict(Q);
  const VectorXd error = is_inside(Q).select(u - solution(Q), 0);
  std::cout << model.report() << "\nlargest error " << error.cwiseAbs().maxCoeff() << '\n';

  const auto masked = [&](const VectorXd& values) -> VectorXd { return is_inside(Q).select(values, std::nan("")); };
  save_figure(picture_path("robin"),
              {Panel({.title = "Collocation points", .equal_axes = true, .x_range = side, .y_range = side})
                   .points(X.col(0), X.col(1), {.size = 0.7})
                   .points(B.col(0), B.col(1), {.size = 0.7}),
               Panel({.title = "Solution", .equal_axes = true}).image(Q, masked(u)),
               Panel({.title = "Error", .equal_axes = true}).image(Q, masked(error), {.diverging = true})});
}

}  // namespace mercer::examples::robin

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Poisson's equation on a curved domain with a Robin condition.", robin::run);
}
