// What lies between Model and a posterior: checks on queries and results, the known mean, and the amplitude.
#pragma once

#include <chrono>
#include <memory>
#include <mercer/core/checks.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/estimators/plan.hpp>
#include <mercer/solvers/posterior.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace mercer {

using Clock = std::chrono::steady_clock;

template <class Scalar>
struct ModelState {
  using Pointer = std::shared_ptr<const ModelState>;

  std::string estimator;
  AnyKernel<Scalar> kernel;
  Trend trend = {};  ///< Only its known mean is used here.
  Index dimension = 0;
  bool is_penalised = false;
  bool has_noise = true;  ///< False if the estimator was given none, and no row needed it.
  PosteriorPointer<Scalar> posterior = {};
  Report report = {};

  /// This state with another posterior, whose computation began at `start`.
  [[nodiscard]] Pointer with(PosteriorPointer<Scalar> other, Clock::time_point start) const {
    auto state = std::make_shared<ModelState>(*this);
    state->posterior = std::move(other);
    const Solution<Scalar>& solved = state->solution();
    if (!solved.weights.allFinite() || !solved.trend_weights.allFinite()) throw overflow("fit");
    state->report = solved.report;
    state->report.gamma = solved.pooled_rows > 0 ? solved.noise / static_cast<double>(solved.pooled_rows) : 0;
    state->report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return state;
  }

  [[nodiscard]] const Solution<Scalar>& solution() const { return posterior->solution(); }

  void check_queries(std::string_view call, const Functionals<Scalar>& queries) const {
    if (queries.size() == 0) return;
    require_dimension(call, queries.dimension());
    kernel.node().check(call, queries, 0);
    if (solution().trend.unseen.cols() > 0) require_seen_trend(call, queries);
  }

  [[nodiscard]] double noise(std::string_view call) const {
    if (has_noise) return solution().noise;
    throw InvalidInput(call, ": ", estimator, " has no Gaussian noise for new rows. Set ",
                       is_penalised ? "gamma" : "noise_variance",
                       " where that is an option; or give the rows their own noise, and use variance.");
  }

  [[nodiscard]] Vector<Scalar> mean(const Functionals<Scalar>& queries) const {
    if (queries.size() == 0) return {};
    Vector<Scalar> result = posterior->mean(queries);
    if (trend.has_known_mean()) result += known_mean(trend, queries);
    return finite("predict", std::move(result));
  }

  [[nodiscard]] Vector<Scalar> power_function(const Functionals<Scalar>& queries) const {
    return queries.size() == 0 ? Vector<Scalar>() : finite("power_function", posterior->power_function(queries));
  }

  [[nodiscard]] Vector<Scalar> variance(const Functionals<Scalar>& queries, double added) const {
    if (queries.size() == 0) return {};
    Vector<Scalar> result = posterior->variance_beside(queries, added).array() + static_cast<Scalar>(added);
    result *= amplitude();
    return finite("variance", std::move(result));
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Functionals<Scalar>& a, const Functionals<Scalar>& b) const {
    require_memory("covariance", "the matrix", matrix_bytes<Scalar>(a.size(), b.size()), 0,
                   "Use variance or sample, or ask for it in blocks.");
    if (a.size() == 0 || b.size() == 0) return Matrix<Scalar>(a.size(), b.size());
    Matrix<Scalar> result = finite("covariance", posterior->covariance(a, b));
    result *= amplitude();
    return result;
  }

  [[nodiscard]] Matrix<Scalar> covariance(const Functionals<Scalar>& queries) const {
    Matrix<Scalar> result = covariance(queries, queries);
    linalg::mirror_lower<Scalar>(result);
    result.diagonal() = variance(queries, 0);
    return result;
  }

  [[nodiscard]] Matrix<Scalar> variance_gradient(const Functionals<Scalar>& queries) const {
    if (!queries.has_constant_coefficients()) {
      throw InvalidInput(
          "variance_gradient: the operator has a variable coefficient, whose own gradient is not known. ",
          "Combine cross-covariances instead.");
    }
    Matrix<Scalar> gradient(queries.size(), dimension);
    for (Index axis = 0; axis < dimension && queries.size() > 0; ++axis) {
      gradient.col(axis) = 2 * amplitude() * posterior->paired_covariance(queries.differentiated(axis), queries);
    }
    return finite("variance_gradient", std::move(gradient));
  }

