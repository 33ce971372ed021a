// The sparse variational Gaussian process (Hensman, Fusi and Lawrence): classes, counts, or any other likelihood.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mercer/estimators/likelihoods.hpp>
#include <mercer/estimators/low_rank.hpp>
#include <mercer/solvers/separation.hpp>
#include <mercer/solvers/variational.hpp>
#include <optional>
#include <type_traits>
#include <utility>

namespace mercer {

struct SvgpOptions {
  Index rank = 500;             ///< The most inducing points to choose.
  Points inducing_points = {};  ///< A row each. If given, none is chosen.
  Index batch_size = 2048;
  std::optional<Index> epochs = {};  ///< The most passes over the data. Unset: until the bound has converged.
  Trend trend = {};
  std::optional<double> tolerance =
      {};  ///< Converged is when an epoch raises the bound by less than this for each row.
  std::size_t memory_limit = 0;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

/// The model is of the latent function, and its log_marginal_likelihood is the evidence lower bound.
template <Kernel K, Likelihood L>
class Svgp : public Estimator<K, SvgpOptions> {
 public:
  using Scalar = typename K::Scalar;
  static constexpr bool is_gaussian = std::is_same_v<L, Gaussian>;

  Svgp(const K& kernel, L likelihood, const SvgpOptions& options = {})
      : Svgp::Estimator("Svgp", kernel, options, noise_of(likelihood)),
        likelihood_(std::move(likelihood)),
        titsias_(kernel, {.rank = std::max<Index>(options.rank, 1), .inducing_points = options.inducing_points}) {
    require_at_least("Svgp", "rank", options.rank, 1);
    require_at_least("Svgp", "batch_size", options.batch_size, 1);
    require_at_least("Svgp", "epochs", options.epochs.value_or(1), 1);
    if constexpr (requires { likelihood_.exposure; }) require_positive("Svgp", "exposure", likelihood_.exposure);
  }

  [[nodiscard]] const L& likelihood() const { return likelihood_; }

  template <class Given>
  [[nodiscard]] Model<Scalar> fit(const Observations<Given>& data) const {
    return this->fit_by(data, [&](const Problem<Scalar>& problem) {
      const auto model = low_rank_model(inducing_for(problem), remainder(), problem.trend, problem.settings);
      if constexpr (is_gaussian) {
        // One full step takes each site to its own observation, whatever the batches.
        return weight_space::solve_in_weight_space(model, problem.data, problem.noise);
      } else {
        const SiteProblem<Scalar> sites = site_problem(problem);
        return variational_posterior(fit_of_sites(model, sites, problem.data, ascend_sites(model, sites, {})));
      }
    });
  }

  /// An unbiased estimate of a model's bound on `rows` rows, from a random batch of them.
  [[nodiscard]] double minibatch_bound(const Model<Scalar>& model, const Observations<Scalar>& batch,
                                       Index rows) const {
    const ModelState<Scalar>& state = model.state();
    const auto* posterior = dynamic_cast<const VariationalPosterior<Scalar>*>(state.posterior.get());
    if (posterior == nullptr)
      throw InvalidInput("minibatch_bound: the model's bound is exact: log_marginal_likelihood.");
    const auto marginal = [&](const Functionals<Scalar>& block) {
      state.check_queries("minibatch_bound", block);
      return std::pair(state.mean(block), state.variance(block, 0));
    };
    return expected_sum(batch, rows, marginal) - posterior->fit().divergence;
  }

  /// The same before any fit, when q is the prior and so does not diverge from it.
  [[nodiscard]] double minibatch_bound(const Observations<Scalar>& batch, Index rows) const {
    const KernelNode<Scalar>& kernel = this->kernel().node();
    check_observations("minibatch_bound", kernel, batch);
    return expected_sum(batch, rows, [&](const Functionals<Scalar>& block) {
      return std::pair(known_mean(this->options().trend, block), paired_gram(kernel, block, block));
    });
  }

