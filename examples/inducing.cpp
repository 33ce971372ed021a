// Three families of inducing points on Snelson's data: low-rank, variational and bounded.
#include <iostream>
#include <mercer/mercer.hpp>

#include "support/data.hpp"
#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::inducing {

using Eigen::VectorXd;

void run() {
  const Table table = load_data("snelson");
  const VectorXd x = table.column("x");
  const VectorXd y = table.column("y");
  const auto data = observe(x, y);
  const VectorXd grid = VectorXd::LinSpaced(400, -2, 8);

  const SquaredExponential kernel({.length_scale = 0.596756, .variance = 0.683283});
  const double noise = 0.079595;
  const Trend mean = Trend::known(y.mean());
  const LowRankOptions options{.noise_variance = noise, .rank = 9, .trend = mean};

  std::vector<Panel> panels;
  const auto start_panel = [&](const std::string& title) -> Panel& {
    panels.emplace_back(PanelOptions{.title = title, .y_range = Range{-3.2, 2.6}});
    return panels.back().points(x, y, {.colour = Colour::grey, .size = 0.6});
  };
  const auto show = [&](const std::string& title, const Model<double>& model) {
    std::cout << title << ": log likelihood, or its bound, " << model.log_marginal_likelihood() << '\n';
    const VectorXd curve = model.predict(grid);
    const VectorXd spread = 1.96 * model.predictive_variance(grid).cwiseSqrt();
    Panel& panel = start_panel(title).band(grid, curve - spread, curve + spread).line(grid, curve);
    const Eigen::MatrixXd U = model.inducing_points();
    if (U.size() > 0) panel.points(U, model.predict(U), {.label = "inducing points", .size = 1.4});
  };
  show("Exact", GaussianProcess(kernel, {.noise_variance = noise, .trend = mean}).fit(data));
  show("Nystrom", Nystrom(kernel, options).fit(data));
  show("Fitc", Fitc(kernel, options).fit(data));
  show("Vfe", Vfe(kernel, options).fit(data));
  show("Svgp", Svgp(kernel, Gaussian{noise}, {.rank = 9, .trend = mean}).fit(data));

  const double epsilon = 0.75;
  const auto bounded = BoundedInterpolator(kernel, {.trend = mean}).fit(within(x, y, epsilon));
  const Eigen::ArrayXd curve = bounded.predict(grid);
  start_panel("Within 0.75 of every point")
      .band(grid, (curve - epsilon).matrix(), (curve + epsilon).matrix())
      .line(grid, curve.matrix())
      .points(x(bounded.active_rows()), y(bounded.active_rows()), {.label = "active points", .size = 1.4});
  save_figure(picture_path("inducing"), panels);
}

}  // namespace mercer::examples::inducing

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Three families of inducing points on Snelson's data.", inducing::run);
}
