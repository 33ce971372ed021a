// Preconditioned conjugate gradients on many right-hand sides, which share each product with the matrix.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <mercer/core/errors.hpp>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/lanczos.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace mercer::linalg {

/// A square matrix, known by its product with a block of columns.
template <class Scalar>
using LinearMap = std::type_identity_t<std::function<Matrix<Scalar>(const Matrix<Scalar>&)>>;

/// A X = B, perhaps only on a subspace: then `precondition` is semidefinite, with that subspace as its range.
template <class Scalar>
struct PcgSystem {
  LinearMap<Scalar> multiply = {};      ///< A: symmetric, and positive definite on the subspace.
  LinearMap<Scalar> precondition = {};  ///< P⁻¹ ≈ A⁻¹. Unset: the identity.
  LinearMap<Scalar> project = {};       ///< Removes from residuals what `precondition` annihilates. Unset: nothing.
};

struct PcgOptions {
  double tolerance = 1e-8;  ///< On ‖b − A x‖ / ‖b‖ for each column, both after `project`.
  Index max_iterations = 1000;
  ProgressCallback progress = {};
  /// Gives up once the rate so far says that it will take more iterations than this.
  double worthwhile_iterations = infinite;
};

template <class Scalar>
struct PcgResult {
  Matrix<Scalar> X = {};
  Index iterations = 0;
  double residual = 0;  ///< The largest relative residual of a column, recomputed from X.
  bool converged = false;
  std::vector<Tridiagonal> tridiagonals = {};  ///< For each column, the Lanczos process of P^−½ A P^−½ and P^−½ b.

  /// Throws NumericalError unless every column has met the tolerance.
  void require_converged(std::string_view call, std::string_view remedy) const {
    if (converged) return;
    throw NumericalError(call, ": conjugate gradients did not converge. The relative residual is ", residual, " after ",
                         iterations, " iterations. ", remedy);
  }
};

namespace detail {

template <class Scalar>
[[nodiscard]] Matrix<Scalar> apply_if_set(const LinearMap<Scalar>& map, Matrix<Scalar> V) {
  return map ? map(V) : std::move(V);
}

template <class Scalar>
[[nodiscard]] Eigen::ArrayXd column_products(const Matrix<Scalar>& A, const Matrix<Scalar>& B) {
  return A.template cast<double>().cwiseProduct(B.template cast<double>()).colwise().sum().transpose();
}

/// `done` is the share of the digits gained. The first iterations say little about the rate.
[[nodiscard]] inline bool is_hopeless(const PcgOptions& options, Index iterations, double done) {
  return done < 1 &&
         static_cast<double>(iterations) > std::max(12.0, std::max(done, 0.05) * options.worthwhile_iterations);
}

/// Improves the columns `active` of result.X, whose residuals are R, until the recurrence says that each has a norm
/// of at most its `goal`, or breaks down. Returns false if it gave up.
template <class Scalar>
bool iterate(const PcgSystem<Scalar>& system, const PcgOptions& options, Matrix<Scalar> R, Indices active,
             const Eigen::ArrayXd& goals, PcgResult<Scalar>& result) {
  const bool record = result.iterations == 0;
  Matrix<Scalar> P = Matrix<Scalar>::Zero(R.rows(), R.cols());
  Eigen::ArrayXd last_rho = Eigen::ArrayXd::Constant(goals.size(), infinite);
  Eigen::ArrayXd last_alpha = Eigen::ArrayXd::Ones(goals.size());
  double done = 0;
  while (!active.empty() && result.iterations < options.max_iterations) {
    report_progress(options.progress, "iterating", done);
    ++result.iterations;
    const Matrix<Scalar> Z = apply_if_set(system.precondition, R);
    const Eigen::ArrayXd rho = column_products(R, Z);
    const Eigen::ArrayXd beta = rho / last_rho(active);
    P = Z + P * beta.matrix().cast<Scalar>().asDiagonal();
    const Matrix<Scalar> AP = system.multiply(P);
    const Eigen::ArrayXd alpha = rho / column_products(P, AP);
    const auto sound = [&](Index k) { return rho(k) > 0 && alpha(k) > 0 && alpha(k) < infinite; };
    for (Index k = 0; k < R.cols(); ++k) {
      if (!sound(k)) continue;
      const Index j = active[k];
      result.X.col(j) += static_cast<Scalar>(alpha(k)) * P.col(k);
      R.col(k) -= static_cast<Scalar>(alpha(k)) * AP.col(k);
      if (record) {
        Tridiagonal& T = result.tridiagonals[j];
        if (T.diagonal.empty()) T.squared_norm = rho(k);
        if (!T.diagonal.empty()) T.beside.push_back(std::sqrt(beta(k)) / last_alpha(j));
        T.diagonal.push_back(1 / alpha(k) + beta(k) / last_alpha(j));
      }
      last_rho(j) = rho(k);
      last_alpha(j) = alpha(k);
    }
    R = apply_if_set(system.project, std::move(R));
    const Eigen::ArrayXd excess = column_products(R, R).sqrt() / goals(active);
    done = std::max(done, std::min(1.0, 1 + std::log(excess.maxCoeff()) / std::log(options.tolerance)));
    if (record && is_hopeless(options, result.iterations, done)) return false;
    Index left = 0;
    for (Index k = 0; k < R.cols(); ++k) {
      if (!sound(k) || !(excess(k) > 1)) continue;
      R.col(left) = R.col(k);
      P.col(left) = P.col(k);
      active[left++] = active[k];
    }
    active.resize(left);
    R.conservativeResize(Eigen::NoChange, left);
    P.conservativeResize(Eigen::NoChange, left);
  }
  return true;
}

}  // namespace detail

