// The posterior of a stationary closed-form kernel, through its Fourier series q on a torus around the data.
//
// Only what the data explain is taken from the series. The prior stays the kernel's own, so the posterior covariance is
// that of the series plus k − q, and is right for any query, however far away.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/trend_rank.hpp>
#include <mercer/operators/trend_values.hpp>
#include <mercer/solvers/weight_space/posterior.hpp>
#include <mercer/spectral/periodised.hpp>
#include <optional>
#include <string>
#include <utility>

namespace mercer {

template <class Scalar>
struct StationaryFit {
  KernelPointer<Scalar> kernel = {};
  FourierGrid grid = {};
  int order = 0;  ///< Of the observed operators.
  Settings settings = {};
  KernelPointer<Scalar> series = {};        ///< periodised(kernel, grid).
  PosteriorPointer<Scalar> of_series = {};  ///< In weight space.
  /// Kept if the solver was chosen for the user, so that every call of a dense fit still works.
  std::optional<Observations<Scalar>> data = {};
};

/// For a kernel without features: by the solver that the settings name, or by the cheapest. In fit.hpp, as is the next.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_closed_form(const Problem<Scalar>& problem);

/// `grid` is stationary_grid(problem).
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_stationary(const Problem<Scalar>& problem, const FourierGrid& grid);

template <class Scalar>
class StationaryPosterior final : public Posterior<Scalar> {
  using Queries = Functionals<Scalar>;

 public:
  explicit StationaryPosterior(StationaryFit<Scalar> fit)
      : fit_(std::move(fit)),
        features_(fit_.series->features(fit_.grid.data.dimension())),
        solution_(fit_.of_series->solution()) {
    if (!fit_.data) return;
    // Weights on the rows, as a dense fit has them: c = N⁻¹ (y − mean).
    solution_.weights = fit_.data->values();
    for (const auto& [start, block] : fit_.data->rows()) {
      solution_.weights.segment(start, block.size()) -= fit_.of_series->mean(block);
    }
    solution_.weights.array() /= fit_.data->noise(solution_.noise).array();
  }

  [[nodiscard]] const StationaryFit<Scalar>& fit() const { return fit_; }
  [[nodiscard]] const Solution<Scalar>& solution() const override { return solution_; }
  [[nodiscard]] const Observations<Scalar>* data() const override { return fit_.data ? &*fit_.data : nullptr; }

  [[nodiscard]] Vector<Scalar> mean(const Queries& queries) const override {
    require_smooth(queries);
    if (fit_.grid.holds_all(queries, 1)) return mean_on_grid(queries);
    Vector<Scalar> result = Vector<Scalar>::Zero(queries.size());
    add_trend(solution_.trend, solution_.trend_weights, queries, result);
    Indices inside;
    for (Index i = 0; i < queries.size(); ++i) {
      if (fit_.grid.holds(queries.points().row(i), 1)) inside.push_back(i);
    }
    if (!inside.empty()) scatter_rows<Scalar>(mean_on_grid(queries.select(inside)), inside, result);
    return result;
  }

  [[nodiscard]] Vector<Scalar> variance(const Queries& queries) const override {
    const Vector<Scalar> prior = paired_gram(*fit_.kernel, queries, queries);
    return clamp_variances<Scalar>(
        prior - paired_gram(*fit_.series, queries, queries) + fit_.of_series->variance(queries), prior,
        fit_.settings.tolerance);
  }

  [[nodiscard]] Vector<Scalar> paired_covariance(const Queries& a, const Queries& b) const override {
    const Vector<Scalar> prior = paired_gram(*fit_.kernel, a, b);
    return prior - paired_gram(*fit_.series, a, b) + fit_.of_series->paired_covariance(a, b);
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Queries& a, const Queries& b) const override {
    this->require_covariance_memory(a, b, 4);
    const Matrix<Scalar> prior = gram_matrix<Scalar>(*fit_.kernel, a, b);
    return prior - gram_matrix<Scalar>(*fit_.series, a, b) + fit_.of_series->covariance(a, b);
  }

  /// Within half the reach of the data no two queries feel each other's images, so the series' own draws will do.
  [[nodiscard]] Matrix<Scalar> deviations(const Queries& queries, Index count, std::uint64_t seed) const override {
    if (queries.order() <= fit_.order && fit_.grid.holds_all(queries, 0.5)) {
      return fit_.of_series->deviations(queries, count, seed);
    }
    return Posterior<Scalar>::deviations(queries, count, seed);
  }

  [[nodiscard]] Estimate log_marginal_likelihood() const override { return fit_.of_series->log_marginal_likelihood(); }

  [[nodiscard]] LeaveOneOut<Scalar> leave_one_out() const override {
    return fit_.data ? leave_out(*fit_.data) : Posterior<Scalar>::leave_one_out();
  }

  [[nodiscard]] LeaveOneOut<Scalar> leave_out(const Observations<Scalar>& fitted) const override {
    require_on_grid("leave_one_out", fitted);
    return fit_.of_series->leave_out(fitted);
  }

