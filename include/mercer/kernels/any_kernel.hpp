// The value that users hold: any kernel, with its type erased. Each named kernel derives from it and adds no data.
#pragma once

#include <concepts>
#include <mercer/core/checks.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/shared_matrix.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/kernels/kernel_node.hpp>
#include <mercer/operators/operator.hpp>
#include <ostream>
#include <utility>

namespace mercer {

template <class Scalar_ = double>
class AnyKernel;

template <class K>
concept Kernel = std::derived_from<K, AnyKernel<typename K::Scalar>>;

/// The matrix of op_x applied to the first argument of the kernel at X, and op_y to the second at Y.
template <class Scalar, DenseExpression Left, DenseExpression Right>
[[nodiscard]] Matrix<Scalar> gram(const AnyKernel<Scalar>& kernel, const Operator& op_x, const Left& X,
                                  const Operator& op_y, const Right& Y) {
  const Rows<Scalar> a = place("gram", "X", op_x, SharedMatrix<Scalar>::of(X));
  const Rows<Scalar> b = place("gram", "Y", op_y, SharedMatrix<Scalar>::of(Y));
  if (X.cols() != Y.cols()) throw InvalidInput("gram: X has dimension ", X.cols(), ", but Y has ", Y.cols(), ".");
  check_rows("gram", kernel.node(), a);
  check_rows("gram", kernel.node(), b);
  require_memory("gram", "the matrix", matrix_bytes<Scalar>(a.size(), b.size()), 0, "Ask for it in blocks.");
  return gram_matrix(kernel.node(), a, b);
}

template <class Scalar_>
class AnyKernel {
 public:
  using Scalar = Scalar_;
  static_assert(std::same_as<Scalar, double> || std::same_as<Scalar, float>, "mercer: a scalar is float or double.");

  explicit AnyKernel(KernelPointer<Scalar> node) : node_(std::move(node)) {}

  /// The matrix k(row i of X, row j of Y).
  template <DenseExpression Left, DenseExpression Right>
  [[nodiscard]] Matrix<Scalar> operator()(const Left& X, const Right& Y) const {
    return gram(*this, identity(), X, identity(), Y);
  }

  /// The kernel of the Sobolev space H^beta.
  [[nodiscard]] AnyKernel power(double beta) const {
    require_finite("power", "beta", beta);
    return beta == 1 ? *this : AnyKernel(node_->power(beta));
  }

  [[nodiscard]] Description describe() const { return node_->describe(); }
  [[nodiscard]] const KernelNode<Scalar>& node() const { return *node_; }
  [[nodiscard]] const KernelPointer<Scalar>& pointer() const { return node_; }

  /// A kernel of the same type as this one, around a node of the same kind as its own.
  template <Kernel K>
  [[nodiscard]] static K with_node(K kernel, KernelPointer<Scalar> node) {
    static_cast<AnyKernel&>(kernel).node_ = std::move(node);
    return kernel;
  }

  friend std::ostream& operator<<(std::ostream& out, const AnyKernel& kernel) { return out << kernel.describe(); }

 private:
  KernelPointer<Scalar> node_;
};

/// The same kernel with the numbers of `description`, which began as its own.
template <Kernel K>
[[nodiscard]] K rebuilt(const K& kernel, const Description& description) {
  return K::with_node(kernel, kernel.node().rebuilt(description));
}

}  // namespace mercer