/// Solves from X = 0. Rounding lets the recurrence drift from the true residual, so that is recomputed, and the
/// iteration starts again from it for as long as this helps. The caller must look at `converged`.
template <class Scalar>
[[nodiscard]] PcgResult<Scalar> pcg(const PcgSystem<Scalar>& system, const Matrix<Scalar>& B,
                                    const PcgOptions& options = {}) {
  PcgResult<Scalar> result{.X = Matrix<Scalar>::Zero(B.rows(), B.cols()), .converged = true};
  result.tridiagonals.resize(B.cols());
  if (B.size() == 0) return result;
  // Each column is scaled to a largest entry of 1, so that its squares neither underflow nor overflow.
  Vector<Scalar> scale = B.cwiseAbs().colwise().maxCoeff().transpose();
  scale = (scale.array() > 0).select(scale, Scalar(1));
  const Matrix<Scalar> scaled = B.array().rowwise() / scale.transpose().array();
  Matrix<Scalar> R = detail::apply_if_set(system.project, scaled);
  const Eigen::ArrayXd start = detail::column_products(R, R).sqrt();
  Eigen::ArrayXd residuals = (start != 0).template cast<double>();
  Eigen::ArrayXd before = Eigen::ArrayXd::Constant(B.cols(), infinite);
  for (bool hopeful = true; hopeful && result.iterations < options.max_iterations;) {
    Indices active;
    for (Index j = 0; j < B.cols(); ++j) {
      if (residuals(j) > options.tolerance && residuals(j) < 0.8 * before(j)) active.push_back(j);
    }
    if (active.empty()) break;
    before = residuals;
    const double goal = result.iterations == 0 ? 0.95 * options.tolerance : options.tolerance / 2;
    hopeful = detail::iterate<Scalar>(system, options, gather_columns(R, active), active, goal * start, result);
    const Matrix<Scalar> left = detail::apply_if_set<Scalar>(
        system.project, gather_columns(scaled, active) - system.multiply(gather_columns(result.X, active)));
    const Eigen::ArrayXd norms = detail::column_products(left, left).sqrt();
    for (Index k = 0; k < left.cols(); ++k) {
      R.col(active[k]) = left.col(k);
      residuals(active[k]) = norms(k) / start(active[k]);
    }
  }
  result.X *= scale.asDiagonal();
  for (Index j = 0; j < B.cols(); ++j) result.tridiagonals[j].squared_norm *= std::pow(scale(j), 2);
  result.residual = residuals.allFinite() ? residuals.maxCoeff() : infinite;
  result.converged = result.residual <= options.tolerance;
  return result;
}
MERCER_PRECOMPILE(pcg);

}  // namespace mercer::linalg
