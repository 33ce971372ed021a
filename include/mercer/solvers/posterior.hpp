// What every solver returns, and all that Model needs of it.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <mercer/core/errors.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/random.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/draw_normal.hpp>
#include <mercer/operators/functionals.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <mercer/solvers/problem.hpp>
#include <mercer/solvers/report.hpp>
#include <numbers>
#include <string_view>

namespace mercer {

/// For each observation, the prediction from all the others.
template <class Scalar>
struct LeaveOneOut {
  Vector<Scalar> mean;
  Vector<Scalar> variance;  ///< With the row's noise.
};

/// The parts of a solution that are known as soon as it is.
template <class Scalar>
struct Solution {
  Vector<Scalar> weights = {};  ///< c, one for each row; or, from features, the coefficient of each ψ_i.
  TrendBasis trend = {};
  Vector<Scalar> trend_weights = {};  ///< b, one for each term of `trend`.
  double noise = 0;                   ///< The variance of the pooled rows.
  double quadratic = 0;               ///< cᵀy; NaN if sums have lost it to cancellation.
  double squared_norm = 0;            ///< cᵀGc.
  Index freedom = 0;                  ///< n − p, less any dependent exact rows.
  Index pooled_rows = 0;
  bool has_own_noise = false;  ///< Some row has a noise variance of its own above zero.
  Matrix<Scalar> inducing_points = {};
  Indices active_rows = {};
  Report report = {};  ///< The estimator fills in gamma and seconds.

  void require_quadratic(std::string_view call) const {
    if (!std::isnan(quadratic)) return;
    throw NumericalError(call, ": this needs the residuals, which are too small beside the values to be found from ",
                         "sums. Give all the rows to fit, remove a large mean with a trend, or allow more noise.");
  }

  /// The restricted log likelihood, given log|Zᵀ(G + N)Z|.
  [[nodiscard]] Estimate log_likelihood(const Estimate& log_determinant) const {
    const double constant = static_cast<double>(freedom) * std::log(2 * std::numbers::pi);
    return {-(quadratic + log_determinant.value + constant) / 2, log_determinant.standard_error / 2};
  }
};

template <class Scalar>
class Posterior;

template <class Scalar>
using PosteriorPointer = std::shared_ptr<const Posterior<Scalar>>;

/// A Gaussian posterior. It owns all that it uses, and is immutable. Model has checked each query against the kernel
/// and the trend, and never passes an empty one; it also adds the known mean, scales variances and checks the results.
template <class Scalar>
class Posterior {
 public:
  virtual ~Posterior() = default;

  [[nodiscard]] virtual const Solution<Scalar>& solution() const = 0;

  /// Memory does not grow with the number of queries, here or in paired_covariance.
  [[nodiscard]] virtual Vector<Scalar> mean(const Functionals<Scalar>& queries) const = 0;

  /// The variance of each query, passed through clamp_variances.
  [[nodiscard]] virtual Vector<Scalar> variance(const Functionals<Scalar>& queries) const = 0;

  /// The same for a caller who will add `noise`. An estimate then need only be accurate beside the sum.
  [[nodiscard]] virtual Vector<Scalar> variance_beside(const Functionals<Scalar>& queries, double /*noise*/) const {
    return variance(queries);
  }

  /// cov(a_i, b_i) for each i.
  [[nodiscard]] virtual Vector<Scalar> paired_covariance(const Functionals<Scalar>& a,
                                                         const Functionals<Scalar>& b) const = 0;

  [[nodiscard]] virtual Matrix<Scalar> covariance(const Functionals<Scalar>& a, const Functionals<Scalar>& b) const = 0;

  /// `count` columns, each a draw less the mean. This default factors the covariance, at the numerical rank.
  [[nodiscard]] virtual Matrix<Scalar> deviations(const Functionals<Scalar>& queries, Index count,
                                                  std::uint64_t seed) const {
    require_memory("sample", "the covariance of the points, with the draws,",
                   2 * matrix_bytes<Scalar>(queries.size(), queries.size() + count), 0,
                   "Ask for fewer points or draws, or fit with Vecchia or a SpectralKernel.");
    return linalg::draw_normal<Scalar>(covariance(queries, queries), count, seed);
  }

