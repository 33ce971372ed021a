// Optimises one objective, on all the data or on a subsample.
#pragma once

#include <algorithm>
#include <cmath>
#include <exception>
#include <mercer/selection/objective.hpp>
#include <mercer/tune/coordinates.hpp>
#include <mercer/tune/minimise.hpp>
#include <mercer/tune/search_space.hpp>
#include <optional>
#include <string_view>
#include <utility>

namespace mercer::detail {

template <class Scalar>
struct Candidate {
  Eigen::VectorXd values = {};
  Matrix<Scalar> points = {};  ///< The inducing points, if they are being learnt.
  Evaluation evaluation = {};
  Outcome outcome = Outcome::converged;
  Indices at_bounds = {};

  [[nodiscard]] double score() const { return evaluation.value; }
};

template <class Scalar>
class Stage {
 public:
  Stage(const SearchSpace<Scalar>& space, ObjectivePointer<Scalar> objective, Index rows, std::string_view activity,
        const ProgressCallback& progress)
      : space_(space), objective_(std::move(objective)), rows_(rows), activity_(activity), progress_(progress) {}

  [[nodiscard]] Objective<Scalar>& objective() const { return *objective_; }
  [[nodiscard]] double rows() const { return static_cast<double>(rows_); }
  [[nodiscard]] Index evaluations() const { return evaluations_; }
  [[nodiscard]] Index rejected() const { return rejected_; }

  /// Unset if the objective cannot be computed there.
  [[nodiscard]] std::optional<Candidate<Scalar>> evaluate(const Eigen::VectorXd& values,
                                                          const Matrix<Scalar>& points = {}) {
    // Nobody knows how many evaluations are left, so the fraction only approaches 1.
    const double expected = 10 + static_cast<double>(std::min<Index>(2 * values.size() + points.size(), 150));
    report_progress(progress_, activity_, 1 - std::exp(-static_cast<double>(evaluations_++) / expected));
    try {
      Evaluation found = objective_->evaluate(space_.trial(values, points));
      Eigen::VectorXd scaled = space_.rescaled(values, found.scale);
      if (!std::isfinite(found.value + found.kernel.sum() + found.noise + found.points.sum() + scaled.sum())) {
        throw NumericalError("tune: the objective is not finite. Rescale the data.");
      }
      return Candidate<Scalar>{std::move(scaled), points, std::move(found)};
    } catch (const NumericalError&) {
      failure_ = std::current_exception();
    } catch (const InvalidInput&) {
      failure_ = std::current_exception();
    }
    ++rejected_;
    return std::nullopt;
  }

  /// Throws what made the last failed evaluation fail.
  [[noreturn]] void fail() const { std::rethrow_exception(failure_); }

  /// The best that LBFGS++ finds from a candidate that this stage has evaluated. `curvature` may be another stage's.
  [[nodiscard]] Candidate<Scalar> descend(const Candidate<Scalar>& start, double tolerance, Index max_evaluations,
                                          const Eigen::MatrixXd& curvature) {
    const Coordinates<Scalar> map(space_, start.values, start.points, rows(), curvature);
    const auto sounding = [&](const Eigen::VectorXd& x, const Evaluation& evaluation) {
      return Sounding{{evaluation.value, evaluation.standard_error}, map.gradient(x, evaluation)};
    };
    Candidate<Scalar> best = start;
    Eigen::VectorXd best_x = Eigen::VectorXd::Zero(map.lower().size());
    Candidate<Scalar> latest;
    Eigen::VectorXd latest_x;
    const auto function = [&](const Eigen::VectorXd& x) -> std::optional<Sounding> {
      std::optional<Candidate<Scalar>> found = evaluate(map.values(x), map.points(x));
      if (!found) return std::nullopt;
      latest = *std::move(found);
      latest_x = x;
      return sounding(x, latest.evaluation);
    };
    const auto keep = [&] {
      best = latest;
      best_x = latest_x;
    };
    const Sounding origin = sounding(best_x, start.evaluation);
    const Outcome outcome =
        minimise<double>({function, keep, origin, map.lower(), map.upper(), map.safe_step(origin.gradient),
                          tolerance * rows(), 100 * machine_epsilon<Scalar> * rows(), max_evaluations});
    best.outcome = outcome;
    best.at_bounds = map.at_bounds(best_x);
    return best;
  }

  /// The Hessian in the logarithms over the number of rows, by differences of the gradient. Empty if that fails.
  [[nodiscard]] Eigen::MatrixXd curvature(const Candidate<Scalar>& optimum) {
    if (optimum.outcome == Outcome::precision_limit) return {};
    const Indices& moving = space_.moving();
    const Eigen::VectorXd steps = 0.05 * Coordinates<Scalar>::widths(space_, optimum.values);
    Eigen::MatrixXd hessian(steps.size(), steps.size());
    for (Index k = 0; k < steps.size(); ++k) {
      Eigen::VectorXd values = optimum.values;
      values(moving[k]) *= std::exp(steps(k));
      const std::optional<Candidate<Scalar>> beside = evaluate(values);
      if (!beside) return {};
      const Eigen::VectorXd change = space_.gradient(beside->evaluation) - space_.gradient(optimum.evaluation);
      hessian.col(k) = gather_rows<double>(change, moving) / steps(k);
    }
    return (hessian + hessian.transpose()) / (2 * rows());
  }

 private:
  const SearchSpace<Scalar>& space_;
  ObjectivePointer<Scalar> objective_;
  Index rows_;
  std::string_view activity_;
  const ProgressCallback& progress_;
  Index evaluations_ = 0;
  Index rejected_ = 0;
  std::exception_ptr failure_;
};

}  // namespace mercer::detail
