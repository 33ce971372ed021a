// Draws from a normal distribution whose covariance is known only through its columns and products.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/indices.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/draw_normal.hpp>
#include <mercer/linalg/pcg.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <numbers>
#include <utility>

namespace mercer::linalg {

template <class Scalar>
struct ImplicitCovariance {
  Vector<Scalar> diagonal;
  ColumnSource<Scalar> columns;
  LinearMap<Scalar> multiply;
  double entry_work = 0;  ///< The operations in computing one entry.
  double error = 0;       ///< How far the covariance of the draws may be from this one.
  double memory = 0;      ///< The bytes that may be used.

  [[nodiscard]] Matrix<Scalar> stored() const {
    Matrix<Scalar> all(diagonal.size(), diagonal.size());
    columns(index_range(diagonal.size()), all);
    return all;
  }
};

/// Throws ResourceError if `count` draws at so many points would take hours of products, or too much memory.
/// `data_rows` are drawn along with the points.
template <class Scalar>
void require_affordable_draws(Index points, Index count, Index data_rows = 0) {
  constexpr Index most = 500000;
  if (points > most) {
    throw ResourceError("sample: the problem is too large: joint draws at ", points, " points would take hours. ",
                        "Ask for at most ", most, ", or fit with Vecchia or a SpectralKernel.");
  }
  require_memory("sample", "the iteration for the draws", 8 * matrix_bytes<Scalar>(data_rows + points, count), 0,
                 "Ask for fewer draws.");
}

namespace detail {

/// The degree at which the polynomial below has |p(x)² − x| ≤ error for all x from 0 to top.
[[nodiscard]] inline Index root_degree(double top, double error) {
  return 1 + static_cast<Index>(0.8 * std::sqrt(top / error));
}

/// p(A) Z, for a polynomial with p(0) = 0 that is close to the square root from 0 to `top`, a bound on ‖A‖.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> apply_root(const LinearMap<Scalar>& A, Matrix<Scalar> Z, double top, Index degree) {
  // With x = top · cos²(θ/2), √x is a cosine series in θ, that is a Chebyshev series in 2x/top − 1. Its tail is
  // replaced by the multiple of Dirichlet's kernel that has the same value at x = 0.
  const auto weight = [&, last = 2 * static_cast<double>(degree) + 1](Index k) {
    const double size = 1 / (1 - 4 * std::pow(k, 2)) - 1 / (last * last);
    return static_cast<Scalar>(std::sqrt(top) * (k == 0 ? 2 : k % 2 == 0 ? 4 : -4) / std::numbers::pi * size);
  };
  const auto scale = static_cast<Scalar>(2 / top);
  Matrix<Scalar> sum = weight(0) * Z;
  Matrix<Scalar> current = scale * A(Z) - Z;
  for (Index k = 1; k < degree; ++k) {
    sum += weight(k) * current;
    Z = 2 * (scale * A(current) - current) - Z;
    std::swap(Z, current);
  }
  return sum + weight(degree) * current;
}

}  // namespace detail

/// `count` draws with mean 0: those of a pivoted factor, plus the square root of what it leaves times white noise.
/// If that root would take longer than factoring the whole matrix, and the matrix fits in memory, it is factored.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> draw_implicit(const ImplicitCovariance<Scalar>& A, Index count, Random& random) {
  const Index n = A.diagonal.size();
  const auto size = static_cast<double>(n);
  // An entry that is left out comes back in a posterior times the square of the sum of the cardinal weights.
  const double negligible = A.error / 100;
  const auto rank = static_cast<Index>(std::min(10 * std::sqrt(size), A.memory / 4 / matrix_bytes<Scalar>(n, 1)));
  const PivotedFactor<Scalar> factor =
      pivoted_cholesky<Scalar>(A.diagonal, A.columns, {rank, negligible / A.diagonal.maxCoeff(), Pivoting::random});
  const Matrix<Scalar>& L = factor.L;
  Matrix<Scalar> leading = product<Scalar>(L, random.matrix<Scalar>(L.cols(), count, &Random::normal));
  if (factor.remaining.maxCoeff() <= negligible) return leading;

  const LinearMap<Scalar> rest = [&](const Matrix<Scalar>& V) {
    Matrix<Scalar> result = A.multiply(V);
    add_product<Scalar>(result, -1, L, product<Scalar>(L.transpose(), V));
    return result;
  };
  const double error = std::max(A.error, 16 * machine_epsilon<Scalar> * L.squaredNorm());
  const double product_cost = size * size * (A.entry_work + 3 * static_cast<double>(std::max<Index>(count, 8)));
  const bool fits = 3 * matrix_bytes<Scalar>(n, n) <= A.memory;
  // The top of the spectrum is flat after pivoting, so a few powers come within a factor of 1.5 of the norm.
  Matrix<Scalar> power = random_normal<Scalar>(n, 1, 0);
  double top = 0;
  for (int step = 0; step < 15 && power.norm() > 0; ++step) {
    power = rest(power.normalized());
    top = 1.5 * power.norm();
    const auto products = static_cast<double>(detail::root_degree(top, error) + 15 - step);
    if (fits && products * product_cost > size * size * (size / 3 + 2 * A.entry_work)) {
      return draw_normal(A.stored(), count, random.bits());
    }
  }
  if (top <= error) return leading;
  return leading + detail::apply_root<Scalar>(rest, random.matrix<Scalar>(n, count, &Random::normal), top,
                                              detail::root_degree(top, error));
}
MERCER_PRECOMPILE(draw_implicit);

}  // namespace mercer::linalg
