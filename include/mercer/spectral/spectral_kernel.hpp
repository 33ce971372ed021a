// The kernel Σ λ_i ψ_i(x) ψ_i(x'), from the eigenfunctions of −Δ on a domain and a decay of their eigenvalues.
#pragma once

#include <concepts>
#include <mercer/core/per_axis.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/feature_matrix.hpp>
#include <mercer/operators/operator.hpp>
#include <mercer/spectral/box_basis.hpp>
#include <mercer/spectral/decay.hpp>
#include <mercer/spectral/projection.hpp>
#include <mercer/spectral/spectral_node.hpp>
#include <utility>

namespace mercer {

template <class D>
concept Domain = requires(const D& domain, const PerAxis& modes) {
  { domain.template basis<double>(modes) } -> std::convertible_to<BasisPointer<double>>;
};

struct SpectralOptions {
  PerAxis modes = {};  ///< The highest index, for all axes or for each. Required: the kernel is this finite sum.
};

/// All its arrays list the modes in one order: by decreasing λ, then by increasing μ.
template <class Scalar = double>
class SpectralKernel : public AnyKernel<Scalar> {
 public:
  /// `decay` is a SobolevDecay or any function of μ. Modes for which it is 0 are dropped.
  template <Domain D>
  SpectralKernel(const D& domain, const Decay& decay, const SpectralOptions& options = {})
      : SpectralKernel(domain.template basis<Scalar>(options.modes), decay) {}

  SpectralKernel(BasisPointer<Scalar> basis, const Decay& decay)
      : AnyKernel<Scalar>(spectral_node<Scalar>(std::move(basis), decay)) {}

  /// The kernel of the Sobolev space H^beta, with eigenvalues λ_i^beta.
  [[nodiscard]] SpectralKernel power(double beta) const {
    return AnyKernel<Scalar>::with_node(*this, AnyKernel<Scalar>::power(beta).pointer());
  }

  /// The λ_i.
  [[nodiscard]] Vector<Scalar> eigenvalues() const { return spectral().eigenvalues().template cast<Scalar>(); }

  /// (op ψ_i)(x): a row for each point, a column for each mode.
  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> features(const Operator& op, const Points& X) const {
    return detail::features_at("features", this->node(), op, X, false);
  }

  template <DenseExpression Points>
  [[nodiscard]] Matrix<Scalar> features(const Points& X) const {
    return features(identity(), X);
  }

  /// The p_i with op ψ_i = p_i ψ_i. Throws InvalidInput for an operator that has none.
  [[nodiscard]] Vector<Scalar> symbol(const Operator& op) const {
    const Basis<Scalar>& basis = *spectral().basis();
    for (const Operator::Summand& summand : op.summands()) {
      if (!summand.coefficients.empty()) throw Basis<Scalar>::no_symbol();
    }
    const SharedMatrix<Scalar> point(Matrix<Scalar>(Matrix<Scalar>::Zero(1, basis.dimension())));
    const Functionals<Scalar> row = place("symbol", "the domain", op, point);
    return basis.symbol(row.terms(), spectral().spectrum().modes).template cast<Scalar>();
  }

  /// The coefficients of a function, which takes the point as an Eigen::VectorXd: the means of f ψ_i over the domain.
  template <std::invocable<const Eigen::VectorXd&> Function>
  [[nodiscard]] Vector<Scalar> project(Function function) const {
    return project_function<Scalar>(spectral(), std::move(function));
  }

 private:
  [[nodiscard]] const SpectralNode<Scalar>& spectral() const {
    return static_cast<const SpectralNode<Scalar>&>(this->node());
  }
};

}  // namespace mercer
