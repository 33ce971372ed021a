// What follows from a kernel and some observations: one type for every kernel and estimator.
#pragma once

#include <cstdint>
#include <memory>
#include <mercer/core/shared_matrix.hpp>
#include <mercer/estimators/model_state.hpp>
#include <mercer/operators/operator.hpp>
#include <optional>
#include <utility>

namespace mercer {

/// An immutable value that owns all it uses, cheap to copy and safe to share between threads. Q has a row for each
/// query point, and each call that takes Q also takes (op, Q).
template <class Scalar_ = double>
class Model {
 public:
  using Scalar = Scalar_;

  /// A model to assign to later. Any other use throws.
  Model() = default;

  explicit Model(std::shared_ptr<const ModelState<Scalar>> state) : state_(std::move(state)) {}

  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> predict(const Operator& op, const Points& Q) const {
    return state().mean(queries("predict", op, Q));
  }

  /// Of the latent function, without noise.
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> variance(const Operator& op, const Points& Q) const {
    return state().variance(queries("variance", op, Q), 0);
  }

  /// Of a new observation: `variance` plus the estimator's noise.
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> predictive_variance(const Operator& op, const Points& Q) const {
    return state().variance(queries("predictive_variance", op, Q), state().noise("predictive_variance"));
  }

  /// Exactly symmetric, with `variance` on its diagonal.
  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> covariance(const Operator& op, const Points& Q) const {
    return state().covariance(queries("covariance", op, Q));
  }

  template <DenseExpression Left, DenseExpression Right>
  [[nodiscard]] Matrix<Scalar> covariance(const Operator& op_a, const Left& A, const Operator& op_b,
                                          const Right& B) const {
    return state().covariance(queries("covariance", op_a, A), queries("covariance", op_b, B));
  }

  /// The gradient of `variance`, a row a point.
  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> variance_gradient(const Operator& op, const Points& Q) const {
    return state().variance_gradient(queries("variance_gradient", op, Q));
  }

  /// Draws of the latent function, a column each.
  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> sample(const Operator& op, const Points& Q, Index count, std::uint64_t seed) const {
    return state().sample(queries("sample", op, Q), count, seed);
  }

  /// P(x): the worst error over functions of norm 1. Never scaled by an amplitude.
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> power_function(const Operator& op, const Points& Q) const {
    return state().power_function(queries("power_function", op, Q));
  }

  /// A bound on the error for every f of norm at most `norm_of_f`. With noise e it needs eta² ≥ eᵀN⁻¹e.
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> error_bound(const Operator& op, const Points& Q, double norm_of_f,
                                           std::optional<double> eta = {}) const {
    return state().error_bound(queries("error_bound", op, Q), norm_of_f, eta);
  }

  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> predict(const Points& Q) const {
    return predict(values(), Q);
  }
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> variance(const Points& Q) const {
    return variance(values(), Q);
  }
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> predictive_variance(const Points& Q) const {
    return predictive_variance(values(), Q);
  }
  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> covariance(const Points& Q) const {
    return covariance(values(), Q);
  }
  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> variance_gradient(const Points& Q) const {
    return variance_gradient(values(), Q);
  }
  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> sample(const Points& Q, Index count, std::uint64_t seed) const {
    return sample(values(), Q, count, seed);
  }
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> power_function(const Points& Q) const {
    return power_function(values(), Q);
  }
  template <DenseExpression Points>
  [[nodiscard]] Vector<Scalar> error_bound(const Points& Q, double norm_of_f, std::optional<double> eta = {}) const {
    return error_bound(values(), Q, norm_of_f, eta);
  }

  /// The restricted one if there is a trend; an approximate estimator gives its own approximation or bound.
  [[nodiscard]] double log_marginal_likelihood() const { return log_marginal_likelihood_estimate().value; }

  /// The same with its standard error, which is 0 unless the determinant was too large to take exactly.
  [[nodiscard]] Estimate log_marginal_likelihood_estimate() const {
    return state().posterior->log_marginal_likelihood();
  }

  /// Each observation as predicted from all the others, without refitting.
  [[nodiscard]] LeaveOneOut<Scalar> leave_one_out() const { return state().leave_one_out(nullptr); }

  /// The same for a model that has kept no rows, given observations that it was fitted to.
  [[nodiscard]] LeaveOneOut<Scalar> leave_one_out(const Observations<Scalar>& fitted) const {
    return state().leave_one_out(&fitted);
  }

  /// ‖s‖, in the space of the kernel. The trend has no norm.
  [[nodiscard]] double norm() const { return std::sqrt(state().solution().squared_norm); }

  /// The model for other values in the same rows.
  template <DenseExpression Values>
  [[nodiscard]] Model refit(const Values& y) const {
    return Model(state().refit(SharedMatrix<Scalar>::of(y)));
  }

  /// The model after more rows, with the same noise.
  [[nodiscard]] Model update(const Observations<Scalar>& more) const { return Model(state().update(more)); }

  /// c, one for each row; after a fit in weight space, the coefficient of each feature.
  [[nodiscard]] Vector<Scalar> weights() const { return state().solution().weights; }

  /// Of 1, x₀, x₁, …, x₀², x₀x₁, …, then of the user's terms, leaving out any that was dropped.
  [[nodiscard]] Vector<Scalar> trend_coefficients() const {
    return plain_trend_coefficients(state().solution().trend, state().solution().trend_weights);
  }

  [[nodiscard]] Matrix<Scalar> inducing_points() const { return state().solution().inducing_points; }
  [[nodiscard]] Indices active_rows() const { return state().solution().active_rows; }
  [[nodiscard]] Report report() const { return state().report; }

  /// The kernel that was used, after `beta`.
  [[nodiscard]] AnyKernel<Scalar> kernel() const { return state().kernel; }
  [[nodiscard]] Index dimension() const { return state().dimension; }

  [[nodiscard]] const ModelState<Scalar>& state() const {
    if (!state_) throw InvalidInput("Model: this one is empty. Assign it the result of an estimator's fit.");
    return *state_;
  }

 private:
  static const Operator& values() {
    static const Operator op = identity();
    return op;
  }

  template <class Points>
  [[nodiscard]] Functionals<Scalar> queries(std::string_view call, const Operator& op, const Points& Q) const {
    Functionals<Scalar> rows = place(call, "Q", op, SharedMatrix<Scalar>::of(Q));
    state().check_queries(call, rows);
    return rows;
  }

  std::shared_ptr<const ModelState<Scalar>> state_;
};

}  // namespace mercer
