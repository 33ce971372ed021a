// The first source that solvers draw on: tiles of a Gram matrix. Every kernel implements this interface.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <mercer/kernels/description.hpp>
#include <mercer/kernels/features/feature_source.hpp>
#include <mercer/operators/functionals.hpp>
#include <optional>
#include <span>
#include <string_view>

namespace mercer {

template <class Scalar>
class KernelNode;

template <class Scalar>
using KernelPointer = std::shared_ptr<const KernelNode<Scalar>>;

/// The size of a kernel that is made of others. Calls visit each of its leaves, and recurse to its depth.
struct KernelTree {
  static constexpr Index most_leaves = 10'000;
  static constexpr Index most_depth = 1000;

  Index leaves = 1;
  Index depth = 0;

  /// That of a node over `parts`. Throws InvalidInput past the limits.
  template <class Parts>
  [[nodiscard]] static KernelTree over(const Parts& parts) {
    KernelTree tree{.leaves = 0};
    for (const auto& part : parts) {
      tree.leaves += part->tree().leaves;
      tree.depth = std::max(tree.depth, part->tree().depth + 1);
    }
    if (tree.leaves <= most_leaves && tree.depth <= most_depth) return tree;
    throw InvalidInput("Kernel: it is too large: it joins ", tree.leaves, " kernels, nested ", tree.depth,
                       " deep, and the limits are ", most_leaves, " and ", most_depth,
                       ". Join fewer, or write the whole as one RadialKernel or FeatureMap.");
  }
};

/// Immutable, and safe to call from several threads. Callers cut the work into tiles and thread over them.
template <class Scalar>
class KernelNode : public std::enable_shared_from_this<KernelNode<Scalar>> {
 public:
  virtual ~KernelNode() = default;

  /// Writes out(i, j) = a_i b_j k, with a acting on the first argument of k and b on the second. Fastest when a is the
  /// longer. Throws InvalidInput if the kernel is not smooth enough for the two operators together.
  virtual void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const = 0;

  /// Writes out(i) = a_i b_i k, for functionals of equal size.
  virtual void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const {
    constexpr Index size = 16;
    Matrix<Scalar> square(size, size);
    for (Index start = 0; start < a.size(); start += size) {
      const Index count = std::min(size, a.size() - start);
      tile(a.segment(start, count), b.segment(start, count), square.topLeftCorner(count, count));
      out.middleRows(start, count) = square.diagonal().head(count);
    }
  }

  /// Throws InvalidInput if the points have the wrong dimension or lie outside the kernel's domain, or the operator is
  /// of a kind that the kernel cannot take. Messages number the rows from `first_row`. The other methods assume it.
  virtual void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const = 0;

  [[nodiscard]] virtual Description describe() const = 0;

  /// The same kind of kernel, with the same user's functions, from a description whose numbers may differ.
  [[nodiscard]] virtual KernelPointer<Scalar> rebuilt(const Description& description) const = 0;

  /// Adds Σ_ij W_ij ∂(a_i b_j k)/∂log θ_p to gradient[p], for every parameter in the order of the description. Those of
  /// Role::smoothness cost far more, and are left alone unless `smoothness` is set.
  virtual void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                            bool smoothness, std::span<double> gradient) const = 0;

  /// Adds Σ_i W_ij ∂(a_i b_j k)/∂(point j of b, axis) to gradient(j, axis), with the coefficients of b held fixed.
  virtual void add_point_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b,
                                  const ConstMatrixRef<Scalar>& W, MatrixRef<double> gradient) const {
    Matrix<Scalar> slopes(a.size(), b.size());
    for (Index axis = 0; axis < b.dimension(); ++axis) {
      tile(a, b.differentiated(axis), slopes);
      for (Index j = 0; j < b.size(); ++j) gradient(j, axis) += slopes.col(j).dot(W.col(j));
    }
  }

  /// The degree of the polynomials that a conditionally positive definite kernel needs in the trend, or −1.
  [[nodiscard]] virtual int tail_degree() const { return -1; }

  /// The kernel of the space H^beta, for beta ≠ 1.
  [[nodiscard]] virtual KernelPointer<Scalar> power(double beta) const {
    throw InvalidInput("power: beta is ", beta, ", but ", describe(),
                       " has no known spectrum. Use Matern or a SpectralKernel, or learn one with empirical_spectrum.");
  }

  /// The kernel's features, if it is a finite sum of them. How many there are may depend on the points' dimension.
  [[nodiscard]] virtual std::shared_ptr<const FeatureSource<Scalar>> features(Index /*dimension*/) const {
    return nullptr;
  }

  /// The distance along each axis over which values decorrelate: the metric for neighbours. It is infinite along an
  /// axis that the kernel ignores, and 1 where the kernel has no scale.
  [[nodiscard]] virtual Eigen::VectorXd length_scales(Index dimension) const {
    return Eigen::VectorXd::Ones(dimension);
  }

  /// The half-widths of a box of differences x − x' outside which |k| ≤ tolerance · k(0); infinite if there is none.
  /// For a tolerance of 0 this is the support.
  [[nodiscard]] virtual Eigen::VectorXd reach(Index dimension, double /*tolerance*/) const {
    return Eigen::VectorXd::Constant(dimension, infinite);
  }

  /// For a stationary kernel whose transform is known: S(ω) = ∫ k(x) exp(−i ω·x) dx at each row of `frequencies`.
  [[nodiscard]] virtual std::optional<Eigen::VectorXd> spectral_density(const Eigen::MatrixXd& /*frequencies*/) const {
    return std::nullopt;
  }

  [[nodiscard]] virtual KernelTree tree() const { return {}; }

  /// About how many operations an entry of a tile of plain values costs.
  [[nodiscard]] virtual double entry_work(Index dimension) const { return 60 + 4 * static_cast<double>(dimension); }
};

}  // namespace mercer
