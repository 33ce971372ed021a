// The exact estimators. All three solve (G + N) c = y, with N = n γ I, 0, or the noise variances.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mercer/estimators/accumulator.hpp>
#include <mercer/estimators/estimator.hpp>
#include <mercer/solvers/automatic.hpp>
#include <optional>
#include <type_traits>
#include <utility>

namespace mercer {

struct SobolevRidgeOptions {
  double beta = 1;                   ///< The penalty is the norm of H^beta; 1 is the kernel's own.
  std::optional<double> gamma = {};  ///< Unset: chosen by generalised cross-validation.
  Trend trend = {};
  Solver solver = Solver::automatic;
  std::optional<double> tolerance = {};  ///< The relative residual of iterations: 1e-8, or 1e-4 in float.
  Index max_iterations = 0;              ///< Zero leaves it to the solver.
  std::size_t memory_limit = 0;          ///< In bytes. Zero is what the machine or its container has.
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

/// The fields are those of SobolevRidgeOptions.
struct MinNormInterpolatorOptions {
  double beta = 1;
  Trend trend = {};
  Solver solver = Solver::automatic;
  std::optional<double> tolerance = {};
  Index max_iterations = 0;
  std::size_t memory_limit = 0;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

/// From `trend` on, the fields are those of SobolevRidgeOptions.
struct GaussianProcessOptions {
  std::optional<double> noise_variance = {};  ///< Needed unless every block has its own. `tune` finds it.
  Trend trend = {};
  Solver solver = Solver::automatic;
  std::optional<double> tolerance = {};
  Index max_iterations = 0;
  std::size_t memory_limit = 0;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

template <Kernel K, class Options>
class ExactEstimator : public Estimator<K, Options> {
 public:
  using Scalar = typename K::Scalar;

  template <class Given>
  [[nodiscard]] Model<Scalar> fit(const Observations<Given>& data) const {
    return this->fit_by(data, [&](Problem<Scalar> problem) {
      if constexpr (std::is_same_v<Options, SobolevRidgeOptions>) {
        if (problem.noise == 0.0) problem.noise = vanishing_noise(problem);
      }
      return solve_exactly(problem);
    });
  }

  /// Sums to add chunks of data to, for a kernel that is a finite sum of features.
  [[nodiscard]] Accumulator<Scalar> accumulator() const {
    return Accumulator<Scalar>({this->plan(), {.settings = this->plan().settings}});
  }

 protected:
  using Estimator<K, Options>::Estimator;
};

/// Minimises (1/n) Σ ((L f)(x_i) − y_i)² + γ ‖f‖²_β, where n counts the rows with no noise of their own.
template <Kernel K>
class SobolevRidge : public ExactEstimator<K, SobolevRidgeOptions> {
 public:
  explicit SobolevRidge(K kernel, SobolevRidgeOptions options = {})
      : SobolevRidge::ExactEstimator("SobolevRidge", std::move(kernel), std::move(options)) {}
};

/// Minimises ‖f‖_β among the functions that meet the data.
template <Kernel K>
class MinNormInterpolator : public ExactEstimator<K, MinNormInterpolatorOptions> {
 public:
  explicit MinNormInterpolator(K kernel, MinNormInterpolatorOptions options = {})
      : MinNormInterpolator::ExactEstimator("MinNormInterpolator", std::move(kernel), std::move(options)) {}
};

/// The exact posterior of a Gaussian process with this kernel as its covariance.
template <Kernel K>
class GaussianProcess : public ExactEstimator<K, GaussianProcessOptions> {
 public:
  explicit GaussianProcess(K kernel, GaussianProcessOptions options = {})
      : GaussianProcess::ExactEstimator("GaussianProcess", std::move(kernel), std::move(options)) {}
};

}  // namespace mercer
