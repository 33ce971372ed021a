// Every estimator and solver behind one call, for the rules that must hold for all of them.
#pragma once

#include <array>
#include <mercer/mercer.hpp>
#include <mercer/sparse.hpp>
#include <optional>

#include "support/test.hpp"

#if __has_include(<catch2/generators/catch_generators_range.hpp>)
#include <catch2/generators/catch_generators_range.hpp>
#endif

namespace mercer::test {

enum class Method {
  dense,
  iterative,
  ridge,
  interpolator,
  nystrom,
  fitc,
  vfe,
  svgp,
  bounded,
  vecchia,
  compact,       ///< Needs a kernel with compact support.
  stationary,    ///< Needs one with a spectral density, and constant coefficients.
  weight_space,  ///< Needs one with features, as the next does.
  accumulator,
};

inline constexpr std::array methods = {Method::dense,        Method::iterative,  Method::ridge,   Method::interpolator,
                                       Method::nystrom,      Method::fitc,       Method::vfe,     Method::svgp,
                                       Method::bounded,      Method::vecchia,    Method::compact, Method::stationary,
                                       Method::weight_space, Method::accumulator};

inline bool among(Method method, std::initializer_list<Method> listed) {
  return std::find(listed.begin(), listed.end(), method) != listed.end();
}

inline bool needs_features(Method method) { return among(method, {Method::weight_space, Method::accumulator}); }

inline bool has_inducing_points(Method method) {
  return among(method, {Method::nystrom, Method::fitc, Method::vfe, Method::svgp});
}

/// Gaussian noise that Svgp does not recognise, so that it takes its general path.
struct HiddenGaussian {
  double variance;

  [[nodiscard]] Expectation expected(double y, double mean, double spread) const {
    return gaussian_expectation(y, mean, spread, variance);
  }
  [[nodiscard]] double log_density(double y, double f) const { return expected(y, f, 0).value; }
};

/// The sparse factors, even with all neighbours, where Vecchia::fit would take the dense one.
template <class E, class Scalar>
Model<Scalar> by_sparse_factors(const E& estimator, const Observations<Scalar>& data) {
  return model_of(estimator.plan(), data.dimension(),
                  fit_vecchia(pose(estimator.plan(), data), estimator.options().neighbours), Clock::now());
}

/// Each method takes the options that it has.
struct Recipe {
  Method method = Method::dense;
  double noise = 0;
  Trend trend = {};
  Points inducing_points = {};
  Index neighbours = 30;
  Index batch_size = 2048;
  std::optional<double> tolerance = {};
  Index max_iterations = 0;
  std::size_t memory_limit = 0;
  ProgressCallback progress = {};

  template <class Scalar>
  [[nodiscard]] Model<Scalar> fit(const AnyKernel<Scalar>& k, const Observations<Scalar>& rows) const {
    const auto process = [&](Solver solver) {
      return GaussianProcess(k, filled(GaussianProcessOptions{.solver = solver}));
    };
    switch (method) {
      case Method::dense:
        return process(Solver::dense).fit(rows);
      case Method::iterative:
        return process(Solver::iterative).fit(rows);
      case Method::ridge: {
        const double gamma = noise / static_cast<double>(std::max<Index>(rows.pooled_size(), 1));
        return SobolevRidge(k, filled(SobolevRidgeOptions{.gamma = gamma})).fit(rows);
      }
      case Method::interpolator:
        return MinNormInterpolator(k, filled(MinNormInterpolatorOptions{})).fit(rows);
      case Method::nystrom:
        return Nystrom(k, filled(LowRankOptions{})).fit(rows);
      case Method::fitc:
        return Fitc(k, filled(LowRankOptions{})).fit(rows);
      case Method::vfe:
        return Vfe(k, filled(LowRankOptions{})).fit(rows);
      case Method::svgp:
        return Svgp(k, HiddenGaussian{noise}, filled(SvgpOptions{.batch_size = batch_size})).fit(rows);
      case Method::bounded:
        return BoundedInterpolator(k, filled(BoundedInterpolatorOptions{}))
            .fit(rows.pooled_size() > 0 ? rows.with_noise(noise) : rows);
      case Method::vecchia:
        return by_sparse_factors(Vecchia(k, filled(VecchiaOptions{.neighbours = neighbours})), rows);
      case Method::compact:
        return CompactGaussianProcess(k, filled(CompactGaussianProcessOptions{})).fit(rows);
      case Method::stationary:
      case Method::weight_space:
        return process(Solver::spectral).fit(rows);
      case Method::accumulator:
        break;
    }
    return process(Solver::automatic).accumulator().add(rows).fit();
  }

 private:
  template <class Options>
  [[nodiscard]] Options filled(Options options) const {
    if constexpr (requires { options.noise_variance; }) options.noise_variance = noise;
    if constexpr (requires { options.inducing_points; }) options.inducing_points = inducing_points;
    if constexpr (requires { options.max_iterations; }) {
      options.max_iterations = max_iterations;
      options.tolerance = tolerance;
    }
    options.trend = trend;
    options.memory_limit = memory_limit;
    options.progress = progress;
    return options;
  }
};

}  // namespace mercer::test
