// The sparse variational posterior under any likelihood. Its sites are Gaussian observations ν/τ with the noise 1/τ, so
// it is Titsias's posterior for those, and only its bound differs.
#pragma once

#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/sites.hpp>
#include <mercer/solvers/weight_space/posterior.hpp>
#include <string>
#include <utility>

namespace mercer {

template <class Scalar>
struct VariationalFit {
  PosteriorPointer<Scalar> gaussian = {};  ///< Titsias's posterior for the sites.
  double bound = 0;                        ///< The ELBO.
  double divergence = 0;                   ///< KL(q ‖ prior).
  Report report = {};
};

template <class Scalar>
class VariationalPosterior final : public Posterior<Scalar> {
  using Queries = Functionals<Scalar>;

 public:
  explicit VariationalPosterior(VariationalFit<Scalar> fit)
      : fit_(std::move(fit)), solution_(fit_.gaussian->solution()) {
    solution_.report = fit_.report;
  }

  [[nodiscard]] const VariationalFit<Scalar>& fit() const { return fit_; }
  [[nodiscard]] const Solution<Scalar>& solution() const override { return solution_; }
  [[nodiscard]] Vector<Scalar> mean(const Queries& queries) const override { return fit_.gaussian->mean(queries); }
  [[nodiscard]] Vector<Scalar> variance(const Queries& queries) const override {
    return fit_.gaussian->variance(queries);
  }

  [[nodiscard]] Vector<Scalar> paired_covariance(const Queries& a, const Queries& b) const override {
    return fit_.gaussian->paired_covariance(a, b);
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Queries& a, const Queries& b) const override {
    return fit_.gaussian->covariance(a, b);
  }

  [[nodiscard]] Matrix<Scalar> deviations(const Queries& queries, Index count, std::uint64_t seed) const override {
    return fit_.gaussian->deviations(queries, count, seed);
  }

  [[nodiscard]] Estimate log_marginal_likelihood() const override { return {fit_.bound}; }

  [[nodiscard]] Vector<Scalar> power_function(const Queries& /*queries*/) const override {
    throw this->refusal("power_function or error_bound");
  }

 private:
  [[nodiscard]] std::string why_not(std::string_view /*call*/) const override {
    return "It needs a Gaussian likelihood. For other data, fit again with Svgp.";
  }

  VariationalFit<Scalar> fit_;
  Solution<Scalar> solution_;
};

template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> variational_posterior(VariationalFit<Scalar> fit) {
  return std::make_shared<const VariationalPosterior<Scalar>>(std::move(fit));
}
MERCER_PRECOMPILE(variational_posterior);

/// The sites as observations in the rows of `data`.
template <class Scalar>
[[nodiscard]] Observations<Scalar> site_observations(const Observations<Scalar>& data, const Sites& sites) {
  return data.with_values(SharedMatrix<Scalar>::of((sites.shift / sites.precision).cast<Scalar>()))
      .with_noise(sites.precision.inverse().cast<Scalar>());
}

/// `data` has the problem's rows.
template <class Scalar>
[[nodiscard]] VariationalFit<Scalar> fit_of_sites(const weight_space::FeatureModel<Scalar>& model,
                                                  const SiteProblem<Scalar>& problem, const Observations<Scalar>& data,
                                                  const Sites& sites) {
  const Observations<Scalar> pseudo = site_observations(data, sites);
  VariationalFit<Scalar> fit{weight_space::solve_in_weight_space<Scalar>(model, pseudo, 0)};
  // Titsias's bound is the sites' expected log likelihood less the divergence.
  fit.divergence = -fit.gaussian->log_marginal_likelihood().value;
  Index i = 0;
  for (const ObservedBlock<Scalar>& block : pseudo.blocks()) {
    const Vector<Scalar> mean = fit.gaussian->mean(block.functionals);
    const Vector<Scalar> variance = fit.gaussian->variance(block.functionals);
    for (Index k = 0; k < block.size(); ++k, ++i) {
      fit.divergence +=
          gaussian_expectation(block.values.view()(k, 0), mean(k), variance(k), block.noise_at(k, 0)).value;
      fit.bound += problem.likelihood(problem.y(i), problem.known_mean(i) + mean(k), variance(k)).value;
    }
  }
  fit.bound -= fit.divergence;
  fit.report = fit.gaussian->solution().report;
  fit.report.iterations = sites.epochs;
  fit.report.residual = sites.last_gain;
  return fit;
}
MERCER_PRECOMPILE(fit_of_sites);

}  // namespace mercer
