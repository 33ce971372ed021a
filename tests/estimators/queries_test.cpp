// One query, and very many, take paths of their own. They must agree with a batch of ordinary size.
#include <mercer/mercer.hpp>

#include "support/test.hpp"

namespace mercer::test::queries {

using Eigen::MatrixXd;
using Eigen::VectorXd;

template <class Estimator>
void check_one_at_a_time(const Estimator& estimator, Index rows, Index dimension) {
  const MatrixXd X = random_uniform(rows, dimension, 1);
  const Model<double> model = estimator.fit(observe(X, (3 * X.rowwise().sum()).array().sin().matrix()));
  MatrixXd Q = random_uniform(6, dimension, 2);
  Q.topRows(2) = column({0, 1}).replicate(1, dimension);
  VectorXd singly(Q.rows());
  for (Index i = 0; i < Q.rows(); ++i) singly(i) = model.predict(Q.row(i))(0);
  CHECK(relative_error(singly, model.predict(Q)) < 1e-11);
}

TEST_CASE("one prediction equals the same in a batch", "[estimators][F35]") {
  const Index d = GENERATE(1, 2, 4);
  const Solver solver = GENERATE(Solver::dense, Solver::spectral);
  const GaussianProcessOptions options{.noise_variance = 0.1, .trend = Trend::linear, .solver = solver};
  const VectorXd ones = VectorXd::Ones(d);
  const VectorXd modes = VectorXd::LinSpaced(d, static_cast<double>(d), 1);
  const SobolevDecay decay{.order = 3, .length_scale = 0.2};
  check_one_at_a_time(GaussianProcess(SpectralKernel(Torus(0, 2 * ones), decay, {.modes = modes}), options), 50, d);
  check_one_at_a_time(GaussianProcess(SpectralKernel(DirichletBox(0, ones), decay, {.modes = modes}), options), 50, d);
  check_one_at_a_time(GaussianProcess(SpectralKernel(NeumannBox(0, ones), decay, {.modes = modes}), options), 50, d);
  if (solver == Solver::spectral) return;
  check_one_at_a_time(GaussianProcess(Matern({.length_scale = 0.3}), options), 1100, d);
  check_one_at_a_time(Vfe(Matern({.length_scale = 0.3}), {.noise_variance = 0.1, .rank = 20}), 200, d);
}

TEST_CASE("draws at more points than a stored covariance takes have the posterior's variance", "[estimators][F15]") {
  const MatrixXd X = random_uniform(400, 1, 1);
  const MatrixXd Q = random_uniform(linalg::most_stored_draws + 1, 1, 2);
  const Matern kernel({.nu = 3.5, .length_scale = 0.1});
  const auto data = observe(X, X.col(0));
  for (const Model<double>& model : {GaussianProcess(kernel, {.noise_variance = 0.1}).fit(data),
                                     Vfe(kernel, {.noise_variance = 0.1, .rank = 8}).fit(data)}) {
    const Eigen::ArrayXXd squares = (model.sample(Q, 100, 3).colwise() - model.predict(Q)).array().square();
    // At least 8 independent patches in each of 100 draws: a standard error of at most 5%.
    CHECK(std::abs((squares.colwise() / model.variance(Q).array()).mean() - 1) < 0.15);
  }
}

}  // namespace mercer::test::queries
