// Sparse Cholesky by the multifrontal method, in which all the arithmetic is on dense blocks.
#pragma once

#include <atomic>
#include <cmath>
#include <functional>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/sparse/dissection.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer::linalg {

/// A = L Lᵀ, in the rows and columns that the fronts own.
template <class Scalar>
struct FrontalCholesky {
  std::span<const Front> fronts = {};        ///< Borrowed.
  std::vector<Matrix<Scalar>> columns = {};  ///< For each front, the columns of L that it owns, in its members' rows.

  [[nodiscard]] auto corner(Index f) const { return columns[f].topRows(fronts[f].own); }
  [[nodiscard]] auto below(Index f) const { return columns[f].bottomRows(fronts[f].border()); }

  [[nodiscard]] double log_determinant() const {
    double sum = 0;
    for (const Matrix<Scalar>& L : columns) sum += linalg::log_determinant<Scalar>(L);
    return sum;
  }
};

/// Reads or writes a block with a column for each point that the front owns. Called from several threads.
template <class Scalar>
using FrontBlock = std::type_identity_t<std::function<void(Index front, MatrixRef<Scalar>)>>;

/// The entries of L, and of the largest front twice over.
[[nodiscard]] inline double frontal_entries(const Dissection& fronts) {
  double entries = 0;
  double largest = 0;
  for (const Front& front : fronts) {
    entries += static_cast<double>(front.size()) * static_cast<double>(front.own);
    largest = std::max(largest, std::pow(front.border(), 2));
  }
  return entries + 2 * largest;
}

/// Sets the columns of a factor that has its fronts. `fill` writes A in the rows of a front's members. Returns false if
/// a pivot is not above `least_pivot`.
template <class Scalar>
[[nodiscard]] bool factor_fronts(FrontalCholesky<Scalar>& factor, const FrontBlock<Scalar>& fill, double least_pivot,
                                 const ProgressCallback& progress) {
  const std::span<const Front> fronts = factor.fronts;
  factor.columns.resize(fronts.size());
  std::vector<Matrix<Scalar>> updates(fronts.size());  // what each takes from its border, in the lower triangle
  std::atomic<bool> sound = true;
  for_fronts(fronts, true, [&](Index f) {
    const Front& front = fronts[f];
    if (!sound) return;
    if (front.depth < 3) report_progress(progress, "factoring", 1 - f / (1.0 + static_cast<double>(fronts.size())));
    Matrix<Scalar>& L = factor.columns[f];
    L.resize(front.size(), front.own);
    fill(f, L);
    Matrix<Scalar>& update = updates[f] = Matrix<Scalar>::Zero(front.border(), front.border());
    for (const Index child : front.children) {
      const Matrix<Scalar> from = std::move(updates[child]);
      const Indices& to = fronts[child].in_parent;
      for (Index j = 0; j < from.cols(); ++j) {
        const Index shift = to[j] < front.own ? 0 : front.own;
        Scalar* column = to[j] < front.own ? &L(0, to[j]) : &update(0, to[j] - shift);
        for (Index i = j; i < from.rows(); ++i) column[to[i] - shift] += from(i, j);
      }
    }
    if (!factor_cholesky<Scalar>(L.topRows(front.own), least_pivot)) sound = false;
    if (!sound || front.border() == 0) return;
    solve_rows<Scalar>(factor.corner(f), Triangle::transposed, L.bottomRows(front.border()));
    add_lower_product<Scalar>(update, -1, factor.below(f), factor.below(f).transpose());
  });
  return sound;
}
MERCER_PRECOMPILE(factor_fronts);

