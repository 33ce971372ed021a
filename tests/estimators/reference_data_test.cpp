// Published models on public data, against independent recomputations.
#include <mercer/mercer.hpp>

#include "support/data.hpp"
#include "support/test.hpp"

namespace mercer::test::reference_data {

double rms(const Eigen::VectorXd& errors) { return errors.norm() / std::sqrt(errors.size()); }

TEST_CASE("the Mauna Loa model of Rasmussen and Williams", "[data]") {
  const auto table = load_or_skip("mauna_loa");
  if (!table) return;
  const auto train = table->where("test", 0);
  const auto future = table->where("test", 1);
  const auto kernel =
      SquaredExponential({.length_scale = 67, .variance = 66 * 66}) +
      SquaredExponential({.length_scale = 90, .variance = 2.4 * 2.4}) * Periodic({.period = 1, .length_scale = 1.3}) +
      RationalQuadratic({.alpha = 0.78, .length_scale = 1.2, .variance = 0.66 * 0.66}) +
      SquaredExponential({.length_scale = 1.6 / 12, .variance = 0.18 * 0.18});
  const auto model =
      GaussianProcess(kernel, {.noise_variance = 0.19 * 0.19, .trend = Trend::known(train.column("co2").mean())})
          .fit(observe(train.column("t"), train.column("co2")));
  CHECK(std::abs(model.log_marginal_likelihood() + 108.633006) < 1e-6);
  CHECK(std::abs(model.predict(future.column("t"))(0) - 376.81810) < 1e-5);
  CHECK(std::abs(std::sqrt(model.variance(future.column("t"))(0)) - 0.20701) < 1e-5);
  CHECK(std::abs(rms(model.predict(future.column("t")) - future.column("co2")) - 0.29784) < 1e-5);
}

TEST_CASE("ordinary kriging of the Meuse zinc data", "[data]") {
  const auto samples = load_or_skip("meuse");
  const auto grid = load_or_skip("meuse_grid_kriged");
  if (!samples || !grid) return;
  const Eigen::VectorXd y = samples->column("zinc").array().log();
  const auto model = GaussianProcess(Spherical({.length_scale = 897.0209, .variance = 0.59060780}),
                                     {.noise_variance = 0.05066243, .trend = Trend::constant})
                         .fit(observe(samples->columns({"x", "y"}), y));
  CHECK(relative_error(model.predict(grid->columns({"x", "y"})), grid->column("pred")) < 1e-7);
  CHECK(relative_error(model.predictive_variance(grid->columns({"x", "y"})), grid->column("var")) < 1e-7);
  CHECK(std::abs(model.trend_coefficients()(0) - 6.053546) < 1e-6);
  CHECK(std::abs(rms(model.leave_one_out().mean - y) - 0.391804) < 1e-6);
}

TEST_CASE("a magnetic field as the gradient of a potential", "[data]") {
  const auto table = load_or_skip("magnetic_indoor");
  if (!table) return;
  Eigen::MatrixXd rows(361, 5);
  const auto every_fiftieth = [&](int run) -> Eigen::MatrixXd {
    const Eigen::MatrixXd all = table->where("run", run).columns({"x", "y", "bx", "by", "bz"});
    return all(Eigen::seq(0, all.rows() - 1, 50), Eigen::indexing::all);
  };
  rows << every_fiftieth(1), every_fiftieth(2);
  Eigen::MatrixXd X = Eigen::MatrixXd::Zero(361, 3);
  X.leftCols(2) = rows.leftCols(2);
  Observations<> data;
  for (int axis = 0; axis < 3; ++axis) {
    data += observe(partial(axis), X, rows.col(2 + axis).array() - rows.col(2 + axis).mean());
  }
  const SquaredExponential potential({.length_scale = 0.48, .variance = std::pow(15 * 0.48, 2)});
  const auto model = GaussianProcess(potential, {.noise_variance = 2.3 * 2.3}).fit(data);
  CHECK(std::abs(model.log_marginal_likelihood() + 3017.3844) < 1e-4);
}

}  // namespace mercer::test::reference_data
