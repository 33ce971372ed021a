// The evidence lower bound as a function of the kernel. At the best sites the bound is stationary in them, so its
// gradient is that of Titsias's bound for the sites held fixed.
#pragma once

#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/selection/low_rank_objective.hpp>
#include <mercer/solvers/variational.hpp>
#include <utility>

namespace mercer {

namespace detail {

template <class Scalar>
class VariationalObjective final : public LowRankObjective<Scalar> {
 public:
  VariationalObjective(const Problem<Scalar>& problem, SiteProblem<Scalar> ascent, PointChooser<Scalar> choose)
      : LowRankObjective<Scalar>(problem, weight_space::Remainder::penalised, std::move(choose)),
        data_(problem.data),
        ascent_(std::move(ascent)) {
    ascent_.epochs.reset();
  }

  [[nodiscard]] Evaluation evaluate(const Trial<Scalar>& trial) override {
    const weight_space::FeatureModel<Scalar> model = this->model_for(trial);
    sites_ = ascend_sites(model, ascent_, sites_);
    Evaluation result = this->evaluate_on(site_observations(data_, sites_), model, trial);
    result.value = -fit_of_sites(model, ascent_, data_, sites_).bound;
    return result;
  }

  [[nodiscard]] bool is_gaussian() const override { return false; }

 private:
  Observations<Scalar> data_;
  SiteProblem<Scalar> ascent_;
  Sites sites_;  // the last ones, to start from
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> variational_objective(const Problem<Scalar>& problem, SiteProblem<Scalar> ascent,
                                                             PointChooser<Scalar> choose) {
  return std::make_unique<detail::VariationalObjective<Scalar>>(problem, std::move(ascent), std::move(choose));
}
MERCER_PRECOMPILE(variational_objective);

}  // namespace mercer
