// The optima of public data sets, from default starts.
#include <mercer/tune.hpp>

#include "support/data.hpp"
#include "support/test.hpp"

namespace mercer::test::tuning_reference {

Observations<double> centred(const Table& table, const std::string& input, const std::string& target) {
  const Eigen::VectorXd y = table.column(target);
  return observe(Eigen::VectorXd(table.column(input)), y.array() - y.mean());
}

TEST_CASE("Snelson's data reach the known maxima of the likelihood and of Titsias's bound", "[tune]") {
  const auto table = load_or_skip("snelson");
  if (!table) return;
  const Observations<double> data = centred(*table, "x", "y");
  const auto exact = tune(GaussianProcess(SquaredExponential()), data);
  CHECK(std::abs(exact.estimator.fit(data).log_marginal_likelihood() + 55.564709) < 5e-5);

  const auto bound = tune(Vfe(SquaredExponential(), {.rank = 15}), data, {.inducing_points = true});
  CAPTURE(bound.report);
  const Model<double> model = bound.estimator.fit(data);
  CHECK(model.inducing_points().rows() == 15);
  CHECK(std::abs(model.log_marginal_likelihood() + 55.570761) < 5e-4);
}

TEST_CASE("the motorcycle data reach the known maximum", "[tune]") {
  const auto table = load_or_skip("motorcycle");
  if (!table) return;
  const Observations<double> data = centred(*table, "time", "accel");
  const auto tuned = tune(GaussianProcess(SquaredExponential()), data);
  CHECK(std::abs(tuned.estimator.fit(data).log_marginal_likelihood() + 621.237333) < 5e-5);
}

}  // namespace mercer::test::tuning_reference
