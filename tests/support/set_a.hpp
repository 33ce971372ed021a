// A small regression problem whose answers are known from 50-digit arithmetic.
#pragma once

#include <mercer/estimators/model.hpp>

#include "support/test.hpp"

namespace mercer::test {

/// With a squared exponential of length and variance 1.
struct SetA {
  static constexpr double noise = 0.01;
  static constexpr double mean = -1.0050021770089755;
  static constexpr double variance = 0.076839436567803117;
  static constexpr double likelihood = -5.7736221129988195;

  Eigen::VectorXd x = column({0, 1, 2.5});
  Eigen::VectorXd y = column({1, -1, 0.5});
  Eigen::VectorXd query = column({1.5});
};

/// Checks the mean and latent variance at one point in one dimension.
template <class Scalar>
void check_posterior(const Model<Scalar>& model, double query, double mean, double variance, double tolerance = 1e-9) {
  CHECK(relative_error(model.predict(column<Scalar>({query}))(0), mean) < tolerance);
  CHECK(relative_error(model.variance(column<Scalar>({query}))(0), variance) < tolerance);
}

}  // namespace mercer::test
