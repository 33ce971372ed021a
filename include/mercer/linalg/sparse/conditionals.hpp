// A sparse inverse Cholesky factor, kept as regressions: x = B x + ε, where ε is independent with variances D.
#pragma once

#include <array>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/sparse/maximin.hpp>
#include <span>

namespace mercer::linalg {

/// Column i is row i of B. Entries that are not in use have the parent 0 and the weight 0.
struct Conditionals {
  Parents parents = {};
  Eigen::MatrixXd weights = {};
  Eigen::VectorXd variances = {};

  [[nodiscard]] Index size() const { return variances.size(); }

  [[nodiscard]] Conditionals select(std::span<const Index> rows) const {
    return {gather_columns(parents, rows), gather_columns(weights, rows), gather_rows<double>(variances, rows)};
  }
};

/// Below, each vector is a row of X, so that one pass through the factor serves this many from one line of the cache.
inline constexpr Index lanes = 8;

/// With B square and strictly lower triangular, the covariance is (I − B)⁻¹ D (I − B)⁻ᵀ.
enum class Sweep {
  residuals,             ///< I − B
  residuals_transposed,  ///< (I − B)ᵀ
  values,                ///< (I − B)⁻¹
  values_transposed,     ///< (I − B)⁻ᵀ
};

namespace detail {

template <int Width>
using Lanes = Eigen::Array<double, Width, 1>;

/// Some rows of a matrix, a column at a time.
template <int Width>
struct LanesOf {
  double* first;
  Index stride;

  Eigen::Map<Lanes<Width>> operator()(Index i) const { return Eigen::Map<Lanes<Width>>(first + i * stride); }
};

/// Calls use(k, parent k) for variable i. It reads several parents first, since a processor may hold back every load
/// until it knows the addresses of the stores before it.
template <class Use>
EIGEN_ALWAYS_INLINE void for_parents(const Conditionals& B, Index i, const Use& use) {
  constexpr Index group = 6;
  const Position* parents = B.parents.data() + i * B.parents.rows();
  const Index count = B.parents.rows();
  Index k = 0;
  for (; k + group <= count; k += group) {
    std::array<Index, group> some{};
    for (Index j = 0; j < group; ++j) some[j] = parents[k + j];
    for (Index j = 0; j < group; ++j) use(k + j, some[j]);
  }
  for (; k < count; ++k) use(k, parents[k]);
}

/// For each i in turn, column i of `to` gains sign · Σ_k B_ik from_k; or, transposed, to_k gains sign · B_ik from_i.
template <class Scalar, int Width = lanes>
void add_sparse_rows(const Conditionals& B, bool transposed, bool forwards, Scalar sign,
                     const ConstMatrixRef<Scalar>& from, MatrixRef<Scalar> to, Index lane = 0) {
  const Index count = B.parents.rows();
  const Index in_stride = from.outerStride();
  for (; lane + Width <= to.rows(); lane += Width) {
    const auto in = [&, first = from.data() + lane](Index i) {
      return Eigen::Map<const Lanes<Width>>(first + i * in_stride);
    };
    const LanesOf<Width> out{to.data() + lane, to.outerStride()};
    for (Index step = 0; step < B.size(); ++step) {
      const Index i = forwards ? step : B.size() - 1 - step;
      const Position* parents = B.parents.data() + i * count;
      const double* weights = B.weights.data() + i * count;
      if (transposed) {
        const Lanes<Width> own = sign * in(i);
        for_parents(B, i, [&](Index k, Index parent) { out(parent) += weights[k] * own; });
      } else {
        // Each row may need the one before, so only sums of its own can overlap in the processor.
        std::array<Lanes<Width>, 3> sums = {Lanes<Width>::Zero(), Lanes<Width>::Zero(), Lanes<Width>::Zero()};
        Index k = 0;
        for (; k + 3 <= count; k += 3) {
          for (Index j = 0; j < 3; ++j) sums[j] += weights[k + j] * in(parents[k + j]);
        }
        for (; k < count; ++k) sums[0] += weights[k] * in(parents[k]);
        out(i) += sign * (sums[0] + sums[1] + sums[2]);
      }
    }
  }
  if constexpr (Width > 1) add_sparse_rows<Scalar, Width / 2>(B, transposed, forwards, sign, from, to, lane);
}

}  // namespace detail

/// Multiplies each row of X, as a vector, by the matrix that `form` names.
template <class Scalar>
void sweep(const Conditionals& B, Sweep form, Matrix<Scalar>& X) {
  const bool transposed = form == Sweep::residuals_transposed || form == Sweep::values_transposed;
  const bool inverse = form == Sweep::values || form == Sweep::values_transposed;
  detail::add_sparse_rows<Scalar>(B, transposed, inverse != transposed, inverse ? 1 : -1, X, X);
}
MERCER_PRECOMPILE_DOUBLE(sweep);

/// B x for each row x of X, where B has any shape.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> predicted(const Conditionals& B, const Matrix<Scalar>& X) {
  Matrix<Scalar> result = Matrix<Scalar>::Zero(X.rows(), B.size());
  detail::add_sparse_rows<Scalar>(B, false, true, 1, X, result);
  return result;
}
MERCER_PRECOMPILE_DOUBLE(predicted);

/// Rows start, ..., start + count − 1 of B, in full.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> dense_rows(const Conditionals& B, Index start, Index count, Index width) {
  Matrix<Scalar> rows = Matrix<Scalar>::Zero(count, width);
  for (Index i = 0; i < count; ++i) {
    for (Index k = 0; k < B.parents.rows(); ++k) rows(i, B.parents(k, start + i)) += B.weights(k, start + i);
  }
  return rows;
}

/// D^−½ (I − B) x for each row x of X: independent, with unit variance, if x has the factor's covariance.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> whitened(const Conditionals& B, Matrix<Scalar> X) {
  sweep(B, Sweep::residuals, X);
  X.array().rowwise() *= B.variances.array().rsqrt().transpose();
  return X;
}

/// The product of each row of X with the inverse of the covariance.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> times_precision(const Conditionals& B, Matrix<Scalar> X) {
  sweep(B, Sweep::residuals, X);
  X.array().rowwise() *= B.variances.array().inverse().transpose();
  sweep(B, Sweep::residuals_transposed, X);
  return X;
}

/// The product of each row of X with the covariance.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> times_covariance(const Conditionals& B, Matrix<Scalar> X) {
  sweep(B, Sweep::values_transposed, X);
  X.array().rowwise() *= B.variances.array().transpose();
  sweep(B, Sweep::values, X);
  return X;
}

/// The diagonal of the inverse of the covariance.
template <class Scalar>
[[nodiscard]] Vector<Scalar> precision_diagonal(const Conditionals& B) {
  Vector<Scalar> diagonal = B.variances.cwiseInverse();
  for (Index i = 0; i < B.size(); ++i) {
    for (Index k = 0; k < B.parents.rows(); ++k) {
      diagonal(B.parents(k, i)) += B.weights(k, i) * B.weights(k, i) / B.variances(i);
    }
  }
  return diagonal;
}

}  // namespace mercer::linalg
