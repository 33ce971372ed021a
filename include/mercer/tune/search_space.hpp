// Which parameters move, within what bounds, and what becomes of the overall scale.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <mercer/core/checks.hpp>
#include <mercer/estimators/plan.hpp>
#include <mercer/selection/dense_objective.hpp>
#include <mercer/selection/objective.hpp>
#include <mercer/tune/data_scales.hpp>
#include <mercer/tune/options.hpp>
#include <mercer/tune/parameter_list.hpp>
#include <string>
#include <utility>
#include <vector>

namespace mercer::detail {

/// An estimator with its type erased.
template <class Scalar>
struct Tunable {
  Plan<Scalar> plan;
  AnyKernel<Scalar> kernel;  ///< Before `beta`.
  double beta = 1;
  std::string noise_name = {};  ///< Empty if it has no noise.
  /// Unset for the exact estimators.
  std::function<ObjectivePointer<Scalar>(const Problem<Scalar>&)> own_objective = {};

  [[nodiscard]] ParameterList list(Index dimension) const {
    return {kernel.describe(), dimension, noise_name, plan.noise.value_or(0)};
  }
};

/// Parameters are vectors of values in the order of the list, in the user's units.
///
/// Scaling the kernel and the noise together changes no prediction, and the best factor has a closed form. So where
/// the options allow, the optimiser does not search in that direction.
template <class Scalar>
class SearchSpace {
 public:
  SearchSpace(const Tunable<Scalar>& estimator, const Problem<Scalar>& problem, const TuneOptions& options,
              bool is_gaussian)
      : estimator_(estimator),
        list_(estimator.list(problem.data.dimension())),
        scales_(data_scales(problem)),
        probe_(thinned(problem.data, 32)),
        smoothness_(options.smoothness),
        noise_unit_(estimator.plan.is_penalised ? static_cast<double>(problem.data.pooled_size()) : 1),
        fixed_(list_.size()),
        limits_(list_.size()) {
    // The likelihood of counts or labels gives the latent function a scale of about 1.
    if (!is_gaussian) scales_.signal = scales_.variation = 1;
    const bool has_noise = is_gaussian && problem.data.pooled_size() > 0 && !estimator.noise_name.empty();
    fixed_[list_.noise()] = !has_noise;
    read(options);
    if (has_noise && fixed_[list_.noise()] && !estimator.plan.noise) {
      throw InvalidInput("tune: ", estimator.noise_name, " is fixed, but the estimator has none. Give it a value.");
    }
    for (Index p = 0; p < list_.noise(); ++p) fixed_[p] = fixed_[p] || !is_informed(list_[p]);
    settle_scale(has_noise, is_gaussian && !problem.data.has_own_noise());
    for (Index p = 0; p < list_.size(); ++p) {
      if (!fixed_[p] && !(rescales_ && amplitudes_ == Indices{p})) moving_.push_back(p);
    }
    if (estimator.beta != 1) {
      const auto powered = [&](const Eigen::VectorXd& values) -> Eigen::ArrayXd {
        return ParameterList(kernel(values).power(estimator.beta).describe(), 0, "", 1).values();
      };
      const Eigen::VectorXd ones = Eigen::VectorXd::Ones(list_.size());
      exponents_ = (powered(2 * ones) / powered(ones)).log() / std::log(2);
      exponents_(list_.noise()) = 1;
    }
  }

  [[nodiscard]] const ParameterList& list() const { return list_; }
  [[nodiscard]] const DataScales& scales() const { return scales_; }
  [[nodiscard]] bool is_fixed(Index p) const { return fixed_[p]; }

  /// The parameters that the optimiser moves.
  [[nodiscard]] const Indices& moving() const { return moving_; }

  /// True if the kernel's scale is not in the units of the data, as for a ridge: only ratios to it have a meaning.
  [[nodiscard]] bool is_relative() const { return free_scale_ && !rescales_; }

  [[nodiscard]] AnyKernel<Scalar> kernel(const Eigen::VectorXd& values) const {
    return rebuilt(estimator_.kernel, list_.with_values(values));
  }

  [[nodiscard]] Trial<Scalar> trial(const Eigen::VectorXd& values, Matrix<Scalar> points = {}) const {
    return {kernel(values).power(estimator_.beta).pointer(), noise_unit_ * values(list_.noise()), std::move(points),
            smoothness_, free_scale_};
  }

  /// The gradient by the logarithm of each value.
  [[nodiscard]] Eigen::VectorXd gradient(const Evaluation& evaluation) const {
    Eigen::VectorXd result(list_.size());
    result << evaluation.kernel, evaluation.noise;
    return result.array() * exponents_;
  }

  /// The values after an evaluation has found the best scale.
  [[nodiscard]] Eigen::VectorXd rescaled(Eigen::VectorXd values, double scale) const {
    if (!rescales_) return values;
    for (const Index p : amplitudes_) values(p) *= std::pow(scale, 1 / list_[p].power);
    if (!fixed_[list_.noise()]) values(list_.noise()) *= scale;
    return values;
  }

  /// A few rows of each block, on which to measure a kernel.
  [[nodiscard]] const Observations<Scalar>& probe() const { return probe_; }

