// The posterior in weight space, for spectral kernels, feature maps and inducing points alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/kernels/features/draw_remainder.hpp>
#include <mercer/kernels/features/series.hpp>
#include <mercer/solvers/posterior.hpp>
#include <mercer/solvers/weight_space/fit.hpp>
#include <mercer/solvers/weight_space/uncertainty.hpp>
#include <set>
#include <string>
#include <utility>

namespace mercer::weight_space {

/// The posterior of a state that a fit has left. Its factor is computed again on first use, unless it is given.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> posterior_of(State<Scalar> state, FactorPointer<double> factor = {});

template <class Scalar>
class WeightPosterior final : public Posterior<Scalar> {
 public:
  WeightPosterior(State<Scalar> state, FactorPointer<double> factor)
      : state_(std::move(state)),
        series_(model().features, state_.coefficients.topRows(model().modes()), transform_tolerance()) {
    if (factor) fitted_factor_.get([&] { return factor; });
  }

  [[nodiscard]] const State<Scalar>& state() const { return state_; }
  [[nodiscard]] const Solution<Scalar>& solution() const override { return state_.solution; }
  [[nodiscard]] const Observations<Scalar>* data() const override { return state_.data ? &*state_.data : nullptr; }

  [[nodiscard]] Vector<Scalar> mean(const Functionals<Scalar>& queries) const override {
    Vector<Scalar> value = series_(queries);
    add_trends<Scalar>(model().trend, state_.coefficients.bottomRows(model().trend.size()), queries, value);
    return value;
  }

  [[nodiscard]] Vector<Scalar> variance(const Functionals<Scalar>& queries) const override {
    return paired_covariance(queries, queries);
  }

  [[nodiscard]] Vector<Scalar> paired_covariance(const Functionals<Scalar>& a,
                                                 const Functionals<Scalar>& b) const override {
    return paired(a, b, has_remainder()).template cast<Scalar>();
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Functionals<Scalar>& a, const Functionals<Scalar>& b) const override {
    const Factor<double>& factor = factor_for(b.size());
    const Index block = std::min<Index>(4 * feature_block_rows(model().modes()), 2048);
    Matrix<Scalar> result = has_remainder() ? gram_matrix<Scalar>(model().inducing->kernel(), a, b)
                                            : Matrix<Scalar>::Zero(a.size(), b.size());
    for (Index j = 0; j < b.size(); j += block) {
      // The covariance of the coefficients with each query of b: the function that a's rows then evaluate.
      const Eigen::MatrixXd design = design_of(b.segment(j, std::min(block, b.size() - j)));
      const Eigen::MatrixXd V =
          solve_again(factor, in_free_coordinates(factor, design), model().settings.tolerance, "covariance").X;
      Eigen::MatrixXd C = factor.system().scale.asDiagonal() * factor.backward(V);
      if (has_remainder()) C.topRows(model().modes()) -= design.leftCols(model().modes()).transpose();
      for (Index i = 0; i < a.size(); i += block) {
        const Eigen::MatrixXd rows = design_of(a.segment(i, std::min(block, a.size() - i)));
        result.block(i, j, rows.rows(), C.cols()) += linalg::product<double>(rows, C).template cast<Scalar>();
      }
    }
    return result;
  }

  [[nodiscard]] Matrix<Scalar> deviations(const Functionals<Scalar>& queries, Index count,
                                          std::uint64_t seed) const override {
    const Factor<double>& factor = factor_for(count);
    Matrix<Scalar> draws(queries.size(), count);
    const Index block = feature_block_rows(model().modes());
    for (Index first = 0; first < count; first += block) {
      const Eigen::MatrixXd U = draw_unknowns(factor, first, std::min(block, count - first), seed);
      draws.middleCols(first, U.cols()) =
          evaluate(model(), queries, factor.system().scale.asDiagonal() * U, transform_tolerance());
    }
    if (has_remainder()) draws += draw_remainder(*model().inducing, queries, count, seed);
    return draws;
  }

  [[nodiscard]] Estimate log_marginal_likelihood() const override {
    const double remainder = state_.sums->totals.remainder;
    if (remainder == infinite) {
      throw InvalidInput("log_marginal_likelihood: the bound is minus infinity, because the inducing points do not ",
                         "determine some exact rows. Give those rows some noise, or use Fitc.");
    }
    solution().require_quadratic("log_marginal_likelihood");
    return likelihood_.get([&] {
      Estimate estimate = solution().log_likelihood(restricted_log_determinant(factor_for(32)));
      estimate.value -= remainder / 2;
      return estimate;
    });
  }

