// The matrix types that every layer shares.
#pragma once

#include <Eigen/Core>
#include <concepts>
#include <limits>
#include <type_traits>
#include <vector>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "mercer must see NaN and infinity to refuse them: drop -ffast-math, or add -fno-finite-math-only after it."
#endif

namespace mercer {

using Index = Eigen::Index;
using Indices = std::vector<Index>;

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

template <class Scalar>
using Vector = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;

/// A matrix, vector or block to write to. It takes no part in deducing Scalar.
template <class Scalar>
using MatrixRef = std::type_identity_t<Eigen::Ref<Matrix<Scalar>>>;

/// A matrix, vector, block or expression to read. It takes no part in deducing Scalar.
template <class Scalar>
using ConstMatrixRef = std::type_identity_t<Eigen::Ref<const Matrix<Scalar>>>;

/// Someone else's numbers in any layout, row-major included.
template <class Scalar>
using View = Eigen::Map<const Matrix<Scalar>, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

/// Any dense Eigen matrix, array, map or expression.
template <class T>
concept DenseExpression = std::derived_from<typename std::remove_cvref_t<T>::PlainObject,
                                            Eigen::DenseBase<typename std::remove_cvref_t<T>::PlainObject>>;

template <class T>
using ScalarOf = typename std::remove_cvref_t<T>::Scalar;

template <class Scalar>
inline constexpr double machine_epsilon = std::numeric_limits<Scalar>::epsilon();

inline constexpr double infinite = std::numeric_limits<double>::infinity();

/// A value that may come from random probes. The standard error of an exact one is zero.
struct Estimate {
  double value = 0;
  double standard_error = 0;
};

/// The number of blocks of `size` that cover `count` items.
[[nodiscard]] constexpr Index block_count(Index count, Index size) { return (count + size - 1) / size; }

}  // namespace mercer
