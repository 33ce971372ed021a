// Tunes on four unscaled UCI regression sets, and prints the test errors.
#include <cmath>
#include <iostream>
#include <mercer/tune.hpp>
#include <string>

#include "support/data.hpp"
#include "support/flags.hpp"
#include "support/progress_line.hpp"

namespace {

using namespace mercer;
using namespace mercer::examples;

/// The columns are the inputs, y and the fold.
Eigen::MatrixXd inputs_of(const Table& table) { return table.values.leftCols(table.values.cols() - 2); }

double deviation_of(const Eigen::ArrayXd& values) { return std::sqrt((values - values.mean()).square().mean()); }

/// The test RMSE on one fold, after tuning on the others.
template <class Estimator>
double test_error(const Estimator& estimator, const Table& table, int fold, TuneOptions options) {
  const Table train = table.where_not("fold", fold);
  const Table test = table.where("fold", fold);
  const Observations<double> data = observe(inputs_of(train), Eigen::VectorXd(train.column("y")));
  const auto tuned = [&] {
    ProgressLine line;
    options.progress = line.callback();
    return tune(estimator, data, options);
  }();
  const Eigen::ArrayXd miss = tuned.estimator.fit(data).predict(inputs_of(test)) - test.column("y");
  const double error = std::sqrt(miss.square().mean());
  std::cout << "fold " << fold << ": RMSE " << error << " (" << error / deviation_of(train.column("y"))
            << " training sd), log likelihood " << tuned.report.log_likelihood << ", " << tuned.report.outcome << ", "
            << tuned.report.evaluations << " evaluations, " << tuned.report.seconds << " s" << std::endl;
  return error;
}

}  // namespace

int main(int argc, char** argv) {
  std::string name = "yacht";
  Index evaluations = 60;
  const auto flags = [&](CLI::App& app) {
    app.add_option("name", name, "yacht or concrete: exact, on ten folds. kin40k or elevators: Vfe, on fold 0");
    app.add_option("--evaluations", evaluations, "The most evaluations in learning Vfe's 512 inducing points");
  };
  return run_example(argc, argv, "Tunes a length scale for each input of a UCI regression set.", flags, [&] {
    const Table table = load_data(name);
    const Eigen::VectorXd lengths = Eigen::VectorXd::Ones(inputs_of(table).cols());
    if (table.values.rows() > 5000) {
      const Vfe sparse(Matern({.nu = 1.5, .length_scale = lengths}), {.rank = 512, .trend = Trend::constant});
      test_error(sparse, table, 0, {.inducing_points = true, .max_evaluations = evaluations});
      return;
    }
    const GaussianProcess process(SquaredExponential({.length_scale = lengths}), {.trend = Trend::constant});
    Eigen::ArrayXd errors(10);
    for (int fold = 0; fold < errors.size(); ++fold) errors(fold) = test_error(process, table, fold, {});
    std::cout << name << ": RMSE " << errors.mean() << " ± " << deviation_of(errors) << '\n';
  });
}
