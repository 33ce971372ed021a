// The likelihoods by which the sparse estimators are tuned, against their models' and against differences.
#include <mercer/sparse.hpp>

#include "support/test.hpp"

namespace mercer::test::sparse_objective {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// `make` builds the estimator from two lengths, a variance and the noise.
template <class Make>
void check_objective(const Make& make, const VectorXd& theta, const Observations<double>& data) {
  const auto estimator = make(theta);
  const ObjectivePointer<double> objective = estimator.objective(pose(estimator.plan(), merge_blocks(data)));
  const auto trial = [&](const VectorXd& values, bool free_scale) {
    return Trial<double>{.kernel = make(values).kernel().pointer(), .noise = values(3), .free_scale = free_scale};
  };
  objective->refresh(trial(theta, false));
  CHECK(relative_error(-objective->evaluate(trial(theta, false)).value, estimator.fit(data).log_marginal_likelihood()) <
        1e-9);
  for (const bool free_scale : {false, true}) {
    const Evaluation found = objective->evaluate(trial(theta, free_scale));
    VectorXd gradient(4);
    gradient << found.kernel.tail(3), found.noise;
    VectorXd differences(4);
    constexpr double h = 1e-5;
    for (Index k = 0; k < 4; ++k) {
      const auto at = [&](double step) {
        return objective->evaluate(trial(theta.array() * (step * VectorXd::Unit(4, k)).array().exp(), free_scale))
            .value;
      };
      differences(k) = (at(h) - at(-h)) / (2 * h);
    }
    CHECK(relative_error(gradient, differences) < 1e-6);
  }
}

TEST_CASE("the sparse objectives are their models' likelihoods, with the right gradients", "[sparse][F5]") {
  const Trend trend = GENERATE(Trend(Trend::none), Trend(Trend::linear));
  const MatrixXd X = random_uniform(300, 2, 1);
  const VectorXd y = (4 * X.array()).sin().rowwise().sum() + 0.1 * random_normal(300, 1, 2).array();
  const auto data = observe(X.topRows(280), y.head(280)) + observe(partial(0), X.bottomRows(20), y.tail(20)).exact();
  const VectorXd theta = column({0.2, 0.3, 1.5, 0.02});
  check_objective(
      [&](const VectorXd& t) {
        return Vecchia(Matern({.nu = 2.5, .length_scale = {t(0), t(1)}, .variance = t(2)}),
                       {.noise_variance = t(3), .neighbours = 12, .trend = trend});
      },
      theta, data);
  check_objective(
      [&](const VectorXd& t) {
        return CompactGaussianProcess(Wendland({.smoothness = 2, .length_scale = {t(0), t(1)}, .variance = t(2)}),
                                      {.noise_variance = t(3), .trend = trend});
      },
      theta, data);
}

TEST_CASE("a sample of Vecchia's terms finds the scale of the whole", "[sparse]") {
  // Brownian motion is the limit of a long exponential kernel, whose variance / length is half its rate.
  constexpr Index n = 30'000;
  const VectorXd t = VectorXd::LinSpaced(n, 1, n);
  VectorXd y = 3 * random_normal(n, 1, 1);
  std::partial_sum(y.begin(), y.end(), y.begin());
  const Vecchia estimator(Matern({.nu = 0.5, .length_scale = 2e6, .variance = 1e6}),
                          {.noise_variance = 0, .neighbours = 2, .trend = Trend::constant});
  const Evaluation found = estimator.objective(pose(estimator.plan(), observe(t, y)))
                               ->evaluate({.kernel = estimator.kernel().pointer(), .free_scale = true});
  CHECK(relative_error(found.scale, 9) < 0.08);  // four standard errors of some 5,000 squares
}

}  // namespace mercer::test::sparse_objective
