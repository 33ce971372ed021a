// Variables in which a sparse prior, observed with noise, has a posterior precision close to the identity.
//
// The prior is x = B x + ε with variances D, and the data add a diagonal precision W. An incomplete Cholesky factor of
// the sum, on the pattern of B, gives x = (B − D G) x + √(D s) v. Write that as x = S v, and ε / √D = √s v − √D G x as
// T v. The posterior precision of v is then M = TᵀT + SᵀW S, exactly, whatever the factor dropped. No term has 1 / D,
// which for a smooth kernel would cancel.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/sparse/conditionals.hpp>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace mercer::linalg {

/// Values of v are the columns of a matrix, as conjugate gradients take them; fields x are its rows, as in `sweep`.
struct PosteriorBasis {
  Eigen::VectorXd precision = {};  ///< W.
  Eigen::MatrixXd pulls = {};      ///< G, laid out as the weights of B.
  Eigen::VectorXd shrinkage = {};  ///< √s.
};

/// Integrates out the variables from the last to the first, each leaving what the data say of it to its parents. Of
/// that matrix it keeps the pattern of B, times `damping`. Unset if this leaves a negative precision. Costs O(n m²).
template <class Real>
[[nodiscard]] std::optional<PosteriorBasis> posterior_basis(const Conditionals& B, const Vector<Real>& precision,
                                                            double damping) {
  const Index m = B.parents.rows();
  // Until its turn, a variable's entries hold the precision from the data: its own, and that shared with its parents.
  PosteriorBasis basis{precision, Eigen::MatrixXd::Zero(m, B.size()), precision};
  using Slot = std::uint16_t;
  std::vector<Slot> slot(B.size(), static_cast<Slot>(m));  // among the present parents; m for the others
  Eigen::VectorXd shared(m);
  Eigen::VectorXd after(m);
  Eigen::VectorXd gain = Eigen::VectorXd::Zero(m + 1);
  for (Index i = B.size() - 1; i >= 0; --i) {
    const double own = basis.shrinkage(i);
    if (!(own >= 0 && own < infinite)) return std::nullopt;
    const double s = 1 / (1 + B.variances(i) * own);
    basis.shrinkage(i) = std::sqrt(s);
    if (own == 0 && basis.pulls.col(i).isZero(0)) continue;
    const auto b = B.weights.col(i);
    auto g = basis.pulls.col(i);
    shared = g;
    g = s * (own * b + shared);
    after = b - B.variances(i) * g;
    const auto parents = B.parents.col(i).head(std::min(i, m));
    for (Index k = 0; k < parents.size(); ++k) slot[parents(k)] = static_cast<Slot>(k);
    for (Index k = 0; k < parents.size(); ++k) {
      const Index j = parents(k);
      gain.head(m) = b(k) * g + shared(k) * after;
      basis.shrinkage(j) += gain(k);
      const Position* theirs = &B.parents(0, j);
      double* entries = &basis.pulls(0, j);
      for (Index l = 0, count = std::min(j, m); l < count; ++l) entries[l] += damping * gain(slot[theirs[l]]);
    }
    for (const Position j : parents) slot[j] = static_cast<Slot>(m);
  }
  return basis;
}
MERCER_PRECOMPILE_DOUBLE(posterior_basis);

namespace detail {

/// Hands variable i's share of a transposed sweep to its parents, and returns its entry of Tᵀu + Sᵀλ.
template <int Width>
Lanes<Width> hand_back(const Conditionals& B, const PosteriorBasis& basis, Index i, const Lanes<Width>& u,
                       LanesOf<Width> lambda) {
  const double deviation = std::sqrt(B.variances(i));
  const Lanes<Width> own = lambda(i);
  const Lanes<Width> sum = u + deviation * own;
  const Lanes<Width> pulled = deviation * sum;
  const double* b = &B.weights(0, i);
  const double* g = &basis.pulls(0, i);
  for_parents(B, i, [&](Index k, Index parent) { lambda(parent) += b[k] * own - g[k] * pulled; });
  return basis.shrinkage(i) * sum;
}

/// Sets X = S V and V = T V; or, transposed, V = TᵀV + SᵀX, which overwrites X.
template <int Width = lanes>
void sweep_basis(const Conditionals& B, const PosteriorBasis& basis, bool transposed, Eigen::MatrixXd& V,
                 Eigen::MatrixXd& X, Index lane = 0) {
  for (; lane + Width <= X.rows(); lane += Width) {
    const LanesOf<Width> x{&X(lane, 0), X.rows()};
    const auto v = [&](Index i) { return V.row(i).segment<Width>(lane).transpose(); };
    for (Index i = B.size() - 1; transposed && i >= 0; --i) v(i) = hand_back<Width>(B, basis, i, v(i), x);
    if (!transposed) x(0).setZero();  // entries not in use read it
    for (Index i = 0; !transposed && i < B.size(); ++i) {
      const Position* parents = &B.parents(0, i);
      const double* b = &B.weights(0, i);
      const double* g = &basis.pulls(0, i);
      Lanes<Width> predicted = Lanes<Width>::Zero();
      Lanes<Width> pulled = Lanes<Width>::Zero();
      for (Index k = 0, m = B.parents.rows(); k < m; ++k) {
        predicted += b[k] * x(parents[k]);
        pulled += g[k] * x(parents[k]);
      }
      const double deviation = std::sqrt(B.variances(i));
      const Lanes<Width> u = basis.shrinkage(i) * v(i).array() - deviation * pulled;
      x(i) = predicted + deviation * u;
      v(i) = u;
    }
  }
  if constexpr (Width > 1) sweep_basis<Width / 2>(B, basis, transposed, V, X, lane);
}

/// A set of numbers below a size, a bit each.
class DescendingSet {
 public:
  explicit DescendingSet(Index size) : words_(block_count(size, 64)) {}