  [[nodiscard]] weight_space::Remainder remainder() const { return titsias_.remainder(); }

  [[nodiscard]] InducingPointer<Scalar> inducing_for(const Problem<Scalar>& problem) const {
    return titsias_.inducing_for(problem);
  }

  /// The ascent for a problem from whose values the known mean has been taken.
  [[nodiscard]] SiteProblem<Scalar> site_problem(const Problem<Scalar>& problem) const {
    const Observations<Scalar>& centred = problem.data;
    const SvgpOptions& given = this->options();
    const std::string& call = this->plan().settings.call;
    if (centred.pooled_size() < centred.size()) {
      throw InvalidInput(call,
                         ": some rows are exact or have noise of their own, which only a Gaussian likelihood has.");
    }
    const Eigen::VectorXd mean = known_means(given.trend, centred).template cast<double>();
    Eigen::VectorXd y = centred.values().template cast<double>() + mean;
    if constexpr (requires { L::admits(0.0); }) {
      for (Index i = 0; i < y.size(); ++i) {
        const double rounding = 4 * machine_epsilon<Scalar> * (std::abs(mean(i)) + std::abs(y(i)));
        if (std::abs(y(i) - std::round(y(i))) <= rounding) y(i) = std::round(y(i));
        if (!L::admits(y(i))) throw InvalidInput(call, ": y(", i, ") is ", y(i), ", but it must be ", L::values, ".");
      }
    }
    if constexpr (requires { L::open_side(0.0); }) {
      const double bytes = 3 * matrix_bytes<double>(y.size(), problem.trend.size());
      if (!given.epochs && bytes > 0 && bytes < allowed_memory(given.memory_limit) &&
          trend_separates<double>(trend_matrix(problem.trend, centred.rows()).template cast<double>(),
                                  y.unaryExpr(&L::open_side))) {
        throw NumericalError(call, ": the trend separates the classes, or the zero counts from the rest, so it has no ",
                             "best value. Drop it, lower its degree, or add it to the kernel as a Polynomial.");
      }
    }
    return {expected_log_density(likelihood_),
            centred.rows(),
            std::move(y),
            mean,
            given.batch_size,
            given.epochs,
            given.tolerance.value_or(default_tolerance<Scalar> / 1000)};
  }

  /// The same estimator with what `tune` has found.
  [[nodiscard]] Svgp retuned(const K& kernel, double noise, const Matrix<Scalar>& points) const {
    L likelihood = likelihood_;
    if constexpr (is_gaussian) likelihood.variance = noise;
    SvgpOptions changed = this->options();
    if (points.size() > 0) changed.inducing_points = points;
    return {kernel, likelihood, changed};
  }

 private:
  static std::optional<double> noise_of(const L& likelihood) {
    if constexpr (is_gaussian) {
      require_positive("Svgp", "the likelihood's noise variance", likelihood.variance);
      return likelihood.variance;
    }
    return std::nullopt;
  }

  /// The expected log likelihood of the batch, weighted up to `rows` rows.
  template <class Marginal>
  [[nodiscard]] double expected_sum(const Observations<Scalar>& batch, Index rows, const Marginal& marginal) const {
    require_at_least("minibatch_bound", "the batch's size", batch.size(), 1);
    require_at_least("minibatch_bound", "rows", rows, batch.size());
    const ExpectedLogDensity expected = expected_log_density(likelihood_);
    double sum = 0;
    for (const ObservedBlock<Scalar>& block : batch.blocks()) {
      const auto [mean, variance] = marginal(block.functionals);
      for (Index i = 0; i < block.size(); ++i) sum += expected(block.values.view()(i, 0), mean(i), variance(i)).value;
    }
    return sum * static_cast<double>(rows) / static_cast<double>(batch.size());
  }

  L likelihood_;
  Vfe<K> titsias_;  // chooses the inducing points
};

}  // namespace mercer
