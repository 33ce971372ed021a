// Land temperatures under clouds: Vecchia learns a model from 105,569 satellite pixels and fills in 42,740 more.
#include <iostream>
#include <mercer/sparse.hpp>
#include <mercer/tune.hpp>

#include "support/data.hpp"
#include "support/main.hpp"
#include "support/plot.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;

void fill_clouds() {
  const Table seen = load_data("heaton_satellite_train");
  const Table hidden = load_data("heaton_satellite_test");
  const Eigen::MatrixXd X = seen.columns({"lon", "lat"});
  const Eigen::MatrixXd Q = hidden.columns({"lon", "lat"});
  const Eigen::VectorXd y = seen.column("temp");

  const Stopwatch stopwatch;
  // One Matérn would spend its parameters on the pixels' detail, and then forget the region a few pixels into a gap.
  const auto kernel = Matern({.nu = 1.5, .length_scale = {1, 1}}) + Matern({.nu = 0.5, .length_scale = {10, 10}});
  const Vecchia start(kernel, {.trend = Trend::constant});
  const auto tuned = tune(start, observe(X, y));
  const Model<double> model = tuned.estimator.fit(observe(X, y));
  const Eigen::VectorXd mean = model.predict(Q);
  const Eigen::VectorXd sd = model.predictive_variance(Q).cwiseSqrt();

  const Eigen::ArrayXd miss = (mean - hidden.column("temp")).cwiseAbs();
  std::cout << tuned.estimator.kernel() << ", noise " << *tuned.estimator.options().noise_variance << '\n'
            << "RMSE " << std::sqrt(miss.square().mean()) << ", MAE " << miss.mean() << ", 95% intervals cover "
            << 100 * (miss < 1.96 * sd.array()).cast<double>().mean() << "%, in " << stopwatch.seconds() << " s\n";

  const MapStyle degrees{.label = "°C", .range = Range{30, 56}};
  const auto map = [](const char* title) { return Panel({.title = title, .equal_axes = true}); };
  const Eigen::MatrixXd pixels =
      grid_points({X.col(0).minCoeff(), X.col(0).maxCoeff()}, {X.col(1).minCoeff(), X.col(1).maxCoeff()}, 500, 300);
  save_figure(
      picture_path("satellite"),
      {map("mean").image(pixels, model.predict(pixels), degrees),
       map("standard deviation").image(pixels, model.predictive_variance(pixels).cwiseSqrt(), {.label = "°C"})});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "Fills the gaps that clouds leave in a satellite image.", fill_clouds);
}
