// The coefficients of a user's function in a basis, by quadrature.
#pragma once

#include <cmath>
#include <functional>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/feature_products.hpp>
#include <mercer/spectral/spectral_node.hpp>
#include <utility>

namespace mercer {

namespace detail {

/// Ψᵀ values.
template <class Scalar>
[[nodiscard]] Eigen::VectorXd sum_features(const FeatureSource<Scalar>& features, const Functionals<Scalar>& rows,
                                           const Vector<Scalar>& values) {
  if (!features.has_fast_transform(rows) || features.size() <= 64)
    return project_on_features<Scalar>(features, rows, values);
  return features.fast_sums({.rows = rows, .values = SharedMatrix<Scalar>::of(values), .tolerance = 1e-13}).projections;
}

}  // namespace detail

/// The mean of f ψ_i over the domain. Refines the rule until two agree to rounding, or it has millions of nodes; there,
/// two must agree to 1e-3 of the root mean square of f, which a function with jumps usually does.
template <class Scalar>
[[nodiscard]] Vector<Scalar> project_function(const SpectralNode<Scalar>& node,
                                              const std::function<double(const Eigen::VectorXd&)>& function) {
  Eigen::VectorXd previous;
  for (int level = 0;; ++level) {
    const Quadrature rule = node.basis()->quadrature(level);
    Eigen::VectorXd values(rule.weights.size());
    Eigen::VectorXd point;
    for (Index i = 0; i < values.size(); ++i) {
      point = rule.nodes.row(i).transpose();
      values(i) = function(point);
      if (std::isfinite(values(i))) continue;
      throw InvalidInput("project: the function is not finite at the point (", point.transpose(), ").");
    }
    const Functionals<Scalar> rows(SharedMatrix<Scalar>(Matrix<Scalar>(rule.nodes.cast<Scalar>())));
    Eigen::VectorXd coefficients =
        detail::sum_features<Scalar>(node, rows, values.cwiseProduct(rule.weights).cast<Scalar>());
    if (level > 0) {
      const double size = values.cwiseProduct(rule.weights.cwiseSqrt()).stableNorm();
      const double change = (coefficients - previous).cwiseAbs().maxCoeff();
      const bool last = values.size() > (Index{1} << 21);
      if (change <= size * (last ? 1e-3 : 1e-12 + 16 * machine_epsilon<Scalar>)) return coefficients.cast<Scalar>();
      if (last) {
        throw NumericalError("project: the coefficients did not converge: at ", values.size(),
                             " nodes they still change by ", change / size,
                             " of the function's size. Smooth its jumps and singularities.");
      }
    }
    previous = std::move(coefficients);
  }
}
MERCER_PRECOMPILE(project_function);

}  // namespace mercer