  [[nodiscard]] PosteriorPointer<Scalar> refit(const Vector<Scalar>& y) const override {
    if (!fit_.data) return Posterior<Scalar>::refit(y);
    return solve_stationary(problem_of(fit_.data->with_values(SharedMatrix<Scalar>(y))), fit_.grid);
  }

  [[nodiscard]] PosteriorPointer<Scalar> update(const Observations<Scalar>& more) const override {
    if (fit_.data) {
      Problem<Scalar> problem = problem_of(*fit_.data + more);
      problem.trend = seen_trend("update", problem.trend, problem.data.rows());
      return solve_closed_form(problem);
    }
    require_on_grid("update", more);
    StationaryFit<Scalar> larger = fit_;
    larger.of_series = fit_.of_series->update(more);
    return std::make_shared<const StationaryPosterior>(std::move(larger));
  }

 private:
  [[nodiscard]] std::string why_not(std::string_view /*call*/) const override {
    return "It has kept sums, and no rows. Fit again, or pass the rows to leave_one_out.";
  }

  [[nodiscard]] Problem<Scalar> problem_of(Observations<Scalar> data) const {
    return {fit_.kernel, std::move(data), solution_.noise, solution_.trend, fit_.settings};
  }

  /// The grid suits the observed operators. A higher derivative may need the frequencies that it leaves out, and they
  /// add (k − q) c, at the cost of a dense prediction.
  [[nodiscard]] Vector<Scalar> mean_on_grid(const Queries& queries) const {
    const double share = share_beyond(queries.terms());
    const double allowed = std::sqrt(fit_.settings.tolerance) * (fit_.data ? 0.1 : 10);
    if (share <= allowed) return fit_.of_series->mean(queries);
    if (!fit_.data) {
      throw NumericalError("predict: the grid of Solver::spectral gives a derivative of order ", queries.order(),
                           " only to about ", share, " of its size. Lower tolerance, or take another solver.");
    }
    const FeatureSource<Scalar>& features = *features_;
    const Eigen::MatrixXd& in_series = series_of_weights_.get([&] {
      Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(features.size(), 1);
      for (const auto& [start, block] : fit_.data->rows()) {
        const SharedMatrix<Scalar> c(Matrix<Scalar>(solution_.weights.segment(start, block.size())));
        sum += features.fast_sums({.rows = block, .values = c, .tolerance = finest_transform_tolerance}).projections;
      }
      return Eigen::MatrixXd(features.eigenvalues().asDiagonal() * sum);
    });
    return fit_.of_series->mean(queries) +
           gram_product<Scalar>(*fit_.kernel, queries, fit_.data->rows(), solution_.weights) -
           evaluate_features(features, queries, in_series, finest_transform_tolerance);
  }

  /// The most that a derivative of the mean loses beyond the grid, over its size: a geometric series that continues
  /// what it has in the last two tenths of the frequencies.
  [[nodiscard]] double share_beyond(const Terms& terms) const {
    const BoundingBox& box = fit_.grid.data;
    const Eigen::VectorXd point = box.lower + 0.382 * box.extent();  // where no symmetry of the data hides a mode
    double share = 0;
    for (const Term& term : terms) {
      if (term.derivative.order() <= fit_.order) continue;
      Eigen::MatrixXd parts(1, features_->size());
      features_->fill(
          {{{.derivative = term.derivative}}, SharedMatrix<Scalar>(Matrix<Scalar>(point.transpose().cast<Scalar>()))},
          parts);
      parts.array() *= fit_.of_series->solution().weights.template cast<double>().transpose().array();
      parts.stableNormalize();
      const Index shell = parts.size() * point.size() / 10;
      const double last = parts.rightCols(shell).squaredNorm();
      if (last == 0) continue;
      const double ratio = std::min(last / parts.rightCols(2 * shell).leftCols(shell).squaredNorm(), 0.9);
      share = std::max(share, std::sqrt(last * ratio / (1 - ratio)));
    }
    return share;
  }

  /// The series is smooth whatever the kernel, so the kernel is asked whether this mean exists.
  void require_smooth(const Queries& queries) const {
    if (queries.order() == 0) return;
    const Queries first = queries.segment(0, 1);
    (void)paired_gram(*fit_.kernel, first, first.with_terms({{.derivative = {.axes = std::vector<int>(fit_.order)}}}));
  }

  void require_on_grid(std::string_view call, const Observations<Scalar>& data) const {
    for (const auto& [start, block] : data.rows()) {
      // The reach has a margin in hand, which lets rows come a little beyond those that there were.
      if (block.order() <= fit_.order && fit_.grid.holds_all(block, 0.1)) continue;
      throw InvalidInput(call, ": the rows from ", start,
                         " on lie outside the grid that Solver::spectral chose for the ",
                         "first data, or have a higher derivative. Fit all the rows again.");
    }
  }

  StationaryFit<Scalar> fit_;
  std::shared_ptr<const FeatureSource<Scalar>> features_;
  Solution<Scalar> solution_;
  Lazy<Eigen::MatrixXd> series_of_weights_;  // q c, as coefficients of the features
};

template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> stationary_posterior(StationaryFit<Scalar> fit) {
  return std::make_shared<const StationaryPosterior<Scalar>>(std::move(fit));
}
MERCER_PRECOMPILE(stationary_posterior);

}  // namespace mercer
