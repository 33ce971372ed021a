// Tunes a kernel of four terms on the Mauna Loa CO2 record, and extrapolates it.
#include <cmath>
#include <iostream>
#include <mercer/tune.hpp>

#include "support/data.hpp"
#include "support/main.hpp"
#include "support/plot.hpp"
#include "support/progress_line.hpp"

int main(int argc, char** argv) {
  using namespace mercer;
  using namespace mercer::examples;
  return run_example(argc, argv, "Tunes a composite kernel on the Mauna Loa CO2 record, and extrapolates.", [] {
    const Table table = load_data("mauna_loa");
    const Table past = table.where("test", 0);
    const Table future = table.where("test", 1);
    const Eigen::VectorXd t = past.column("t");
    const Eigen::VectorXd co2 = past.column("co2");

    // The form is that of Rasmussen and Williams, section 5.4.3. Only rough time scales are given, in years.
    const auto rise = SquaredExponential({.length_scale = 50});
    const auto seasons = SquaredExponential({.length_scale = 100}) * Periodic({.period = 1});
    const auto irregular = RationalQuadratic({.length_scale = 1});
    const auto weather = SquaredExponential({.length_scale = 0.1});
    const GaussianProcess process(rise + seasons + irregular + weather, {.trend = Trend::known(co2.mean())});

    const auto tuned = [&] {
      ProgressLine line;
      return tune(process, observe(t, co2), {.fixed = {"period"}, .progress = line.callback()});
    }();
    const Model<double> model = tuned.estimator.fit(observe(t, co2));
    const Eigen::ArrayXd error = model.predict(future.column("t")) - future.column("co2");
    std::cout << tuned.report << "RMSE over the year held out: " << std::sqrt(error.square().mean()) << " ppm\n";

    const auto forecast = [&](const std::string& title, double from, double to) {
      const Eigen::VectorXd times = Eigen::VectorXd::LinSpaced(1500, from, to);
      const Eigen::VectorXd mean = model.predict(times);
      const Eigen::VectorXd width = 2 * model.predictive_variance(times).cwiseSqrt();
      return Panel({.title = title,
                    .x_label = "year",
                    .y_label = "CO2 (ppm)",
                    .x_range = Range{from, to},
                    .legend = Legend::top_left})
          .band(times, mean - width, mean + width)
          .line(times, mean, {.label = "mean ± 2 sd", .size = 0.5})
          .points(t, co2, {.label = "fitted", .colour = Colour::black, .size = 0.5})
          .points(future.column("t"), future.column("co2"), {.label = "held out", .colour = Colour::red, .size = 0.5});
    };
    save_figure(picture_path("mauna_loa"),
                {forecast("Twenty years ahead", 1958, 2024), forecast("The year held out", 2001, 2007)});
  });
}
