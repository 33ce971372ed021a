#include <mercer/mercer.hpp>

#include "support/test.hpp"
#include "support/textbook.hpp"

namespace mercer::test::low_rank {

using Eigen::MatrixXd;
using Eigen::VectorXd;

template <class Call>
void for_each_estimator(const AnyKernel<>& kernel, const LowRankOptions& options, const Call& call) {
  call(Nystrom(kernel, options));
  call(Fitc(kernel, options));
  call(Vfe(kernel, options));
}

TEST_CASE("FITC and VFE give their reference values", "[low_rank][F19][F20]") {
  const Observations data = observe(column({0, 1, 2.5}), column({1, -1, 0.5}));
  const auto check = [](const Model<>& model, double mean, double variance, double likelihood) {
    CHECK(relative_error(model.predict(column({1.5}))(0), mean) < 1e-9);
    CHECK(relative_error(model.variance(column({1.5}))(0), variance) < 1e-9);
    CHECK(relative_error(model.log_marginal_likelihood(), likelihood) < 1e-9);
  };
  for (const VectorXd& U : {column({0, 2}), column({0, 2, 2, 0})}) {
    const LowRankOptions options{.noise_variance = 0.01, .inducing_points = U};
    check(Vfe(SquaredExponential(), options).fit(data), -0.054228411649098399, 0.18498821372788583, -133.2686718768664);
    check(Fitc(SquaredExponential(), options).fit(data), 0.22915449222120429, 0.31505827657590016, -6.7786219933732473);
  }
  const LowRankOptions all{.noise_variance = 0.01, .inducing_points = column({0, 1, 2.5, 4})};
  for (const Model<>& model : {Vfe(SquaredExponential(), all).fit(data), Fitc(SquaredExponential(), all).fit(data)}) {
    check(model, -1.0050021770089755, 0.076839436567803117, -5.7736221129988195);
    CHECK(model.inducing_points() == all.inducing_points);
  }
}

TEST_CASE("each low-rank model equals its n x n definition", "[low_rank]") {
  const bool has_exact = GENERATE(false, true);
  const bool has_trend = GENERATE(false, true);
  const Matern kernel({.nu = 3.5, .length_scale = 0.4, .variance = 2});
  const MatrixXd X = random_uniform(120, 2, 1);
  const MatrixXd U = random_uniform(17, 2, 2);
  const MatrixXd Q = random_uniform(6, 2, 3);
  const VectorXd y = (4 * X.col(0)).array().sin() + 0.1 * random_normal(120, 1, 4).array();
  VectorXd own = 0.01 + 0.1 * random_uniform(40, 1, 5).array();
  if (has_exact) own.segment(7, 3).setZero();
  const Observations first = observe(X.topRows(70), y.head(70));
  const Observations second = observe(X.middleRows(70, 40), y.segment(70, 40)).with_noise(own) +
                              observe(partial(0), X.bottomRows(10), y.tail(10));
  const Observations data = first + second;
  const MatrixXd H = has_trend ? MatrixXd((VectorXd::LinSpaced(120, 0, 119).array() < 110).cast<double>()) : MatrixXd();

  const Functionals<double> inducing(SharedMatrix<double>::of(U));
  const Extended K_UX = gram_matrix<double>(kernel.node(), inducing, data.rows()).cast<long double>();
  const Extended K_UQ = kernel(U, Q).cast<long double>();
  double unused = 0;
  const Extended inverse = eliminate(kernel(U, U).cast<long double>(), Extended::Identity(17, 17), unused);
  const auto q = [&](const Extended& a, const Extended& b) -> Extended {
    return a.transpose().lazyProduct(Extended(inverse.lazyProduct(b)));
  };
  const VectorXd left = gram_diagonal(kernel.node(), data.rows()) - q(K_UX, K_UX).diagonal().cast<double>();

  for_each_estimator(
      kernel, {.noise_variance = 0.02, .inducing_points = U, .trend = has_trend ? Trend::constant : Trend::none},
      [&](const auto& estimator) {
        const std::string& name = estimator.plan().estimator;
        CAPTURE(name, has_exact, has_trend);
        Extended C = q(K_UX, K_UX);
        C.diagonal() += (data.noise(0.02) + (name == "Fitc" ? 1.0 : 0.0) * left).cast<long double>();
        const Extended prior = name == "Nystrom" ? q(K_UQ, K_UQ) : kernel(Q, Q).cast<long double>();
        const Textbook expected = textbook(C, q(K_UQ, K_UX), prior, y, H, MatrixXd::Ones(6, 1));
        const double penalty = name == "Vfe" ? left.cwiseQuotient(data.noise(0.02)).sum() / 2 : 0;
        for (const Model<>& model : {estimator.fit(data), estimator.fit(first).update(second)}) {
          CHECK(relative_error(model.predict(Q), expected.mean) < 1e-8);
          CHECK(relative_error(model.covariance(Q), expected.covariance) < 1e-8);
          const LeaveOneOut left_out = model.leave_one_out(data);
          CHECK(relative_error(left_out.mean, expected.left_out_mean) < 1e-8);
          CHECK(relative_error(left_out.variance, expected.left_out_variance + (name == "Vfe" ? 1.0 : 0.0) * left) <
                1e-8);
          if (penalty == infinite) {
            CHECK_ERROR(InvalidInput, "minus infinity", model.log_marginal_likelihood());
          } else {
            CHECK(relative_error(model.log_marginal_likelihood(), expected.log_likelihood - penalty) < 1e-8);
          }
        }
        const Model model = estimator.fit(data);
        const MatrixXd draws = model.sample(Q, 4000, 1).colwise() - expected.mean;
        CHECK(relative_error(draws.lazyProduct(draws.transpose()) / 4000, expected.covariance) <
              4 * std::sqrt(2.0 / 4000));
        const MatrixXd step = MatrixXd::Ones(6, 1) * Eigen::RowVector2d(1e-5, 0);
        CHECK(relative_error(model.variance_gradient(Q).col(0),
                             (model.variance(Q + step) - model.variance(Q - step)) / 2e-5) < 1e-6);
        if (!has_trend) CHECK(relative_error(kernel(Q, U).lazyProduct(model.weights()), expected.mean) < 1e-8);
      });
}

TEST_CASE("chosen inducing points stop at the numerical rank and give the exact posterior", "[low_rank]") {
  const SquaredExponential kernel({.length_scale = 0.2});
  const MatrixXd X = random_uniform(300, 1, 1);
  const Observations data = observe(X, (5 * X).array().sin());
  const MatrixXd Q = random_uniform(20, 1, 2);
  const Model exact = GaussianProcess(kernel, {.noise_variance = 1e-4}).fit(data);
  for_each_estimator(kernel, {.noise_variance = 1e-4}, [&](const auto& estimator) {
    const Model model = estimator.fit(data);
    CHECK(model.inducing_points().rows() < 30);
    CHECK(relative_error(model.predict(Q), exact.predict(Q)) < 1e-8);
    CHECK(relative_error(model.log_marginal_likelihood(), exact.log_marginal_likelihood()) < 1e-8);
  });
  CHECK(Vfe(kernel, {.noise_variance = 0.1, .rank = 7}).fit(data).inducing_points().rows() == 7);
}

TEST_CASE("low-rank estimators refuse what they cannot use", "[low_rank][F33]") {
  const Observations data = observe(column({0, 1, 2.5}), column({1, -1, 0.5}));
  CHECK_ERROR(InvalidInput, "conditionally", Nystrom(Cubic(), {.noise_variance = 1}).fit(data));
  CHECK_ERROR(InvalidInput, "rank", Vfe(Matern(), {.rank = 0}));
  CHECK_ERROR(InvalidInput, "noise_variance", Vfe(Matern()).fit(data));
  CHECK_ERROR(InvalidInput, "dimension",
              Fitc(Matern(), {.noise_variance = 1, .inducing_points = MatrixXd::Ones(2, 2)}).fit(data));
  CHECK_ERROR(InvalidInput, "finite",
              Fitc(Matern(), {.noise_variance = 1, .inducing_points = column({infinite})}).fit(data));
}

}  // namespace mercer::test::low_rank