/// X ← A⁻¹ X. Rows that no front owns are left alone.
template <class Scalar>
void solve_fronts(const FrontalCholesky<Scalar>& factor, MatrixRef<Scalar> X) {
  const auto step = [&](Index f, bool forwards) {
    const Front& front = factor.fronts[f];
    Matrix<Scalar> local = gather_rows<Scalar>(X, front.members);
    auto own = local.topRows(front.own);
    auto border = local.bottomRows(front.border());
    if (!forwards) add_product<Scalar>(own, -1, factor.below(f).transpose(), border);
    solve_columns<Scalar>(factor.corner(f), forwards ? Triangle::lower : Triangle::transposed, own);
    if (forwards) add_product<Scalar>(border, -1, factor.below(f), own);
    scatter_rows<Scalar>(local, front.members, X);
  };
  for (Index f = std::ssize(factor.fronts) - 1; f >= 0; --f) step(f, true);
  for (Index f = 0; f < std::ssize(factor.fronts); ++f) step(f, false);
}
MERCER_PRECOMPILE(solve_fronts);

/// The diagonal of R A⁻¹ Rᵀ, for `count` rows R that are zero beyond the reach of a box. Only the fronts that reach
/// the box take part, and `fill` writes their columns of R.
template <class Scalar>
[[nodiscard]] Vector<Scalar> inverse_quadratic_forms(const FrontalCholesky<Scalar>& factor, const BoundingBox& box,
                                                     Index count, const FrontBlock<Scalar>& fill) {
  Vector<Scalar> sums = Vector<Scalar>::Zero(count);
  const auto eliminate = [&](const auto& self, Index f) -> Matrix<Scalar> {
    const Front& front = factor.fronts[f];
    Matrix<Scalar> R = Matrix<Scalar>::Zero(count, front.size());
    fill(f, R.leftCols(front.own));
    for (const Index child : front.children) {
      if (!box.is_near(factor.fronts[child].region, interaction_range)) continue;
      const Matrix<Scalar> left = self(self, child);
      for (Index j = 0; j < left.cols(); ++j) R.col(factor.fronts[child].in_parent[j]) += left.col(j);
    }
    solve_rows<Scalar>(factor.corner(f), Triangle::transposed, R.leftCols(front.own));
    add_product<Scalar>(R.rightCols(front.border()), -1, R.leftCols(front.own), factor.below(f).transpose());
    for (Index j = 0; j < front.own; ++j) sums += R.col(j).cwiseAbs2();
    return R.rightCols(front.border());
  };
  if (!factor.fronts.empty() && box.is_near(factor.fronts[0].region, interaction_range)) eliminate(eliminate, 0);
  return sums;
}
MERCER_PRECOMPILE(inverse_quadratic_forms);

/// Hands `use` the entries of A⁻¹ in the rows of each front's members, by Takahashi's recurrence, which costs about
/// twice the factorisation. It may overwrite them.
template <class Scalar>
void for_inverse_fronts(const FrontalCholesky<Scalar>& factor, const FrontBlock<Scalar>& use) {
  std::vector<Matrix<Scalar>> borders(factor.fronts.size());  // A⁻¹ on each border
  for_fronts(factor.fronts, false, [&](Index f) {
    const Front& front = factor.fronts[f];
    Matrix<Scalar> S = Matrix<Scalar>::Zero(front.size(), front.size());
    auto corner = S.topLeftCorner(front.own, front.own);
    corner = inverse_of_product<Scalar>(factor.corner(f));
    if (front.border() > 0) {
      const Matrix<Scalar> border = std::move(borders[f]);
      Matrix<Scalar> M = factor.below(f);
      solve_rows<Scalar>(factor.corner(f), Triangle::lower, M);
      auto side = S.bottomLeftCorner(front.border(), front.own);
      add_product<Scalar>(side, -1, border, M);
      add_product<Scalar>(corner, -1, M.transpose(), side);
      S.topRightCorner(front.own, front.border()) = side.transpose();
      S.bottomRightCorner(front.border(), front.border()) = border;
    }
    for (const Index child : front.children) {
      const Indices& at = factor.fronts[child].in_parent;
      borders[child] = S(at, at);
    }
    use(f, S.leftCols(front.own));
  });
}
MERCER_PRECOMPILE(for_inverse_fronts);

}  // namespace mercer::linalg
