// What a spectral kernel asks of its domain: finitely many orthonormal modes ψ_i. A new domain implements this.
#pragma once

#include <cmath>
#include <memory>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <mercer/kernels/description.hpp>
#include <mercer/kernels/features/feature_source.hpp>
#include <mercer/operators/functionals.hpp>
#include <span>
#include <string_view>

namespace mercer {

/// The modes that a kernel keeps, by decreasing eigenvalue.
struct Spectrum {
  Indices modes = {};  ///< Their numbers in the basis.
  Eigen::VectorXd eigenvalues = {};
};

/// Nodes and weights for the mean over a domain.
struct Quadrature {
  Eigen::MatrixXd nodes = {};
  Eigen::VectorXd weights = {};
};

/// The fast half of FeatureSource, for one list of modes under one operator.
template <class Scalar>
class FastTransform {
 public:
  virtual ~FastTransform() = default;

  [[nodiscard]] virtual Matrix<Scalar> evaluate(const View<Scalar>& X, const Eigen::MatrixXd& C,
                                                double tolerance) const = 0;
  [[nodiscard]] virtual FastSums sums(const FastSumsRequest<Scalar>& request) const = 0;
  [[nodiscard]] virtual std::shared_ptr<const StructuredNormal> normal(Eigen::VectorXd moments) const = 0;
};

/// KernelNode's entries of Σ λ_i ψ_i(x) ψ_i(x'), at a cost that does not grow with the number of modes.
template <class Scalar>
class FastTiles {
 public:
  virtual ~FastTiles() = default;

  virtual void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const = 0;
  virtual void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const = 0;
  [[nodiscard]] virtual double entry_work() const = 0;
};

/// What a term does to a mode whose eigenvalue of −Δ is mu, apart from its partial derivatives.
[[nodiscard]] inline double term_symbol(const Term& term, double mu) {
  const double factor = term.scale * term.derivative.symbol(mu);
  if (!std::isfinite(factor)) {
    throw InvalidInput("SpectralKernel: the operator multiplies the mode with mu = ", mu, " by ", factor,
                       ", which is not finite. To leave that mode out, give a decay that is 0 there.");
  }
  return factor;
}

/// Immutable, shared by every power and decay of a kernel, and safe to call from several threads. Each `modes` lists
/// numbers of modes, in the order that the result must have.
template <class Scalar>
class Basis {
 public:
  virtual ~Basis() = default;

  /// The eigenvalue of −Δ of each mode, in increasing order. Modes with equal λ keep this order.
  [[nodiscard]] virtual const Eigen::VectorXd& mu() const = 0;

  [[nodiscard]] virtual Index dimension() const = 0;

  /// The domain and its count of modes; nothing in it can be tuned.
  [[nodiscard]] virtual Description describe() const = 0;

  /// As KernelNode::check, for points of the right dimension.
  virtual void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const = 0;

  /// As FeatureSource::fill.
  virtual void fill(const Functionals<Scalar>& rows, std::span<const Index> modes, MatrixRef<double> Psi) const = 0;

  /// As FeatureSource::point_series.
  [[nodiscard]] virtual PointSeries<Scalar> point_series(std::span<const Index> /*modes*/,
                                                         const Eigen::VectorXd& /*c*/) const {
    return nullptr;
  }

  /// The p_i with L ψ_i = p_i ψ_i, for terms with constant coefficients. Throws InvalidInput if there are none.
  [[nodiscard]] virtual Eigen::VectorXd symbol(const Terms& terms, std::span<const Index> modes) const {
    Eigen::VectorXd p = Eigen::VectorXd::Zero(std::ssize(modes));
    for (const Term& term : terms) {
      if (!term.derivative.axes.empty()) throw no_symbol();
      for (Index i = 0; i < p.size(); ++i) p(i) += term_symbol(term, mu()(modes[i]));
    }
    return p;
  }

  /// A rule that integrates products of two modes. Each further `level` has about four times the nodes.
  [[nodiscard]] virtual Quadrature quadrature(int /*level*/) const {
    throw InvalidInput("project: ", describe().name, " has no quadrature rule. Fit the function's values instead.");
  }

  /// Null unless the basis has a faster way than the sum over these modes. The λ_i may have any sign.
  [[nodiscard]] virtual std::unique_ptr<const FastTiles<Scalar>> fast_tiles(const Spectrum& /*spectrum*/) const {
    return nullptr;
  }

  /// As KernelNode::entry_work, for the sum over `mode_count` modes.
  [[nodiscard]] virtual double entry_work(Index mode_count) const { return 60 + 3 * static_cast<double>(mode_count); }

  /// True if fast_transform works for all terms with constant coefficients.
  [[nodiscard]] virtual bool has_fast_transform() const { return false; }

  [[nodiscard]] virtual std::unique_ptr<const FastTransform<Scalar>> fast_transform(
      const Terms& /*terms*/, std::span<const Index> /*modes*/) const {
    throw InvalidInput(describe().name, " has no fast transform.");
  }

  [[nodiscard]] static InvalidInput no_symbol() {
    return InvalidInput("symbol: the operator is not diagonal: it does not map each mode to a multiple of itself. ",
                        "Use features(op, X) for the operator applied to the modes.");
  }
};

template <class Scalar>
using BasisPointer = std::shared_ptr<const Basis<Scalar>>;

}  // namespace mercer
