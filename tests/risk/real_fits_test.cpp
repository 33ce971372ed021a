// The risk module shares no code with the estimators, so each checks the other.
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>

#include "support/simulation.hpp"
#include "support/test.hpp"

namespace mercer::test::risk_real_fits {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A random problem on a torus or in a box, for regression or a PDE, with the error in L² or H².
class Trial {
 public:
  explicit Trial(std::uint64_t seed) : random_(seed), dimension_(1 + random_.below(2)), kernel_(random_kernel()) {
    const Operator schroedinger = identity() - 0.01 * laplacian();
    const bool in_h2 = random_.below(2) == 0;
    const Index n = dimension_ == 1 ? 3 + random_.below(8) : 9;
    run_ = {.observed = random_.below(3) == 0 ? identity() : schroedinger,
            .X = examples::jittered_points(n, dimension_, seed),
            .noise_variance = 0.1 + random_.uniform(),
            .judged = in_h2 ? schroedinger : identity(),
            .nodes = examples::cell_centres(dimension_ == 1 ? 33 : 9, dimension_)};
    const VectorXd lambda = kernel_.eigenvalues();
    problem_ = {.eigenvalues = lambda,
                .symbol = kernel_.symbol(run_.observed),
                .target = lambda.cwiseSqrt().cwiseProduct(random_normal(lambda.size(), 1, seed)),
                .beta = 0.6 + 0.7 * random_.uniform(),
                .error_beta = in_h2 ? 0.5 : 0,
                .gamma = random_.below(2) == 0 ? 0 : std::pow(10, -4 * random_.uniform()),
                .noise_variance = run_.noise_variance};
    run_.data = kernel_.features(run_.observed, run_.X).lazyProduct(problem_.target);
    run_.truth = kernel_.features(run_.judged, run_.nodes).lazyProduct(problem_.target);
  }

  [[nodiscard]] risk::ExactRisk exact() const { return risk::exact(problem_, kernel_.features(run_.X)); }

  [[nodiscard]] Estimate simulated(Index draws) {
    return with_estimator([&](const auto& estimator) { return run_.mean_error(estimator, draws, random_.bits()); });
  }

  /// A fit is linear in y, so its variance is σ² times the sum of the squared norms of the fits to each unit vector.
  [[nodiscard]] risk::ExactRisk by_linearity() const {
    const auto error = [&](const VectorXd& y, double truth_share) {
      const auto model =
          with_estimator([&](const auto& estimator) { return estimator.fit(observe(run_.observed, run_.X, y)); });
      return (model.predict(run_.judged, run_.nodes) - truth_share * run_.truth).array().square().mean();
    };
    risk::ExactRisk risk{.bias = error(run_.data, 1)};
    for (Index j = 0; j < run_.X.rows(); ++j)
      risk.variance += run_.noise_variance * error(VectorXd::Unit(run_.X.rows(), j), 0);
    return risk;
  }

 private:
  SpectralKernel<double> random_kernel() {
    const SobolevDecay decay{.order = 4, .length_scale = 0.1};
    const SpectralOptions options{.modes = dimension_ == 1 ? 16 : 4};
    const VectorXd lower = VectorXd::Zero(dimension_);
    const VectorXd upper = VectorXd::Ones(dimension_);
    if (random_.below(2) == 0) return {Torus(lower, upper), decay, options};
    return {NeumannBox(lower, upper), decay, options};
  }

  template <class Use>
  std::invoke_result_t<Use, MinNormInterpolator<SpectralKernel<double>>> with_estimator(const Use& use) const {
    if (problem_.gamma == 0) return use(MinNormInterpolator(kernel_, {.beta = problem_.beta}));
    return use(SobolevRidge(kernel_, {.beta = problem_.beta, .gamma = problem_.gamma}));
  }

  Random random_;
  Index dimension_;
  SpectralKernel<double> kernel_;
  examples::Simulation run_;
  risk::Problem<double> problem_;
};

TEST_CASE("real fits have exactly the bias and variance of risk::exact", "[risk]") {
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    const Trial trial(seed);
    const risk::ExactRisk exact = trial.exact();
    const risk::ExactRisk fitted = trial.by_linearity();
    REQUIRE(relative_error(fitted.bias, exact.bias) <= 1e-6);  // what a fit promises
    REQUIRE(relative_error(fitted.variance, exact.variance) <= 1e-6);
  }
}

TEST_CASE("the mean error of real fits over noise is risk::exact, within its standard error", "[risk]") {
  Eigen::ArrayXd scores(40);
  for (Index i = 0; i < scores.size(); ++i) {
    Trial trial(i);
    const Estimate mean = trial.simulated(400);
    scores(i) = (mean.value - trial.exact().total()) / mean.standard_error;
  }
  // 40 standard normal scores: the largest, their mean (deviation 0.16) and their mean square (0.22).
  CHECK(scores.abs().maxCoeff() <= 4);
  CHECK(std::abs(scores.mean()) <= 0.5);
  CHECK(std::abs(scores.square().mean() - 1) <= 0.7);
}

}  // namespace mercer::test::risk_real_fits
