// Ocean temperatures on the globe: Matern 1/2 on unit vectors, without and with the day as a fourth input.
#include <cmath>
#include <cstdio>
#include <iostream>
#include <mercer/mercer.hpp>
#include <mercer/sparse.hpp>
#include <mercer/tune.hpp>

#include "support/data.hpp"
#include "support/main.hpp"
#include "support/plot.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The unit vector and, if the dimension is 4, the day.
MatrixXd inputs(const Table& table, Index dimension) {
  MatrixXd X(table.values.rows(), 4);
  X << unit_vectors(table.column("lon"), table.column("lat")), table.column("day");
  return X.leftCols(dimension);
}

/// Tunes on the training rows, and reports the error on the test rows.
Model<double> fit_and_judge(const char* name, const Table& train, const Table& test, Index dimension) {
  const Stopwatch watch;
  const Observations<double> data = observe(inputs(train, dimension), train.column("temp100"));
  const Matern kernel({.nu = 0.5, .length_scale = VectorXd::Ones(dimension == 3 ? 1 : dimension)});
  const auto estimator = tune(Vecchia(kernel, {.trend = Trend::constant}), data).estimator;
  Model<double> model = estimator.fit(data);
  const VectorXd errors = model.predict(inputs(test, dimension)) - test.column("temp100");
  std::cout << name << ": " << estimator.kernel() << ", noise variance "
            << estimator.options().noise_variance.value_or(0) << '\n';
  std::printf("  test RMSE %.3f degrees, in %.1f s\n", std::sqrt(errors.array().square().mean()), watch.seconds());
  return model;
}

void map_temperatures() {
  const Table all = load_data("argo");
  const Table train = all.where("test", 0);
  const Table test = all.where("test", 1);
  std::printf("The temperature at 100 dbar, from %td profiles, judged on %td more.\n", train.values.rows(),
              test.values.rows());
  const Model<double> space = fit_and_judge("Space", train, test, 3);
  (void)fit_and_judge("Space and time", train, test, 4);

  // Land is whatever lies far from every float.
  const MatrixXd grid = grid_points({20, 380}, {-75, 75}, 361, 151);
  const MatrixXd Q = unit_vectors(grid.col(0), grid.col(1));
  const MatrixXd floats = inputs(train, 3).transpose();
  VectorXd field = space.predict(Q);
  parallel_for(Q.rows(), infinite, [&](Index i) {
    const double nearest = (Q.row(i) * floats).maxCoeff();
    if (nearest < std::cos(0.05)) field(i) = std::nan("");
  });

  const auto map = [](const char* title) {
    return Panel({.title = title,
                  .x_label = "longitude",
                  .y_label = "latitude",
                  .x_range = Range{20, 380},
                  .y_range = Range{-75, 75}});
  };
  const MapStyle degrees{.label = "degrees C", .range = Range{-2, 30}};
  save_figure(picture_path("argo"),
              {map("Argo profiles, January to March 2016")
                   .coloured_points(train.columns({"lon", "lat"}), train.column("temp100"), degrees),
               map("The fitted temperature at 100 dbar").image(grid, field, degrees)});
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(argc, argv, "Maps Argo ocean temperatures on the sphere.", map_temperatures);
}
