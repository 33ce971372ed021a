// Ordinary kriging of zinc in the flood plain of the Meuse, with its uncertainty.
#include <iostream>
#include <mercer/mercer.hpp>

#include "support/data.hpp"
#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::meuse {

void run() {
  const Table samples = load_data("meuse");
  const Eigen::MatrixXd X = samples.columns({"x", "y"}) / 1000;
  const Eigen::MatrixXd Q = load_data("meuse_grid").columns({"x", "y"}) / 1000;
  const Eigen::VectorXd y = samples.column("zinc").array().log();

  // A variogram's range, partial sill and nugget are the length scale, the variance and the noise.
  const GaussianProcess kriging(Spherical({.length_scale = 0.8970209, .variance = 0.5906078}),
                                {.noise_variance = 0.05066243, .trend = Trend::constant});
  const auto model = kriging.fit(observe(X, y));
  std::cout << "mean of log zinc " << model.trend_coefficients()(0) << "\nleave-one-out RMSE "
            << (model.leave_one_out().mean - y).norm() / std::sqrt(y.size()) << '\n';

  const auto map = [](const char* title) {
    return Panel({.title = title, .x_label = "east (km)", .y_label = "north (km)", .equal_axes = true});
  };
  const Range colours{y.minCoeff(), y.maxCoeff()};
  save_figure(picture_path("meuse"),
              {map("Samples of log zinc").coloured_points(X, y, {.range = colours}),
               map("Kriged").coloured_points(Q, model.predict(Q), {.range = colours, .size = 1.2}),
               map("Standard deviation").coloured_points(Q, model.predictive_variance(Q).cwiseSqrt(), {.size = 1.2})});
}

}  // namespace mercer::examples::meuse

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Ordinary kriging of the Meuse zinc data.", meuse::run);
}
