// Natural-gradient ascent of the evidence lower bound (ELBO), a minibatch at a time.
//
// The best Gaussian q is the prior times a site exp(ν_i f_i − τ_i f_i² / 2) for each row, and a natural-gradient step
// moves each site toward τ = −2 ∂e/∂v and ν = ∂e/∂m + τ m, where e is the row's expected log likelihood (Khan and Lin,
// 2017). Keeping the sites lets a batch replace its own share of q, so the steps have no sampling noise to average out.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/solvers/likelihood.hpp>
#include <mercer/solvers/weight_space/feature_model.hpp>
#include <optional>
#include <utility>

namespace mercer {

struct Sites {
  Eigen::ArrayXd precision = {};  ///< τ.
  Eigen::ArrayXd shift = {};      ///< ν.
  Index epochs = 0;
  double last_gain = 0;  ///< What the last epoch added to the bound, for each row.
};

/// What to ascend, and how.
template <class Scalar>
struct SiteProblem {
  ExpectedLogDensity likelihood = {};
  Rows<Scalar> rows = {};
  Eigen::VectorXd y = {};
  Eigen::VectorXd known_mean = {};
  Index batch_size = 0;
  std::optional<Index> epochs = {};  ///< Unset: until it has converged, or else an error.
  double tolerance = 0;
};

namespace detail {

template <class Scalar>
class SiteAscent {
 public:
  SiteAscent(const weight_space::FeatureModel<Scalar>& model, const SiteProblem<Scalar>& problem, Sites& sites)
      : model_(model), problem_(problem), sites_(sites) {
    prior_ = gram_diagonal(model.inducing->kernel(), problem.rows).template cast<double>();
    prior_ = (prior_ > 0).select(prior_, prior_.maxCoeff() > 0 ? prior_.maxCoeff() : 1).eval();
    if (sites.precision.size() == 0) sites = first_sites();
    sum_sites();
  }

  /// One pass over the rows in random batches. Returns what it adds to the bound.
  double epoch(Index number) {
    double gain = 0;
    has_stalled_ = false;
    for (const Indices& rows : batches(number)) gain += step(batch_of(rows));
    if (has_stalled_) sum_sites();  // sites that have shrunk by many digits leave their rounding in q
    return gain;
  }

 private:
  /// A Gaussian over the weights, or a factor of one: its precision (the lower triangle), and precision times mean.
  struct Natural {
    Eigen::MatrixXd P;
    Eigen::VectorXd h;
  };

  struct Batch {
    Indices rows;
    Eigen::MatrixXd design;
    Eigen::VectorXd remainder;
  };

  /// The terms of the bound that depend on a batch's sites, and where those sites would go next.
  struct Assessment {
    double bound = -infinite;
    double rounding = 0;
    double mismatch = 0;  ///< The mean square by which the next sites would move their own marginals, in deviations.
    Eigen::ArrayXd precision = {};
    Eigen::ArrayXd shift = {};
  };

  void sum_sites() {
    q_.P = Eigen::MatrixXd::Zero(model_.unknowns(), model_.unknowns());
    q_.P.diagonal().head(model_.modes()).setOnes();
    q_.h = Eigen::VectorXd::Zero(model_.unknowns());
    for (const Indices& rows : batches(0)) {
      const Natural share = share_of(batch_of(rows), sites_.precision(rows), sites_.shift(rows));
      q_.P += share.P;
      q_.h += share.h;
    }
  }

  /// They halve the variance, and give a trend a proper posterior. Where the likelihood's curvature would explode with
  /// so much variance, as that of counts does, they leave less.
  [[nodiscard]] Sites first_sites() const {
    Sites first{prior_.inverse(), Eigen::ArrayXd::Zero(prior_.size())};
    for (Index i = 0; i < prior_.size(); ++i) {
      const auto curvature = [&](double precision) {
        return std::abs(problem_.likelihood(problem_.y(i), problem_.known_mean(i), 1 / precision).by_variance);
      };
      double& precision = first.precision(i);
      for (int cut = 0; cut < 30 && !(curvature(precision) / 30 < curvature(4 * precision) + 1e-12 * precision); ++cut)
        precision *= 4;
    }
    return first;
  }

  [[nodiscard]] std::vector<Indices> batches(Index epoch) const {
    const Index n = problem_.rows.size();
    const Indices order = Random(model_.settings.seed, epoch).subset(n, n);
    std::vector<Indices> all;
    for (Index start = 0; start < n; start += problem_.batch_size) {
      all.emplace_back(order.begin() + start, order.begin() + start + std::min(problem_.batch_size, n - start));
      std::sort(all.back().begin(), all.back().end());
    }
    return all;
  }

  [[nodiscard]] Batch batch_of(const Indices& rows) const {
    Batch batch{rows, Eigen::MatrixXd(rows.size(), model_.unknowns()), Eigen::VectorXd(rows.size())};
    for (const auto& [start, block] : problem_.rows.select(rows)) {
      auto design = batch.design.middleRows(start, block.size());
      weight_space::fill_design(model_, block, design);
      batch.remainder.segment(start, block.size()) = model_.inducing->remainder(block, design.leftCols(model_.modes()));
    }
    return batch;
  }

  [[nodiscard]] static Natural share_of(const Batch& batch, const Eigen::ArrayXd& precision,
                                        const Eigen::VectorXd& shift) {
    const Eigen::MatrixXd weighted = batch.design.array().colwise() * precision;
    Natural share{Eigen::MatrixXd::Zero(weighted.cols(), weighted.cols()),
                  linalg::product<double>(batch.design.transpose(), shift)};
    linalg::add_lower_product<double>(share.P, 1, weighted.transpose(), batch.design);
    return share;
  }

