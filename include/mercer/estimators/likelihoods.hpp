// How an observation y follows from the latent value f, for Svgp.
#pragma once

#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/estimators/model.hpp>
#include <mercer/solvers/likelihood.hpp>

namespace mercer {

/// E g(f) under the model's posterior, at each row of Q.
template <class Scalar, DenseExpression Queries, class Function>
[[nodiscard]] Vector<Scalar> posterior_expectation(const Model<Scalar>& model, const Queries& Q, const Function& g) {
  return model.predict(Q).binaryExpr(model.variance(Q), [&](Scalar mean, Scalar variance) {
    return static_cast<Scalar>(normal_expectation(g, mean, variance).value);
  });
}

/// y = f + noise.
struct Gaussian {
  double variance = 1;

  [[nodiscard]] Expectation expected(double y, double mean, double spread) const {
    return gaussian_expectation(y, mean, spread, variance);
  }
  [[nodiscard]] double log_density(double y, double f) const { return expected(y, f, 0).value; }

  template <class Scalar, DenseExpression Queries>
  [[nodiscard]] Vector<Scalar> mean(const Model<Scalar>& model, const Queries& Q) const {
    return model.predict(Q);
  }
};

/// y is 1 with the probability 1 / (1 + e^−f), and otherwise 0, or −1 if that is how the labels are written.
struct Bernoulli {
  static constexpr const char* values = "1 for one class, and 0 or -1 for the other";

  [[nodiscard]] static bool admits(double y) { return y == 1 || y == 0 || y == -1; }

  /// The direction in which f can grow for ever while y becomes likelier, or 0 if there is none.
  [[nodiscard]] static double open_side(double y) { return y > 0.5 ? 1 : -1; }

  [[nodiscard]] static double log_density(double y, double f) {
    const double margin = y > 0.5 ? f : -f;
    return std::min(margin, 0.0) - std::log1p(std::exp(-std::abs(margin)));
  }

  /// The probability of the class 1.
  template <class Scalar, DenseExpression Queries>
  [[nodiscard]] Vector<Scalar> mean(const Model<Scalar>& model, const Queries& Q) const {
    return posterior_expectation(model, Q, [](double f) { return 1 / (1 + std::exp(-f)); }).cwiseMin(1).cwiseMax(0);
  }
};

/// y is a count with the mean exposure · e^f.
struct Poisson {
  static constexpr const char* values = "a whole number that is not negative";

  double exposure = 1;  ///< The width of a bin, say. For one that varies, make its logarithm a known mean.

  [[nodiscard]] static bool admits(double y) { return y >= 0 && y == std::floor(y); }
  [[nodiscard]] static double open_side(double y) { return y == 0 ? -1 : 0; }

  [[nodiscard]] Expectation expected(double y, double mean, double variance) const {
    const double rate = exposure * std::exp(mean + variance / 2);
    return {y * (mean + std::log(exposure)) - rate - log_factorial(y), y - rate, -rate / 2};
  }
  [[nodiscard]] double log_density(double y, double f) const { return expected(y, f, 0).value; }

  /// The expected count.
  template <class Scalar, DenseExpression Queries>
  [[nodiscard]] Vector<Scalar> mean(const Model<Scalar>& model, const Queries& Q) const {
    return static_cast<Scalar>(exposure) * (model.predict(Q) + model.variance(Q) / 2).array().exp();
  }

 private:
  /// Stirling's series for large counts, because std::lgamma writes a global and so is not safe among threads.
  static double log_factorial(double y) {
    if (y < 170) return std::log(std::tgamma(y + 1));
    return y * (std::log(y) - 1) + std::log(2 * std::numbers::pi * y) / 2 + (1 - 1 / (30 * y * y)) / (12 * y);
  }
};

}  // namespace mercer
