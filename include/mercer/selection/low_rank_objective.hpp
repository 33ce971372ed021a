// The likelihoods of subset of regressors and FITC, and Titsias's bound, as functions of the kernel and the points.
#pragma once

#include <functional>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/selection/low_rank_gradient.hpp>
#include <mercer/selection/spectral_objective.hpp>
#include <mercer/solvers/low_rank.hpp>
#include <utility>

namespace mercer {

/// Picks the inducing points for a problem's kernel.
template <class Scalar>
using PointChooser = std::type_identity_t<std::function<InducingPointer<Scalar>(const Problem<Scalar>&)>>;

namespace detail {

template <class Scalar>
class LowRankObjective : public Objective<Scalar> {
 public:
  LowRankObjective(const Problem<Scalar>& problem, weight_space::Remainder remainder, PointChooser<Scalar> choose)
      : problem_(problem), remainder_(remainder), choose_(std::move(choose)) {}

  [[nodiscard]] Evaluation evaluate(const Trial<Scalar>& trial) override {
    if (problem_.data.noise(trial.noise).minCoeff() == 0) {
      throw InvalidInput(
          "tune: some rows are exact, and a low-rank likelihood has a gradient only where every row has ",
          "noise. Give those rows a small variance while tuning, or tune a GaussianProcess on fewer.");
    }
    return evaluate_on(problem_.data, model_for(trial), trial);
  }

  bool refresh(const Trial<Scalar>& trial) override {
    problem_.kernel = trial.kernel;
    const InducingPointer<Scalar> chosen = choose_(problem_);
    const Matrix<Scalar> before = std::exchange(points_, chosen->values().select(chosen->listed()).points());
    return before.rows() != points_.rows() || before != points_;
  }

  [[nodiscard]] Matrix<Scalar> inducing_points() const override { return points_; }

 protected:
  [[nodiscard]] weight_space::FeatureModel<Scalar> model_for(const Trial<Scalar>& trial) const {
    if (trial.points.size() > 0) {
      trial.kernel->check("tune", Functionals<Scalar>(SharedMatrix<Scalar>(view_of(trial.points))), 0);
    }
    const auto inducing = inducing_features<Scalar>(trial.kernel, trial.points.size() > 0 ? trial.points : points_);
    return low_rank_model(inducing, remainder_, problem_.trend, problem_.settings);
  }

  [[nodiscard]] static Evaluation evaluate_on(const Observations<Scalar>& data,
                                              const weight_space::FeatureModel<Scalar>& model,
                                              const Trial<Scalar>& trial) {
    const auto fitted = weight_space::fit_observations<Scalar>(model, data, trial.noise);
    Evaluation result = weight_space_evaluation(trial, fitted);
    LowRankGradient<Scalar>(trial, fitted, result.scale).add_to(result, data);
    return result;
  }

 private:
  Problem<Scalar> problem_;
  weight_space::Remainder remainder_;
  PointChooser<Scalar> choose_;
  Matrix<Scalar> points_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> low_rank_objective(const Problem<Scalar>& problem,
                                                          weight_space::Remainder remainder,
                                                          PointChooser<Scalar> choose) {
  return std::make_unique<detail::LowRankObjective<Scalar>>(problem, remainder, std::move(choose));
}
MERCER_PRECOMPILE(low_rank_objective);

}  // namespace mercer
