// Classes and counts by Svgp: the banana data, and British coal-mining disasters.
#include <iostream>
#include <mercer/tune.hpp>

#include "support/data.hpp"
#include "support/main.hpp"
#include "support/plot.hpp"

namespace mercer::examples::likelihoods {

using Eigen::MatrixXd;
using Eigen::VectorXd;

Panel banana() {
  const Table table = load_data("banana");
  const Table train = table.where("test", 0);
  const Table held_out = table.where("test", 1);
  const auto data = observe(train.columns({"x1", "x2"}), train.column("label"));
  const auto tuned = tune(Svgp(SquaredExponential(), Bernoulli{}, {.rank = 48}), data);
  const auto model = tuned.estimator.fit(data);

  const Eigen::ArrayXd probability = Bernoulli{}.mean(model, held_out.columns({"x1", "x2"}));
  const double wrong = ((probability > 0.5) != (held_out.column("label").array() > 0)).cast<double>().mean();
  std::cout << "banana: " << model.kernel() << ", bound " << model.log_marginal_likelihood() << ", test error "
            << 100 * wrong << "%\n";

  const MatrixXd Q = grid_points({-3, 3}, {-3, 3}, 150, 150);
  Panel panel({.title = "Probability of the orange class", .equal_axes = true});
  panel.image(Q, Bernoulli{}.mean(model, Q), {.range = Range{0, 1}});
  for (const auto& [label, colour] : {std::pair(1, Colour::red), std::pair(-1, Colour::sky)}) {
    const Table members = train.where("label", label);
    panel.points(members.column("x1"), members.column("x2"), {.colour = colour});
  }
  return panel;
}

Panel coal() {
  const Table table = load_data("coal_binned");
  const VectorXd t = table.column("t");
  const auto data = observe(t, table.column("count"));
  const auto tuned = tune(Svgp(Matern(), Poisson{.exposure = t(1) - t(0)}, {.rank = 30}), data);
  const auto model = tuned.estimator.fit(data);
  std::cout << "coal: " << model.kernel() << ", bound " << model.log_marginal_likelihood() << '\n';

  const Eigen::ArrayXd log_rate = model.predict(t);
  const Eigen::ArrayXd spread = 1.96 * model.variance(t).cwiseSqrt();
  const VectorXd dates = load_data("coal").column("date");
  return Panel({.title = "Disasters a year", .x_label = "year"})
      .band(t, (log_rate - spread).exp().matrix(), (log_rate + spread).exp().matrix())
      .line(t, Poisson{}.mean(model, t), {.label = "expected rate, with 95% band"})
      .points(dates, VectorXd::Zero(dates.size()), {.label = "a disaster", .colour = Colour::black, .size = 0.5});
}

}  // namespace mercer::examples::likelihoods

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Classes and counts by Svgp.", [] {
    save_figure(picture_path("likelihoods"), {likelihoods::banana(), likelihoods::coal()});
  });
}
