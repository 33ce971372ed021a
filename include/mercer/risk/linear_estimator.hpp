// The exact bias and variance, by quadrature, of a fit whose kernel and operator share no eigenbasis.
#pragma once

#include <cmath>
#include <mercer/core/checks.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/risk/exact.hpp>
#include <mercer/risk/ridge_map.hpp>
#include <string_view>

namespace mercer::risk {

/// The fit Σ c_m φ_m that minimises (1/n) Σ ((A f)(x_j) − y_j)² + γ Σ c_m², with its error measured at nodes z_t.
template <class Scalar = double>
struct FeatureProblem {
  Matrix<Scalar> observed_features = {};  ///< (A φ_m)(x_j), a row a point.
  Matrix<Scalar> node_features = {};      ///< φ_m(z_t), a row a node.
  Vector<Scalar> data = {};               ///< (A f)(x_j), without noise.
  Vector<Scalar> truth = {};              ///< f(z_t).
  Vector<Scalar> weights = {};            ///< Of the nodes; they sum to 1 for a mean. Empty for equal ones that do.
  double gamma = 0;
  double noise_variance = 1;
};

/// The same for a kernel k. A Gram matrix has the square of the features' condition number, so prefer those.
template <class Scalar = double>
struct KernelProblem {
  Matrix<Scalar> gram = {};        ///< A_x A_x' k(x_j, x_l).
  Matrix<Scalar> cross_gram = {};  ///< A_x' k(z_t, x_j), a row a node.
  Vector<Scalar> data = {};
  Vector<Scalar> truth = {};
  Vector<Scalar> weights = {};
  double gamma = 0;
  double noise_variance = 1;
};

namespace detail {

/// Checks either kind of problem, given its matrix with a row a point and its matrix with a row a node.
template <class AnyProblem, class Scalar>
void check_linear_problem(const AnyProblem& problem, std::string_view points_name, const Matrix<Scalar>& points,
                          std::string_view nodes_name, const Matrix<Scalar>& nodes) {
  constexpr std::string_view call = "risk::exact";
  if (points.size() == 0) throw InvalidInput(call, ": ", points_name, " is empty. Give a row for each point.");
  if (nodes.rows() == 0) throw InvalidInput(call, ": ", nodes_name, " is empty. Give a row for each node.");
  if (nodes.cols() != points.cols()) {
    throw InvalidInput(call, ": ", nodes_name, " has size ", nodes.rows(), " x ", nodes.cols(), ", but ", points_name,
                       " has ", points.cols(), " columns. Give both the same columns.");
  }
  require_column(call, "data", problem.data, points.rows());
  require_column(call, "truth", problem.truth, nodes.rows(), "nodes");
  if (problem.weights.size() > 0) require_column(call, "weights", problem.weights, nodes.rows(), "nodes");
  require_finite_entries(call, points_name, view_of(points));
  require_finite_entries(call, nodes_name, view_of(nodes));
  require_finite_entries(call, "data", view_of(problem.data));
  require_finite_entries(call, "truth", view_of(problem.truth));
  for (Index t = 0; t < problem.weights.size(); ++t) {
    if (problem.weights(t) >= 0 && problem.weights(t) < infinite) continue;
    require_non_negative(call, join_text("weights(", t, ")"), problem.weights(t));
  }
  require_non_negative(call, "gamma", problem.gamma);
  require_non_negative(call, "noise_variance", problem.noise_variance);
}

/// The risk of the fit Z y at the nodes, where `fit` is Z times the noiseless data.
template <class AnyProblem>
[[nodiscard]] ExactRisk quadrature_risk(const AnyProblem& problem, const Eigen::VectorXd& fit,
                                        const Eigen::MatrixXd& Z) {
  Eigen::VectorXd q = problem.weights.template cast<double>();
  if (q.size() == 0) q.setConstant(Z.rows(), 1 / static_cast<double>(Z.rows()));
  return finite_risk("risk::exact", {q.dot((fit - problem.truth.template cast<double>()).cwiseAbs2()),
                                     problem.noise_variance * (Z.cwiseAbs2().array().colwise() * q.array()).sum()});
}

template <class Scalar>
[[nodiscard]] ExactRisk feature_risk(const FeatureProblem<Scalar>& problem) {
  check_linear_problem(problem, "observed_features", problem.observed_features, "node_features", problem.node_features);
  require_memory("risk::exact", "the map from the data to the nodes",
                 2 * matrix_bytes<double>(problem.node_features.rows(), problem.observed_features.rows()), 0,
                 "Take the nodes in blocks, and add up the risks.");
  const ConstMatrixRef<double> Phi = problem.node_features.template cast<double>();
  RidgeMap<double> map("risk::exact", "observed_features", problem.observed_features.template cast<double>(),
                       Eigen::VectorXd::Ones(Phi.cols()), problem.gamma);
  const Eigen::VectorXd c = map.correction(problem.data.template cast<double>()).head(Phi.cols());
  const Eigen::MatrixXd Z =
      linalg::product<double>(linalg::product<double>(Phi, map.basis()), map.mixing().transpose());
  return quadrature_risk(problem, linalg::product<double>(Phi, c), Z);
}
MERCER_PRECOMPILE(feature_risk);

template <class Scalar>
[[nodiscard]] ExactRisk kernel_risk(const KernelProblem<Scalar>& problem) {
  check_linear_problem(problem, "gram", problem.gram, "cross_gram", problem.cross_gram);
  const Index n = problem.gram.rows();
  Eigen::MatrixXd L = problem.gram.template cast<double>();
  if (L.cols() != n || !L.isApprox(L.transpose(), std::sqrt(machine_epsilon<Scalar>))) {
    throw InvalidInput("risk::exact: gram has size ", n, " x ", L.cols(),
                       " and is not symmetric. Apply the operator to both arguments of the kernel.");
  }
  L.diagonal().array() += static_cast<double>(n) * problem.gamma;
  const Eigen::VectorXd diagonal = L.diagonal();
  // The rounding of the entries moves the answer by about eps · G_jj (G⁻¹)_jj of itself.
  if (!linalg::factor_cholesky<double>(L) ||
      !(diagonal.cwiseProduct(linalg::inverse_diagonal<double>(L)).maxCoeff() * machine_epsilon<Scalar> <= 1e-4)) {
    throw NumericalError("risk::exact: gram + n gamma I is singular to working precision. Use distinct points or a ",
                         "larger gamma, or give features in a FeatureProblem, which is better conditioned.");
  }
  Eigen::MatrixXd Z = problem.cross_gram.template cast<double>();
  linalg::solve_rows<double>(L, linalg::Triangle::transposed, Z);
  linalg::solve_rows<double>(L, linalg::Triangle::lower, Z);
  const Eigen::VectorXd y = problem.data.template cast<double>();
  return quadrature_risk(problem, linalg::product<double>(Z, y), Z);
}
MERCER_PRECOMPILE(kernel_risk);

}  // namespace detail

/// With Z = Φ Fᵀ (F Fᵀ + nγI)⁻¹, the bias is Σ q_t ((Z y)_t − f(z_t))² and the variance σ² Σ q_t Z_tj².
template <class Scalar>
[[nodiscard]] ExactRisk exact(const FeatureProblem<Scalar>& problem) {
  return detail::feature_risk(problem);
}

/// The same, with `gram` for F Fᵀ and `cross_gram` for Φ Fᵀ.
template <class Scalar>
[[nodiscard]] ExactRisk exact(const KernelProblem<Scalar>& problem) {
  return detail::kernel_risk(problem);
}

}  // namespace mercer::risk
