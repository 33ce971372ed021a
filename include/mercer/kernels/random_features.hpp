// Random ReLU^k features, which tend to ArcCosine, and random Fourier features, which tend to Matern or its limit.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <mercer/core/memory.hpp>
#include <mercer/core/random.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/chunks/sine.hpp>
#include <mercer/kernels/feature_matrix.hpp>
#include <mercer/kernels/features/ridge_features.hpp>
#include <numbers>
#include <vector>

namespace mercer {

struct RandomReluOptions {
  int degree = 1;
  Index count = 1000;
  PerAxis length_scale = 1;
  double variance = 1;
  PerAxis centre = 0;
  /// If 0, weights and biases are standard normal. Otherwise w is a unit vector and b is uniform on ±bias_range.
  double bias_range = 0;
  /// Allows operators of an order above the degree, as automatic differentiation does. It misses the kinks, so a PDE
  /// fitted this way is not the PDE posed.
  bool pointwise = false;
  std::uint64_t seed = 0;
};

struct RandomFourierOptions {
  Index count = 1000;    ///< Of features: a cosine and a sine for each frequency.
  double nu = infinite;  ///< The smoothness of the Matern kernel to imitate; infinite for SquaredExponential.
  PerAxis length_scale = 1;
  double variance = 1;
  PerAxis centre = 0;  ///< The kernel does not depend on it, but phases far from it lose digits.
  std::uint64_t seed = 0;
};

namespace detail {

/// A double holds 53 bits, so a larger seed is written as its two halves.
[[nodiscard]] inline PerAxis seed_field(std::uint64_t seed) {
  return (seed >> 53) == 0 ? PerAxis(seed) : PerAxis(seed >> 32, seed & 0xffffffff);
}

[[nodiscard]] inline std::uint64_t seed_of(const Description& description) {
  std::uint64_t seed = 0;
  for (const double part : description["seed"].values()) seed = (seed << 32) | static_cast<std::uint64_t>(part);
  return seed;
}

[[nodiscard]] inline int feature_count(const Description& description) {
  return whole_number(description, "count", 1, std::numeric_limits<int>::max());
}

/// Room for the weights and the bias of each feature.
[[nodiscard]] inline Eigen::MatrixXd empty_units(const Description& description, Index dimension) {
  const Index count = feature_count(description);
  require_memory(description.name, "the list of weights", 3 * matrix_bytes<double>(count, dimension + 1), 0,
                 "Lower count.");
  return {count, dimension + 1};
}

struct ReluPower {
  int degree;
  bool pointwise;

  template <class T>
  [[nodiscard]] Chunk<T> operator()(const Chunk<T>& z, int order) const {
    if (order > degree) return Chunk<T>::Zero();
    double factor = 1;
    for (int i = 0; i < order; ++i) factor *= degree - i;
    if (order < degree) return factor * integer_power<T>(z.max(0.0), degree - order);
    return factor * (z > 0).template cast<T>();
  }

  void check_order(std::string_view call, int order) const {
    if (order <= degree || pointwise) return;
    throw InvalidInput(call, ": RandomReluFeatures of degree ", degree,
                       " are not smooth enough for an operator of order ", order,
                       ". Raise degree, or set pointwise to ignore the kinks as automatic differentiation does.");
  }
};

/// cos z, whose derivatives are shifts by a quarter turn.
struct Cosine {
  template <class T>
  [[nodiscard]] Chunk<T> operator()(const Chunk<T>& z, int order) const {
    const Chunk<T> turns = z * (std::numbers::inv_pi / 2) + 0.25 * order;
    return sine_of_half_turns<T>(0.5 - 2 * (turns - turns.rint()).abs());
  }

  void check_order(std::string_view /*call*/, int /*order*/) const {}
};

/// A gamma variate of scale 1 (Marsaglia and Tsang, 2000).
[[nodiscard]] inline double draw_gamma(Random& random, double shape) {
  const double boost = shape < 1 ? std::pow(1 - random.uniform(), 1 / shape) : 1;
  const double d = shape + (shape < 1 ? 1 : 0) - 1.0 / 3;
  for (;;) {
    const double x = random.normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - random.uniform()) < x * x / 2 + d * (1 - v + std::log(v))) return boost * d * v;
  }
}

