// Fits between bounds: a wider tube needs fewer points, and a bound on the slope makes a fit monotone.
#include <iostream>
#include <mercer/mercer.hpp>

#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::bounds {

using Eigen::VectorXd;

VectorXd truth(const VectorXd& x) { return (12 * x.array().square()).sin() + x.array(); }

std::vector<Panel> tubes(const VectorXd& grid) {
  const VectorXd x = random_uniform(2000, 1, 1);
  const VectorXd y = truth(x);
  const BoundedInterpolator estimator(Matern({.length_scale = 0.2}), {.trend = Trend::constant});

  const VectorXd epsilons = Eigen::pow(10, Eigen::ArrayXd::LinSpaced(13, -4.5, -0.5));
  VectorXd kept(epsilons.size());
  VectorXd errors(epsilons.size());
  for (Index k = 0; k < epsilons.size(); ++k) {
    const auto model = estimator.fit(within(x, y, epsilons(k)));
    kept(k) = static_cast<double>(model.active_rows().size());
    errors(k) = (model.predict(grid) - truth(grid)).norm() / std::sqrt(grid.size());
    std::cout << "epsilon " << epsilons(k) << ": " << kept(k) << " of 2000 points kept, RMS error " << errors(k)
              << '\n';
  }

  const auto model = estimator.fit(within(x, y, 0.15));
  const VectorXd active = x(model.active_rows());
  return {Panel({.title = "Within 0.15 of 2,000 points", .legend = Legend::bottom_left})
              .band(grid, (truth(grid).array() - 0.15).matrix(), (truth(grid).array() + 0.15).matrix())
              .line(grid, model.predict(grid), {.label = "fit"})
              .points(active, model.predict(active), {.label = "active points", .size = 1.3}),
          Panel({.title = "Points kept", .x_label = "ε", .log_x = true, .log_y = true}).marked_line(epsilons, kept),
          Panel({.title = "RMS error", .x_label = "ε", .log_x = true, .log_y = true}).marked_line(epsilons, errors)};
}

Panel monotone(const VectorXd& grid) {
  const Eigen::Vector<double, 7> x(0, 0.2, 0.4, 0.47, 0.53, 0.75, 1);
  const Eigen::Vector<double, 7> y(0, 0.03, 0.05, 0.2, 0.9, 0.97, 1);
  const Matern kernel({.length_scale = 0.3});
  const auto free = MinNormInterpolator(kernel).fit(observe(x, y));
  const auto rising = BoundedInterpolator(kernel).fit(observe(x, y) + between(partial(0), grid, 0, infinite));
  std::cout << "least slope: " << free.predict(partial(0), grid).minCoeff() << " without the bound, "
            << rising.predict(partial(0), grid).minCoeff() << " with it\n";
  return Panel({.title = "A monotone fit", .legend = Legend::top_left})
      .line(grid, rising.predict(grid), {.label = "slope ≥ 0"})
      .line(grid, free.predict(grid), {.label = "no bound", .dashed = true})
      .points(x, y, {.colour = Colour::black});
}

void run() {
  const VectorXd grid = VectorXd::LinSpaced(400, 0, 1);
  std::vector<Panel> panels = tubes(grid);
  panels.push_back(monotone(grid));
  save_figure(picture_path("bounds"), panels);
}

}  // namespace mercer::examples::bounds

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Fits between bounds: tubes, active points, and a monotone curve.", bounds::run);
}