  void insert(Position i) { words_[i / 64U] |= std::uint64_t{1} << (i % 64U); }

  /// Visits and removes the largest until none is left. `visit` may insert smaller ones.
  template <class Visit>
  void drain(const Visit& visit) {
    for (Index word = std::ssize(words_) - 1; word >= 0; --word) {
      while (words_[word] != 0) {
        const std::uint64_t highest = std::bit_floor(words_[word]);
        visit(64 * word + std::countr_zero(highest));
        words_[word] &= ~highest;
      }
    }
  }

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace detail

/// S V.
template <class Real>
[[nodiscard]] Matrix<Real> basis_field(const Conditionals& B, const PosteriorBasis& basis, Matrix<Real> V) {
  Matrix<Real> X(V.cols(), B.size());
  detail::sweep_basis(B, basis, false, V, X);
  return X;
}
MERCER_PRECOMPILE_DOUBLE(basis_field);

/// Sᵀ times each row of X.
template <class Real>
[[nodiscard]] Matrix<Real> basis_weights(const Conditionals& B, const PosteriorBasis& basis, Matrix<Real> X) {
  Matrix<Real> V = Matrix<Real>::Zero(B.size(), X.rows());
  detail::sweep_basis(B, basis, true, V, X);
  return V;
}
MERCER_PRECOMPILE_DOUBLE(basis_weights);

/// M V. `X` is work space.
template <class Real>
[[nodiscard]] Matrix<Real> times_basis_precision(const Conditionals& B, const PosteriorBasis& basis, Matrix<Real> V,
                                                 Matrix<Real>& X) {
  X.resize(V.cols(), B.size());
  detail::sweep_basis(B, basis, false, V, X);
  X.array().rowwise() *= basis.precision.array().transpose();
  detail::sweep_basis(B, basis, true, V, X);
  return V;
}
MERCER_PRECOMPILE_DOUBLE(times_basis_precision);

/// |Sᵀa|² for each row a of A, which would be the posterior variance of aᵀx if M were the identity. A sweep visits only
/// the variables whose weight λ matters: where λ² times `of_variables` is at least `negligible`, for some row of a
/// group. So rows that are close in `order` should be close in space.
template <class Real>
[[nodiscard]] Vector<Real> basis_variances(const Conditionals& B, const PosteriorBasis& basis, const Conditionals& A,
                                           std::span<const Index> order, const Vector<Real>& of_variables,
                                           const Vector<Real>& negligible) {
  using Lanes = detail::Lanes<lanes>;
  Vector<Real> variances(A.size());
  const Index groups = block_count(A.size(), lanes);
  parallel_parts(groups, thread_count(1e5 * static_cast<double>(groups)), [&](Index, Index first, Index count) {
    Eigen::Array<double, lanes, Eigen::Dynamic> X = Eigen::Array<double, lanes, Eigen::Dynamic>::Zero(lanes, B.size());
    detail::DescendingSet waiting(B.size());
    for (Index group = first; group < first + count; ++group) {
      const auto rows = order.subspan(group * lanes, std::min(lanes, A.size() - group * lanes));
      Lanes least = Lanes::Zero();
      for (Index lane = 0; lane < std::ssize(rows); ++lane) {
        least(lane) = negligible(rows[lane]);
        for (Index k = 0; k < A.parents.rows(); ++k) X(lane, A.parents(k, rows[lane])) += A.weights(k, rows[lane]);
        for (const Position j : A.parents.col(rows[lane])) waiting.insert(j);
      }
      Lanes sums = Lanes::Zero();
      waiting.drain([&](Index i) {
        if ((X.col(i).square() * of_variables(i) - least).maxCoeff() > 0) {
          sums += detail::hand_back<lanes>(B, basis, i, Lanes::Zero(), {X.data(), lanes}).square();
          for (const Position j : B.parents.col(i)) waiting.insert(j);
        }
        X.col(i).setZero();
      });
      for (Index lane = 0; lane < std::ssize(rows); ++lane) variances(rows[lane]) = sums(lane);
    }
  });
  return variances;
}
MERCER_PRECOMPILE_DOUBLE(basis_variances);

}  // namespace mercer::linalg