  [[nodiscard]] LeaveOneOut<Scalar> leave_one_out() const override {
    if (!state_.data) throw this->refusal("leave_one_out");
    return leave_out(*state_.data);
  }

  [[nodiscard]] LeaveOneOut<Scalar> leave_out(const Observations<Scalar>& fitted) const override {
    const std::vector<RowLabel>& labels = state_.sums->kept.labels;
    std::map<std::pair<std::uint64_t, double>, Index> kept;
    for (Index i = 0; i < std::ssize(labels); ++i) kept.emplace(std::pair(labels[i].functional, labels[i].value), i);
    const std::set<std::uint64_t> repeated = repeated_functionals(model(), state_.exact);
    LeaveOneOut<Scalar> result{fitted.values(), Vector<Scalar>::Zero(fitted.size())};
    Index row = 0;
    for (const ObservedBlock<Scalar>& block : fitted.blocks()) {
      const Vector<Scalar> fit = mean(block.functionals);
      const Eigen::VectorXd latent = paired(block.functionals, block.functionals, false, fitted.size());
      const Eigen::VectorXd left =
          has_remainder() ? remainders(*model().inducing, block.functionals) : Eigen::VectorXd::Zero(block.size());
      const bool is_noise = model().remainder == Remainder::noise;
      for (Index i = 0; i < block.size(); ++i, ++row) {
        const bool may_repeat = !repeated.empty() && block.noise_at(i, solution().noise) == 0;
        if (may_repeat && repeated.contains(functional_hash(block.functionals, i))) continue;  // known without it
        const double y = block.values.view()(i, 0);
        const double noise = block.noise_at(i, solution().noise) + (is_noise ? left(i) : 0);
        const auto found = kept.empty() ? kept.end() : kept.find({functional_hash(block.functionals, i), y});
        const auto [error, variance] =
            found == kept.end() ? left_out_of_sums(y - fit(i), latent(i), noise) : left_out_kept(found->second, noise);
        if (!(variance >= 0 && variance < infinite)) {
          throw InvalidInput("leave_one_out: the other rows say too little about row ", row, " beside its own noise. ",
                             "It was not among those fitted, or it alone determines a term of the trend.");
        }
        result.mean(row) = static_cast<Scalar>(y - error);
        result.variance(row) = static_cast<Scalar>(variance + (is_noise ? 0 : left(i)));
      }
    }
    return result;
  }

  [[nodiscard]] PosteriorPointer<Scalar> refit(const Vector<Scalar>& y) const override {
    if (!state_.data) throw this->refusal("refit");
    return of(fit_observations(model(), state_.data->with_values(SharedMatrix<Scalar>(y)), solution().noise));
  }

  [[nodiscard]] PosteriorPointer<Scalar> update(const Observations<Scalar>& more) const override {
    return of(updated(state_, more));
  }

  [[nodiscard]] static PosteriorPointer<Scalar> of(Fitted<Scalar> fitted) {
    return posterior_of(std::move(fitted.state), std::move(fitted.factor));
  }

 protected:
  [[nodiscard]] std::string why_not(std::string_view call) const override {
    return call == "refit" ? "It has kept sums, and no rows. Fit the new values with the estimator."
                           : "It has kept sums, and no rows. Pass the rows: leave_one_out(observations).";
  }

 private:
  [[nodiscard]] const FeatureModel<Scalar>& model() const { return state_.model; }
  [[nodiscard]] bool has_remainder() const { return model().remainder != Remainder::ignored; }
  /// Finer than the fit: 1e-12 for the default tolerance in double, and 1e-7 for 1e-6 or more.
  [[nodiscard]] double transform_tolerance() const {
    return std::min(1e8 * std::pow(model().settings.tolerance, 2.5), 1e-7);
  }

  /// The factor for a call with this many solves. The choice does not depend on earlier calls, so neither do results.
  [[nodiscard]] const Factor<double>& factor_for(Index solves) const {
    const Factor<double>& fitted = *fitted_factor_.get([&] {
      const double noise = solution().noise;
      return std::make_shared<const Factor<double>>(system_of(model(), state_.sums, state_.filling.noise.value_or(0)),
                                                    noise, state_.low, ProgressCallback());
    });
    const Index modes = model().modes();
    if (fitted.is_exact() || modes > most_factored_modes(model().settings)) return fitted;
    const double iterating = fitted.iteration_work() * static_cast<double>(solves * (1 + solution().report.iterations));
    const double factoring = factor_work(modes) + linalg::product_work(solves, modes, modes) / 2;
    if (modes > 5000 && iterating < factoring) return fitted;
    return *exact_factor_.get([&] {
      return std::make_shared<const Factor<double>>(fitted.system_pointer(), fitted.noise(), modes, ProgressCallback());
    });
  }

