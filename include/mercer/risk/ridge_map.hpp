// The linear map from data to the coefficients of a ridge fit, without forming the Gram matrix's inverse.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/errors.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/linalg/thin_qr.hpp>
#include <string_view>
#include <vector>

namespace mercer::risk::detail {

/// For features F = Ψ diag(scale), the map Fᵀ (F Fᵀ + nγI)⁻¹ = Q₁ X, from the thin QR of [Fᵀ; √(nγ) I].
/// A point given c times becomes one row, times √c: the fit and its variance are the same, and rounding cannot tell
/// the copies apart.
template <class Scalar>
class RidgeMap {
 public:
  /// `name` is the user's name for Ψ.
  RidgeMap(std::string_view call, std::string_view name, const ConstMatrixRef<Scalar>& Psi, const Vector<Scalar>& scale,
           double gamma)
      : features_(Psi.cols()), root_shift_(std::sqrt(static_cast<double>(Psi.rows()) * gamma)) {
    const Index usable = (scale.array() > 0).count();
    if (gamma == 0 && usable < Psi.rows()) {
      throw InvalidInput(call, ": interpolation is singular with fewer modes (", usable, ") than points (", Psi.rows(),
                         "). Keep more modes, or make gamma positive.");
    }
    require_memory(call, name, matrix_bytes<Scalar>(2 * Psi.cols() + 7 * Psi.rows(), Psi.rows()), 0,
                   "Use fewer points or modes, or risk::estimate, which needs no points.");
    group_copies(Psi);
    for (const Indices& copies : groups_) {
      if (gamma > 0 || copies.size() == 1) continue;
      throw InvalidInput(call, ": interpolation is singular, because rows ", copies[0], " and ", copies[1], " of ",
                         name, " are duplicates. Use distinct points, or make gamma positive.");
    }
    qr_ = linalg::thin_qr<Scalar>(stacked(Psi, scale, gamma > 0));
    if (qr_.dependent) {
      throw NumericalError(call, ": the problem is singular to working precision: row ", groups_[*qr_.dependent][0],
                           " of ", name, " is a combination of the others. Use distinct points that are further ",
                           "apart, more modes, or a larger gamma.");
    }
  }

  /// Q₁, with a row for each feature.
  [[nodiscard]] auto basis() { return qr_.Q.topRows(features_); }

  /// Xᵀ.
  [[nodiscard]] Matrix<Scalar> mixing() const { return qr_.transposed_solution(); }

  /// The least change of the coefficients c and the slacks z after which F c + √(nγ) z has grown by `residual`.
  /// Returns c followed by z, which has an entry for each point.
  [[nodiscard]] Vector<Scalar> correction(const Vector<Scalar>& residual) const {
    Vector<Scalar> merged(size());
    for (Index j = 0; j < size(); ++j) merged(j) = residual(groups_[qr_.order[j]]).sum() / weight(qr_.order[j]);
    qr_.solve(merged);
    const Vector<Scalar> solution = linalg::product<Scalar>(qr_.Q, merged);
    Vector<Scalar> result = Vector<Scalar>::Zero(features_ + residual.size());
    result.head(features_) = solution.head(features_);
    for (Index j = 0; j < solution.size() - features_; ++j) {
      for (const Index row : groups_[j]) result(features_ + row) = solution(features_ + j) / weight(j);
    }
    return result;
  }

  [[nodiscard]] double root_shift() const { return root_shift_; }

 private:
  [[nodiscard]] Index size() const { return std::ssize(groups_); }
  [[nodiscard]] double weight(Index group) const { return std::sqrt(groups_[group].size()); }

  void group_copies(const ConstMatrixRef<Scalar>& Psi) {
    const auto before = [&](Index a, Index b) {
      Index i = 0;
      while (i + 1 < Psi.cols() && Psi(a, i) == Psi(b, i)) ++i;
      return Psi(a, i) < Psi(b, i);
    };
    Indices rows = index_range(Psi.rows());
    std::stable_sort(rows.begin(), rows.end(), before);
    for (const Index row : rows) {
      if (groups_.empty() || before(groups_.back()[0], row)) groups_.emplace_back();
      groups_.back().push_back(row);
    }
    std::sort(groups_.begin(), groups_.end());
  }

  [[nodiscard]] Matrix<Scalar> stacked(const ConstMatrixRef<Scalar>& Psi, const Vector<Scalar>& scale,
                                       bool ridge) const {
    Matrix<Scalar> A(features_ + (ridge ? size() : 0), size());
    parallel_blocks(size(), 64, 8 * static_cast<double>(A.size()), [&](Index start, Index count) {
      constexpr Index tile = 64;
      for (Index first = 0; first < features_; first += tile) {
        const Index width = std::min(tile, features_ - first);
        for (Index j = start; j < start + count; ++j) {
          const auto row = Psi.row(groups_[j][0]).segment(first, width).transpose();
          A.col(j).segment(first, width) = weight(j) * scale.segment(first, width).cwiseProduct(row);
        }
      }
      A.block(features_, start, A.rows() - features_, count).setZero();
    });
    A.bottomRows(A.rows() - features_).diagonal().setConstant(root_shift_);
    return A;
  }

  Index features_;
  double root_shift_;
  std::vector<Indices> groups_;  // the rows of each distinct point
  linalg::ThinQr<Scalar> qr_;
};

}  // namespace mercer::risk::detail
