// The inverse of the contrasts' Gram matrix: what the dense, iterative and sparse solvers each supply in their own way.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/memory.hpp>
#include <mercer/core/types.hpp>
#include <mercer/solvers/gram/system.hpp>
#include <mercer/solvers/report.hpp>
#include <optional>
#include <utility>

namespace mercer {

template <class Scalar>
class GramInverse;

template <class Scalar>
using SystemPointer = std::shared_ptr<const GramSystem<Scalar>>;

template <class Scalar>
using InversePointer = std::shared_ptr<const GramInverse<Scalar>>;

/// Below, A is the Gram matrix of the system's contrasts with their noise, unscaled.
template <class Scalar>
class GramInverse {
 public:
  struct Solved {
    Matrix<Scalar> X;
    Report report;  ///< The residual is left at 0 by a direct solve.
  };

  /// Two matrices for which R A⁻¹ Sᵀ is the mean of halves(R).left · halves(S).right()ᵀ and halves(R).right() ·
  /// halves(S).leftᵀ. After an iteration only that mean is accurate to the square of the residual.
  struct Halves {
    Matrix<Scalar> left;
    Matrix<Scalar> other = {};  ///< Empty if it equals `left`.

    [[nodiscard]] const Matrix<Scalar>& right() const { return other.size() > 0 ? other : left; }
  };

  explicit GramInverse(SystemPointer<Scalar> system) : system_(std::move(system)) {}
  virtual ~GramInverse() = default;

  [[nodiscard]] const GramSystem<Scalar>& system() const { return *system_; }
  [[nodiscard]] const SystemPointer<Scalar>& system_pointer() const { return system_; }

  /// Computes what has been left for first use, which inside a parallel region would get only one thread.
  virtual void prepare() const {}

  /// A⁻¹ B.
  [[nodiscard]] virtual Solved solve(const Matrix<Scalar>& B, const ProgressCallback& progress) const = 0;

  /// R has a row for each query and a column for each contrast.
  [[nodiscard]] virtual Halves halves(Matrix<Scalar> R) const {
    Matrix<Scalar> solved = solve(R.transpose(), {}).X.transpose();
    return {std::move(R), std::move(solved)};
  }

  [[nodiscard]] virtual Estimate log_determinant() const = 0;

  /// The diagonal of A⁻¹.
  [[nodiscard]] virtual Vector<Scalar> diagonal() const {
    constexpr Index block = 128;
    const Index n = system().contrasts.size();
    Vector<Scalar> result(n);
    for (Index start = 0; start < n; start += block) {
      const Index size = std::min(block, n - start);
      const Matrix<Scalar> columns = Matrix<Scalar>::Identity(n, n).middleCols(start, size);
      result.segment(start, size) = solve(columns, {}).X.middleRows(start, size).diagonal();
    }
    return result;
  }

  /// G times weights on the system's rows. A sparse inverse skips the zeros, here and in the next two.
  [[nodiscard]] virtual Vector<Scalar> explained(const Vector<Scalar>& weights) const {
    return symmetric_gram_product<Scalar>(*system().kernel, system().rows, weights);
  }

  /// The same at other functionals.
  [[nodiscard]] virtual Vector<Scalar> explained(const Functionals<Scalar>& queries,
                                                 const Vector<Scalar>& weights) const {
    const KernelNode<Scalar>& kernel = *system().kernel;
    if (queries.size() == 1) return Vector<Scalar>::Constant(1, gram_dot(kernel, queries, system().rows, weights));
    return gram_product<Scalar>(kernel, queries, system().rows, weights);
  }

  /// The posterior variances, if there is a faster way to them than `halves`.
  [[nodiscard]] virtual std::optional<Vector<Scalar>> variance(const Functionals<Scalar>& /*queries*/) const {
    return std::nullopt;
  }

  /// How many contrasts are numerically independent. The others get no weight.
  [[nodiscard]] virtual Index rank() const { return system().contrasts.size(); }

  /// The relative residual that `solve` promises, or 0 if it is direct.
  [[nodiscard]] virtual double accuracy() const { return 0; }

  /// The same kind of inverse for another system. If `extends`, its contrasts begin with these.
  [[nodiscard]] virtual InversePointer<Scalar> for_system(SystemPointer<Scalar> system, bool extends) const = 0;

  /// A slower and safer inverse to try when this one's residual is poor, or null.
  [[nodiscard]] virtual InversePointer<Scalar> more_careful() const { return nullptr; }

 private:
  SystemPointer<Scalar> system_;
};

/// The rank at which a pivoted factor of n rows costs about as much as the iterations that are then left, as far as
/// memory allows.
template <class Scalar>
[[nodiscard]] Index deflation_rank(Index n, const Settings& settings) {
  constexpr Index least_vectors = 32;
  require_memory(settings.call, "the iterative solver", matrix_bytes<Scalar>(n, least_vectors), settings.memory_limit,
                 "Use an approximation: Vfe, or Vecchia in few dimensions.");
  const double affordable = 0.5 * allowed_memory(settings.memory_limit) / matrix_bytes<Scalar>(n, 1);
  return static_cast<Index>(std::min({20 * std::sqrt(n), static_cast<double>(n) / 2 + 64, affordable}));
}

}  // namespace mercer