  [[nodiscard]] virtual Estimate log_marginal_likelihood() const { throw refusal("log_marginal_likelihood"); }

  /// For the rows that were fitted.
  [[nodiscard]] virtual LeaveOneOut<Scalar> leave_one_out() const { throw refusal("leave_one_out"); }

  /// For rows that were among those fitted, when the posterior has kept none; otherwise for all of them.
  [[nodiscard]] virtual LeaveOneOut<Scalar> leave_out(const Observations<Scalar>& fitted) const {
    if (data() == nullptr) throw refusal("leave_one_out(observations)");
    if (fitted.size() != data()->size() || fitted.values() != data()->values()) {
      throw InvalidInput("leave_one_out: these are not the observations that were fitted. This model has kept its ",
                         "own, so call it without an argument.");
    }
    return leave_one_out();
  }

  /// The fitted rows with their values, or null if they are not kept.
  [[nodiscard]] virtual const Observations<Scalar>* data() const { return nullptr; }

  /// The posterior for other values in the rows of data().
  [[nodiscard]] virtual PosteriorPointer<Scalar> refit(const Vector<Scalar>& /*y*/) const { throw refusal("refit"); }

  /// The posterior after more rows, with the same pooled noise and trend.
  [[nodiscard]] virtual PosteriorPointer<Scalar> update(const Observations<Scalar>& /*more*/) const {
    throw refusal("update");
  }

  /// The worst error over the functions of norm 1.
  [[nodiscard]] virtual Vector<Scalar> power_function(const Functionals<Scalar>& queries) const {
    return variance(queries).cwiseSqrt();
  }

  /// A bound on |query(f) − mean| over all f of norm at most `norm_of_f` whose errors e have eᵀN⁻¹e ≤ eta².
  [[nodiscard]] virtual Vector<Scalar> error_bound(const Functionals<Scalar>& queries, double norm_of_f,
                                                   double eta) const {
    return power_function(queries) * norm_left(norm_of_f * norm_of_f + eta * eta, solution().quadratic);
  }

 protected:
  /// For a covariance that is put together from several matrices of its own size.
  static void require_covariance_memory(const Functionals<Scalar>& a, const Functionals<Scalar>& b, double matrices) {
    require_memory("covariance", "the matrix", matrices * matrix_bytes<double>(a.size(), b.size()), 0,
                   "Use variance or sample, or ask for it in blocks.");
  }

  /// √(allowed − used): the norm left for the part of f that the data do not see.
  [[nodiscard]] static Scalar norm_left(double allowed, double used) {
    if (allowed < used * (1 - std::sqrt(machine_epsilon<Scalar>))) {
      throw InvalidInput("error_bound: the data contradict norm_of_f. norm_of_f² + eta² is ", allowed,
                         ", but no function fits them with less than ", used, ".");
    }
    return static_cast<Scalar>(std::sqrt(std::max(allowed - used, 0.0)));
  }

  /// Why this kind of posterior cannot answer a call, and what to do instead: a sentence or two.
  [[nodiscard]] virtual std::string why_not(std::string_view /*call*/) const {
    return "Fit again with GaussianProcess and Solver::dense, which has it.";
  }

  [[nodiscard]] InvalidInput refusal(std::string_view call) const {
    return InvalidInput(call, ": not available after a fit by the ", solution().report.solver, " solver. ",
                        why_not(call));
  }
};

/// Sets to 0 the variances that rounding has made negative, judged against the terms they are a difference of, and
/// throws NumericalError for any other that is negative or NaN. `accuracy` is the solver's, if it is not direct.
template <class Scalar>
[[nodiscard]] Vector<Scalar> clamp_variances(Vector<Scalar> variances, const Vector<Scalar>& magnitudes,
                                             double accuracy = 0) {
  const double slack = std::max(exact_row_tolerance<Scalar>, accuracy);
  for (Index i = 0; i < variances.size(); ++i) {
    if (!(variances(i) >= -slack * magnitudes(i))) {
      throw NumericalError("variance: a query has the variance ", variances(i), ", from terms of size ", magnitudes(i),
                           ". The system's condition is too poor, or the kernel is not positive definite. Allow "
                           "some noise, or shorten the length scale.");
    }
  }
  return variances.cwiseMax(Scalar(0));
}

}  // namespace mercer