  [[nodiscard]] Matrix<Scalar> sample(const Functionals<Scalar>& queries, Index count, std::uint64_t seed) const {
    require_at_least("sample", "count", count, 0);
    require_memory("sample", "the result", matrix_bytes<Scalar>(queries.size(), count), 0, "Ask for fewer draws.");
    if (queries.size() == 0 || count == 0) return Matrix<Scalar>(queries.size(), count);
    Matrix<Scalar> draws = posterior->deviations(queries, count, seed);
    draws *= std::sqrt(amplitude());
    draws.colwise() += mean(queries);
    return finite("sample", std::move(draws));
  }

  [[nodiscard]] Vector<Scalar> error_bound(const Functionals<Scalar>& queries, double norm_of_f,
                                           std::optional<double> eta) const {
    require_non_negative("error_bound", "norm_of_f", norm_of_f);
    require_non_negative("error_bound", "eta", eta.value_or(0));
    if (!eta && (solution().has_own_noise || report.gamma > 0)) {
      throw InvalidInput("error_bound: the fit allows for noise, so the bound needs eta, with eta² ≥ eᵀN⁻¹e for the ",
                         "errors e. Pass it after norm_of_f; it is 0 if the data have no error.");
    }
    if (queries.size() == 0) return {};
    solution().require_quadratic("error_bound");
    return finite("error_bound", posterior->error_bound(queries, norm_of_f, eta.value_or(0)));
  }

  [[nodiscard]] LeaveOneOut<Scalar> leave_one_out(const Observations<Scalar>* fitted) const {
    if (fitted != nullptr && fitted->size() == 0) return {};
    LeaveOneOut<Scalar> result =
        fitted != nullptr ? posterior->leave_out(checked("leave_one_out", *fitted)) : posterior->leave_one_out();
    if (trend.has_known_mean()) result.mean += known_means(trend, fitted != nullptr ? *fitted : *posterior->data());
    return {finite("leave_one_out", std::move(result.mean)), amplitude() * finite("leave_one_out", result.variance)};
  }

  [[nodiscard]] Pointer refit(const SharedMatrix<Scalar>& y) const {
    const Clock::time_point start = Clock::now();
    const Observations<Scalar>* data = posterior->data();
    if (data != nullptr) require_column("refit", "y", y.view(), data->size(), "fitted rows");
    require_finite_entries("refit", "y", y.view());
    Vector<Scalar> values = y.view().reshaped();
    if (data != nullptr && trend.has_known_mean()) values -= known_means(trend, *data);
    return with(posterior->refit(values), start);
  }

  [[nodiscard]] Pointer update(const Observations<Scalar>& more) const {
    const Clock::time_point start = Clock::now();
    if (more.size() == 0) return with(posterior, start);
    if (more.pooled_size() > 0) (void)noise("update");
    const Observations<Scalar> centred = checked("update", more);
    if (posterior->data() == nullptr) require_seen_trend("update", more.rows());
    return with(posterior->update(centred), start);
  }

  /// What multiplies every variance: cᵀy / (n − p) for an estimator that was told no scale, and otherwise 1.
  [[nodiscard]] Scalar amplitude() const {
    if (!is_penalised || solution().has_own_noise) return 1;
    if (solution().freedom <= 0) {
      throw InvalidInput("variance: the trend uses up all the rows, so none is left to estimate the amplitude. Add ",
                         "rows, or use power_function.");
    }
    solution().require_quadratic("variance");
    return static_cast<Scalar>(solution().quadratic / static_cast<double>(solution().freedom));
  }

 private:
  static NumericalError overflow(std::string_view call) {
    return NumericalError(call, ": the result is not finite, because the numbers overflow. Rescale the data.");
  }

  template <class Values>
  [[nodiscard]] static Values finite(std::string_view call, Values values) {
    if (!values.allFinite()) throw overflow(call);
    return values;
  }

  void require_dimension(std::string_view call, Index given) const {
    if (given == dimension) return;
    throw InvalidInput(call, ": the points have dimension ", given, ", but the model has dimension ", dimension,
                       ". Give a row for each point and a column for each coordinate.");
  }

  void require_seen_trend(std::string_view call, const Rows<Scalar>& rows) const {
    if (!needs_dropped_terms(solution().trend, rows)) return;
    throw InvalidInput(call, ": this depends on a term of the trend that no observation sees, as gradients do not see ",
                       "a constant. Observe it, with one value for instance, or fit without that trend.");
  }

  /// New observations, less the known mean.
  [[nodiscard]] Observations<Scalar> checked(std::string_view call, const Observations<Scalar>& data) const {
    require_dimension(call, data.dimension());
    check_observations(call, kernel.node(), data);
    return less_known_mean(trend, data);
  }
};

}  // namespace mercer