  /// The mean prior variance of the rows; of the pooled ones alone if `pooled`.
  [[nodiscard]] double prior_variance(const Eigen::VectorXd& values, bool pooled) const {
    const Eigen::ArrayXd variance = prior_deviations(*trial(values).kernel, probe_.rows()).template cast<double>();
    const Eigen::ArrayXd weight = probe_.pooled_indicator().template cast<double>().array().max(pooled ? 0 : 1);
    return (weight * variance.square()).sum() / weight.sum();
  }

  /// The noise parameter for a variance.
  [[nodiscard]] double noise_value(double variance) const { return variance / noise_unit_; }

  /// The bounds of a moving parameter in a search from `values`. Those from the data are far enough out that going
  /// further would not change the model, or could not be computed.
  [[nodiscard]] std::pair<double, double> bounds(Index p, const Eigen::VectorXd& values) const {
    auto [lower, upper] = natural_bounds(p, values);
    const ParameterRange& given = limits_[p];
    if (given.lower > 0) lower = given.lower;
    if (given.upper < infinite) upper = given.upper;
    if (lower > upper) (given.lower > 0 ? upper : lower) = given.lower > 0 ? lower : upper;
    return {lower, upper};
  }

  [[nodiscard]] Eigen::VectorXd within_bounds(Eigen::VectorXd values) const {
    for (const Index p : moving_) {
      const auto [lower, upper] = bounds(p, values);
      values(p) = std::clamp(values(p), lower, upper);
    }
    return values;
  }

  /// The size that a length, a period or a shape has if nothing is known but the points.
  [[nodiscard]] double typical(const Slot& slot) const {
    if (slot.role == Role::length || slot.role == Role::period) return diagonal_of(scales_.deviation, slot.columns);
    return slot.field == "offset" ? std::pow(diagonal_of(scales_.magnitude, slot.columns), 2) : 1;
  }

 private:
  void read(const TuneOptions& options) {
    for (const std::string& name : options.fixed) {
      for (const Index p : list_.picked_by("fixed", name)) fixed_[p] = true;
    }
    for (const ParameterRange& range : options.bounds) {
      if (!(range.lower >= 0 && range.lower <= range.upper && range.lower < infinite && range.upper > 0)) {
        throw InvalidInput("tune: the bounds of ", range.name, " are ", range.lower, " and ", range.upper,
                           ". Parameters are positive, so give 0 ≤ lower ≤ upper, with a positive number between.");
      }
      for (const Index p : list_.picked_by("bounds", range.name)) limits_[p] = range;
    }
  }

  [[nodiscard]] bool is_informed(const Slot& slot) const {
    return slot.role == Role::smoothness ? smoothness_ : typical(slot) > 0;
  }

  void settle_scale(bool has_noise, bool may_be_free) {
    const auto is_bounded = [&](Index p) { return !limits_[p].name.empty(); };
    // A variance with bounds cannot stand in for others.
    std::vector<bool> held = fixed_;
    for (Index p = 0; p < list_.noise(); ++p) held[p] = held[p] || is_bounded(p);
    amplitudes_ = list_.amplitudes(held);
    for (Index p = 0; p < list_.noise(); ++p) fixed_[p] = fixed_[p] || (held[p] && !is_bounded(p));
    if (!may_be_free) return;
    if (estimator_.plan.is_penalised) {
      free_scale_ = true;
      if (!amplitudes_.empty()) fixed_[amplitudes_[0]] = true;
      return;
    }
    const Index noise = list_.noise();
    const bool noise_follows = !has_noise || (fixed_[noise] ? list_[noise].value == 0 : !is_bounded(noise));
    free_scale_ = rescales_ = noise_follows && !amplitudes_.empty();
  }

  [[nodiscard]] std::pair<double, double> natural_bounds(Index p, const Eigen::VectorXd& values) const {
    const Slot& slot = list_[p];
    const auto n = static_cast<double>(scales_.rows);
    if (p == list_.noise()) {
      const double prior = prior_variance(values, true);
      const double level = prior > 0 ? prior : scales_.variation;
      // A factor of n rows is uncertain by √n roundings of the diagonal.
      return {noise_value(32 * std::sqrt(std::min(n, 1e4)) * machine_epsilon<Scalar> * level),
              noise_value(1e8 * std::max(level, is_relative() ? 0 : scales_.variation))};
    }
    const double extent = diagonal_of(scales_.extent, slot.columns);
    const double least = 1e-2 * diagonal_of(scales_.occupied, slot.columns) / n;
    switch (slot.role) {
      case Role::length:
        return {least, 1e4 * extent};
      case Role::period:
        return {least, 1e2 * extent};
      case Role::variance:
        return {1e-12 * values(p), 1e12 * values(p)};
      case Role::smoothness:
        return {scales_.order + 0.1, scales_.order + 50};
      default:
        return {1e-4 * typical(slot), 1e4 * typical(slot)};
    }
  }

  const Tunable<Scalar>& estimator_;
  ParameterList list_;
  DataScales scales_;
  Observations<Scalar> probe_;
  bool smoothness_;
  double noise_unit_;  // the variance for a noise parameter of 1
  std::vector<bool> fixed_;
  std::vector<ParameterRange> limits_;
  Indices amplitudes_;
  Indices moving_;
  bool free_scale_ = false;  // the objective takes the best scale
  bool rescales_ = false;    // and the amplitudes and the noise take it from the objective
  Eigen::ArrayXd exponents_ = Eigen::ArrayXd::Ones(list_.size());  // of each value in the kernel after beta
};

}  // namespace mercer::detail