/// Each feature has a stream of its own, so a larger count keeps the features of a smaller.
template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> random_relu_node(const Description& description) {
  (void)feature_count(description);
  require_non_negative(description.name, "bias_range", description["bias_range"][0]);
  const ReluPower activation{whole_number(description, "degree", 0, max_operator_order),
                             description["pointwise"][0] != 0};
  return feature_node<Scalar>(description, [activation](const Description& now, const Eigen::VectorXd& point) {
    Eigen::MatrixXd units = empty_units(now, point.size());
    const double range = now["bias_range"][0];
    const std::uint64_t seed = seed_of(now);
    for (Index m = 0; m < units.rows(); ++m) {
      Random random(seed, m);
      for (Index k = 0; k < units.cols(); ++k) units(m, k) = random.normal();
      if (range == 0) continue;
      units.row(m).head(point.size()).normalize();
      units(m, point.size()) = range * (2 * random.uniform() - 1);
    }
    return std::make_shared<const RidgeFeatures<Scalar, ReluPower>>(now, units, activation);
  });
}
MERCER_PRECOMPILE(random_relu_node);

/// Matern's spectral density is Student's t with 2ν degrees of freedom. The description has ν only if it is finite.
template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> random_fourier_node(const Description& description) {
  (void)feature_count(description);
  double nu = infinite;
  for (const Field& field : description.fields) {
    if (field.name == "nu") require_positive(description.name, "nu", nu = field.value[0]);
  }
  return feature_node<Scalar>(description, [nu](const Description& now, const Eigen::VectorXd& point) {
    constexpr double highest = 1e12;  // a wave this short is already noise to any points
    Eigen::MatrixXd units = empty_units(now, point.size());
    const std::uint64_t seed = seed_of(now);
    for (Index m = 0; m < units.rows(); ++m) {
      Random random(seed, m / 2);
      const double stretch = nu < infinite ? std::min(std::sqrt(nu / draw_gamma(random, nu)), highest) : 1;
      for (Index k = 0; k < point.size(); ++k) units(m, k) = stretch * random.normal();
      units(m, point.size()) = 2 * std::numbers::pi * (random.uniform() + (m % 2 == 0 ? 0 : 0.25));
    }
    return std::make_shared<const RidgeFeatures<Scalar, Cosine>>(now, units, Cosine{});
  });
}
MERCER_PRECOMPILE(random_fourier_node);

[[nodiscard]] inline Description random_fourier_description(const RandomFourierOptions& options) {
  std::vector<Field> fields{{"count", options.count}, {"seed", seed_field(options.seed)}};
  if (options.nu != infinite) fields.push_back({"nu", options.nu});
  return feature_description("RandomFourierFeatures", fields, options);
}

}  // namespace detail

/// √(2 · variance / count) · max(w·(x − centre) / length_scale + b, 0)^degree, for random w and b.
template <class Scalar = double>
class RandomReluFeatures : public AnyKernel<Scalar> {
 public:
  explicit RandomReluFeatures(const RandomReluOptions& options = {})
      : AnyKernel<Scalar>(
            detail::random_relu_node<Scalar>(detail::feature_description("RandomReluFeatures",
                                                                         {{"degree", options.degree},
                                                                          {"count", options.count},
                                                                          {"bias_range", options.bias_range},
                                                                          {"pointwise", options.pointwise},
                                                                          {"seed", detail::seed_field(options.seed)}},
                                                                         options))) {}
};

/// √(2 · variance / count) · cos(w·(x − centre) / length_scale + b), in pairs a quarter turn apart (Rahimi and Recht).
template <class Scalar = double>
class RandomFourierFeatures : public AnyKernel<Scalar> {
 public:
  explicit RandomFourierFeatures(const RandomFourierOptions& options = {})
      : AnyKernel<Scalar>(detail::random_fourier_node<Scalar>(detail::random_fourier_description(options))) {}
};

}  // namespace mercer
