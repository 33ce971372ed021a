// What `tune` minimises. An estimator becomes tunable by having a member `objective(problem)` that returns one.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/types.hpp>
#include <mercer/kernels/kernel_node.hpp>
#include <numbers>

namespace mercer {

/// The parameters at which an objective is evaluated.
template <class Scalar>
struct Trial {
  KernelPointer<Scalar> kernel = {};
  double noise = 0;            ///< The variance of the pooled rows.
  Matrix<Scalar> points = {};  ///< The inducing points, if they are being learnt.
  bool smoothness = false;     ///< As in KernelNode::add_gradient.
  /// If set, the kernel and the noise are both to be multiplied by their most likely factor. No row then has a nonzero
  /// noise of its own.
  bool free_scale = false;
};

/// An objective's value, and its gradient with the scale held.
struct Evaluation {
  double value = 0;
  double scale = 1;             ///< The factor that Trial::free_scale asks for.
  Eigen::VectorXd kernel = {};  ///< By the logarithm of each parameter, in the order of the description.
  double noise = 0;             ///< By the logarithm of the noise.
  Eigen::MatrixXd points = {};  ///< By each coordinate of Trial::points.
  double standard_error = 0;    ///< Of the value, if it comes from random probes.
};

template <class Scalar>
class Objective {
 public:
  virtual ~Objective() = default;

  /// Minus the total log likelihood, or a score on that scale. It is the same smooth function of the trial until the
  /// next `refresh`. Throwing NumericalError rejects the trial.
  [[nodiscard]] virtual Evaluation evaluate(const Trial<Scalar>& trial) = 0;

  /// Makes again the choices that depend on the kernel but are held while it moves, such as neighbours. It is called
  /// before each round of optimisation, the first included. Returns false if there are none.
  virtual bool refresh(const Trial<Scalar>& /*trial*/) { return false; }

  /// The inducing points as of the last `refresh`, if there are any.
  [[nodiscard]] virtual Matrix<Scalar> inducing_points() const { return {}; }

  /// True if this is, or approximates, the likelihood of data with Gaussian noise. Starts are then compared by the
  /// exact likelihood of a subsample. If false, the scale is never free and there is no noise to tune.
  [[nodiscard]] virtual bool is_gaussian() const { return true; }
};

template <class Scalar>
using ObjectivePointer = std::unique_ptr<Objective<Scalar>>;

/// ½ (yᵀA⁻¹y / s + log|A| + freedom · log 2πs), where the scale s is 1 unless it is free, and a gradient of zeros. With
/// c = A⁻¹y, the caller adds Σ W_ij dA_ij to that, for W = ½ (A⁻¹ − c cᵀ / s).
template <class Scalar>
[[nodiscard]] Evaluation gaussian_evaluation(const Trial<Scalar>& trial, double quadratic, double log_determinant,
                                             Index freedom) {
  const auto count = static_cast<double>(freedom);
  const double scale = trial.free_scale && freedom > 0 && quadratic > 0 ? quadratic / count : 1;
  return {.value = (quadratic / scale + log_determinant + count * std::log(2 * std::numbers::pi * scale)) / 2,
          .scale = scale,
          .kernel = Eigen::VectorXd::Zero(trial.kernel->describe().parameter_count()),
          .points = Eigen::MatrixXd::Zero(trial.points.rows(), trial.points.cols())};
}

/// The error of a gradient from random probes moves its zero to where the value is higher by about this much.
[[nodiscard]] inline double probing_loss(const Evaluation& evaluation, Index probes) {
  return static_cast<double>(evaluation.kernel.size() + 1) / static_cast<double>(2 * probes);
}

}  // namespace mercer