  /// With the other sites held, the bound is log Z(q) + Σ (e_i − E log site_i) over the batch, plus a constant.
  [[nodiscard]] Assessment assess(const Batch& batch, Natural q, const Eigen::ArrayXd& precision,
                                  const Eigen::ArrayXd& shift) const {
    if (!linalg::factor_cholesky<double>(q.P)) return {};
    Eigen::MatrixXd whitened = batch.design;
    linalg::solve_rows<double>(q.P, linalg::Triangle::transposed, whitened);
    linalg::solve_columns<double>(q.P, linalg::Triangle::lower, q.h);
    const Eigen::ArrayXd mean = linalg::product<double>(whitened, q.h);
    const Eigen::ArrayXd variance = whitened.rowwise().squaredNorm();

    Assessment result{.precision = precision, .shift = shift};
    Eigen::ArrayXd expected(mean.size());
    for (Index k = 0; k < mean.size(); ++k) {
      const Index i = batch.rows[k];
      const Expectation e =
          problem_.likelihood(problem_.y(i), problem_.known_mean(i) + mean(k), variance(k) + batch.remainder(k));
      expected(k) = e.value;
      result.precision(k) = std::max(-2 * e.by_variance, 1e-6 / (prior_(i) + variance(k)));  // never quite flat
      result.shift(k) = e.by_mean + result.precision(k) * mean(k);
    }
    const double bound = (q.h.squaredNorm() - linalg::log_determinant<double>(q.P)) / 2 +
                         (expected - shift * mean + precision * (mean.square() + variance) / 2).sum();
    if (!std::isfinite(bound) || !result.shift.allFinite()) return {};
    result.bound = bound;
    const Eigen::ArrayXd firmer = result.precision - precision;
    result.mismatch =
        ((firmer * variance).square() + (result.shift - shift - firmer * mean).square() * variance).mean();
    result.rounding = 64 * machine_epsilon<double> * (q.h.squaredNorm() + expected.abs().sum());
    return result;
  }

  /// Takes the best of the steps 1, ½, ¼, … along the natural gradient.
  double step(const Batch& batch) {
    const Eigen::ArrayXd precision = sites_.precision(batch.rows);
    const Eigen::ArrayXd shift = sites_.shift(batch.rows);
    const Assessment here = assess(batch, q_, precision, shift);
    if (here.bound == -infinite) {
      throw NumericalError(model_.settings.call, ": the expected log likelihood is not finite. Check that every y is ",
                           "possible under the likelihood, and lower the kernel's variance.");
    }
    const Eigen::ArrayXd to_precision = here.precision - precision;
    const Eigen::ArrayXd to_shift = here.shift - shift;
    const Natural direction = share_of(batch, to_precision, to_shift);
    const auto moved = [&](double size) { return Natural{q_.P + size * direction.P, q_.h + size * direction.h}; };
    double best = here.bound - here.rounding;
    double best_size = 0;
    for (int halvings = 0; halvings < 200; halvings += halvings < 40 ? 1 : 2) {
      const double size = std::ldexp(1, -halvings);
      const double bound = assess(batch, moved(size), precision + size * to_precision, shift + size * to_shift).bound;
      if (best_size > 0 && bound <= best + here.rounding) break;
      if (bound <= best) continue;
      best = bound;
      best_size = size;
    }
    q_ = moved(best_size);
    sites_.precision(batch.rows) += best_size * to_precision;
    sites_.shift(batch.rows) += best_size * to_shift;
    // A search that stalls far from the fixed point gains nothing either, and must not pass for convergence.
    const double least = here.mismatch > 1e-2 ? 1e-3 * static_cast<double>(precision.size()) : 0;
    const double gain = std::max(best - here.bound - here.rounding, 0.0);
    has_stalled_ = has_stalled_ || gain < least;
    return std::max(gain, least);
  }

  const weight_space::FeatureModel<Scalar>& model_;
  const SiteProblem<Scalar>& problem_;
  Sites& sites_;
  Eigen::ArrayXd prior_;  // the variance of each row
  Natural q_;
  bool has_stalled_ = false;
};

}  // namespace detail

/// The sites that maximise the bound, starting from `sites` if there are any.
template <class Scalar>
[[nodiscard]] Sites ascend_sites(const weight_space::FeatureModel<Scalar>& model, const SiteProblem<Scalar>& problem,
                                 Sites sites) {
  const Settings& settings = model.settings;
  const Index batch = std::min(problem.batch_size, problem.rows.size());
  require_memory(settings.call, "a minibatch", 4 * matrix_bytes<double>(batch + model.unknowns(), model.unknowns()),
                 settings.memory_limit, "Take a smaller batch_size or rank.");
  detail::SiteAscent<Scalar> ascent(model, problem, sites);
  const Index limit = problem.epochs.value_or(1000);
  sites.last_gain = infinite;
  for (sites.epochs = 0; sites.epochs < limit && sites.last_gain > problem.tolerance;) {
    report_progress(settings.progress, "raising the bound",
                    std::clamp(std::log(sites.last_gain) / std::log(problem.tolerance), 0.0, 1.0));
    sites.last_gain = ascent.epoch(++sites.epochs) / static_cast<double>(problem.rows.size());
  }
  if (!problem.epochs && sites.last_gain > problem.tolerance) {
    throw NumericalError(
        settings.call, ": the bound did not converge in ", limit,
        " epochs. A trend that separates the classes has no best value: drop it. Otherwise lower the kernel's ",
        "variance, or set epochs to accept the bound reached by then.");
  }
  return sites;
}
MERCER_PRECOMPILE(ascend_sites);

}  // namespace mercer