  [[nodiscard]] Eigen::MatrixXd design_of(const Functionals<Scalar>& rows) const {
    Eigen::MatrixXd design(rows.size(), model().unknowns());
    fill_design(model(), rows, design);
    return design;
  }

  /// Queries as columns in the free coordinates of a factor.
  [[nodiscard]] static Eigen::MatrixXd in_free_coordinates(const Factor<double>& factor,
                                                           const Eigen::MatrixXd& design) {
    return factor.project(factor.forward(factor.system().scale.asDiagonal() * design.transpose()));
  }

  /// A variance is a sum of squares here, or nearly, so it needs no clamping.
  [[nodiscard]] Eigen::VectorXd paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, bool with_remainder,
                                       Index solves = 0) const {
    const Factor<double>& factor = factor_for(std::max(solves, a.size()));
    const Index modes = model().modes();
    const bool same = &a == &b;
    // Conjugate gradients give a variance to the square of their tolerance.
    const double tolerance = same ? std::sqrt(model().settings.tolerance) / 30 : model().settings.tolerance;
    const Index block = std::min(feature_block_rows(modes), factor.is_exact() ? a.size() : 32);
    const double work = a.size() > 2 * block ? linalg::product_work(a.size(), modes, modes) : 0;
    Eigen::VectorXd result(a.size());
    parallel_blocks(a.size(), block, work, [&](Index start, Index size) {
      const Eigen::MatrixXd left = design_of(a.segment(start, size));
      const Eigen::MatrixXd right = same ? Eigen::MatrixXd() : design_of(b.segment(start, size));
      const Eigen::MatrixXd V = in_free_coordinates(factor, left);
      Eigen::MatrixXd X = same ? V : in_free_coordinates(factor, right);
      X = factor.is_exact() ? factor.covariance_of_free(std::move(X)) : solve_again(factor, X, tolerance, "variance").X;
      auto out = result.segment(start, size);
      out = V.cwiseProduct(X).colwise().sum().transpose();
      if (!with_remainder) return;
      if (same) {
        out += model().inducing->remainder(a.segment(start, size), left.leftCols(modes));
      } else {
        out += paired_gram(model().inducing->kernel(), a.segment(start, size), b.segment(start, size))
                   .template cast<double>() -
               linalg::row_dots<double>(left.leftCols(modes), right.leftCols(modes));
      }
    });
    return result;
  }

  /// The error and its variance for a summed row, whose leverage is latent / noise.
  [[nodiscard]] static std::pair<double, double> left_out_of_sums(double residual, double latent, double noise) {
    const double free = 1 - latent / noise;
    return {residual / free, free > 1e-12 ? noise / free : infinite};
  }

  [[nodiscard]] std::pair<double, double> left_out_kept(Index row, double noise) const {
    const LeftOut<double>& left_out =
        left_out_.get([&] { return leave_out_kept(factor_for(state_.sums->kept.size()), model().settings.tolerance); });
    const double unit = state_.sums->kept.labels[row].noise == Noise::own ? noise : 1;
    return {std::sqrt(unit) * left_out.error(row), unit * left_out.variance(row)};
  }

  State<Scalar> state_;
  Series<Scalar> series_;
  Lazy<FactorPointer<double>> fitted_factor_;
  Lazy<FactorPointer<double>> exact_factor_;
  Lazy<Estimate> likelihood_;
  Lazy<LeftOut<double>> left_out_;
};

template <class Scalar>
PosteriorPointer<Scalar> posterior_of(State<Scalar> state, FactorPointer<double> factor) {
  state.model.settings = state.model.settings.kept();
  return std::make_shared<const WeightPosterior<Scalar>>(std::move(state), std::move(factor));
}
MERCER_PRECOMPILE(posterior_of);

/// The posterior of a problem whose kernel is the sum of these features.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_in_weight_space(const FeatureModel<Scalar>& model,
                                                             const Observations<Scalar>& data,
                                                             std::optional<double> noise) {
  Fitted<Scalar> fitted = fit_observations(model, data, noise);
  return posterior_of(std::move(fitted.state), std::move(fitted.factor));
}

}  // namespace mercer::weight_space
