// What all estimators share: a kernel, options, and the steps from observations to a Model.
#pragma once

#include <mercer/estimators/model.hpp>
#include <mercer/estimators/plan.hpp>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

namespace mercer {

/// The model of a posterior that follows the plan, and whose computation began at `start`.
template <class Scalar>
[[nodiscard]] Model<Scalar> model_of(const Plan<Scalar>& plan, Index dimension, PosteriorPointer<Scalar> posterior,
                                     Clock::time_point start) {
  const bool has_noise = plan.noise || posterior->solution().pooled_rows > 0;
  const ModelState<Scalar> state{plan.estimator, plan.kernel, plan.trend, dimension, plan.is_penalised, has_noise};
  return Model<Scalar>(state.with(std::move(posterior), start));
}

/// An estimator checks its options when it is built, and is immutable.
template <Kernel K, class Options_>
class Estimator {
 public:
  using Scalar = typename K::Scalar;
  using Options = Options_;

  [[nodiscard]] const K& kernel() const { return kernel_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Plan<Scalar>& plan() const { return plan_; }

 protected:
  Estimator(std::string_view name, K kernel, Options options)
      : kernel_(std::move(kernel)), options_(std::move(options)), plan_(plan_of<Scalar>(name, kernel_, options_)) {}

  /// For an estimator with a likelihood, whose noise variance is `noise` if it is Gaussian.
  Estimator(std::string_view name, K kernel, Options options, std::optional<double> noise)
      : Estimator(name, std::move(kernel), std::move(options)) {
    plan_.noise = noise;
    plan_.is_gaussian = noise.has_value();
  }

  /// `solve` turns a Problem into a posterior.
  template <class Given, class Solve>
  [[nodiscard]] Model<Scalar> fit_by(const Observations<Given>& data, const Solve& solve) const {
    static_assert(std::is_same_v<Given, Scalar>,
                  "mercer: the kernel and all data must have one scalar type. Convert with .cast<float>() or "
                  ".cast<double>(), or name the kernel's, as in Matern<float>.");
    const Clock::time_point start = Clock::now();
    const Problem<Scalar> problem = pose(plan_, data);
    report_progress(plan_.settings.progress, "fitting", 0);
    return model_of<Scalar>(plan_, data.dimension(), solve(problem), start);
  }

 private:
  K kernel_;
  Options options_;
  Plan<Scalar> plan_;
};

}  // namespace mercer
