// All that a fit in weight space needs to know about the data. It is in double, and does not involve the λ_i.
//
// A row is [ψ h r]: the M features, the p terms of the trend, and the value less that of the function `origin`. Sums
// about a function close to the answer do not cancel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/gather.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/operators/functionals.hpp>
#include <utility>
#include <vector>

namespace mercer::weight_space {

/// The fast transform's form of ΨᵀWΨ, for all the blocks with these terms.
struct Moments {
  Terms terms = {};
  Eigen::VectorXd values = {};
};

/// [Ψ H r]ᵀW[Ψ H r] over some rows.
struct NormalSums {
  std::vector<Moments> moments = {};
  Eigen::MatrixXd dense = {};   ///< The rest of ΨᵀWΨ, if there is any.
  Eigen::MatrixXd border = {};  ///< The last p + 1 columns; empty if there are no rows.

  [[nodiscard]] bool empty() const { return border.size() == 0; }
};

/// The noise of a row: none, the estimator's, or a known variance of its own.
enum class Noise { exact, pooled, own };

/// What messages and leave-one-out need to know of a kept row.
struct RowLabel {
  Noise noise = Noise::exact;
  Index number = -1;             ///< Among all rows; −1 for an orthogonal combination of rows.
  std::uint64_t functional = 0;  ///< A hash of the operator and the point.
  double value = 0;
};

/// Rows that are not summed: exact ones, small blocks that would swamp the others or need an M × M matrix of their own,
/// and the triangles of a streaming QR.
struct KeptRows {
  Eigen::MatrixXd columns = {};  ///< A column for each row, divided by the deviation of its own noise.
  std::vector<RowLabel> labels = {};

  [[nodiscard]] Index size() const { return std::ssize(labels); }

  [[nodiscard]] Indices where(Noise noise) const {
    Indices found;
    for (Index i = 0; i < size(); ++i) {
      if (labels[i].noise == noise) found.push_back(i);
    }
    return found;
  }

  [[nodiscard]] Index noisy_size() const { return size() - std::ssize(where(Noise::exact)); }
};

/// Totals over all rows, summed or kept.
struct Totals {
  Index rows = 0;
  Index pooled_rows = 0;       ///< With no noise of their own.
  Index rows_with_noise = 0;   ///< With noise of their own above zero.
  Index weighted_rows = 0;     ///< Of the kind Noise::own.
  Index exact_rows = 0;        ///< Of the kind Noise::exact.
  double log_noise = 0;        ///< Σ log σ² over the weighted rows.
  double remainder = 0;        ///< Σ (k − q) / σ², for Titsias's bound.
  double transform_error = 0;  ///< The loosest tolerance of a fast transform.
};

struct Sums {
  Eigen::VectorXd origin = {};  ///< The coefficients of [ψ h].
  NormalSums pooled = {};       ///< W = I: the estimator's noise is not yet known.
  NormalSums own = {};          ///< W = N⁻¹.
  KeptRows kept = {};
  Eigen::MatrixXd trend_gram = {};  ///< HᵀH over the noisy rows, for the restricted likelihood.
  Totals totals = {};

  [[nodiscard]] Index trend_size() const { return trend_gram.rows(); }
  [[nodiscard]] Index unknowns() const { return origin.size(); }
  [[nodiscard]] Index modes() const { return unknowns() - trend_size(); }
};

/// The most noisy rows worth keeping: factoring more would cost more than an M × M matrix.
[[nodiscard]] constexpr Index most_kept_rows(Index modes) { return std::max(std::min<Index>(modes, 2048), modes / 4); }

/// sum += term, where an empty matrix stands for zero.
template <class Real>
void add_or_assign(Matrix<Real>& sum, Matrix<Real> term) {
  if (sum.size() == 0) {
    sum = std::move(term);
  } else if (term.size() > 0) {
    sum += term;
  }
}

template <class Real>
void add_normal_sums(NormalSums& sums, NormalSums more) {
  for (Moments& moments : more.moments) {
    const auto alike = std::find_if(sums.moments.begin(), sums.moments.end(),
                                    [&](const Moments& other) { return other.terms == moments.terms; });
    if (alike == sums.moments.end()) {
      sums.moments.push_back(std::move(moments));
    } else {
      alike->values += moments.values;
    }
  }
  add_or_assign<Real>(sums.dense, std::move(more.dense));
  add_or_assign<Real>(sums.border, std::move(more.border));
}
MERCER_PRECOMPILE_DOUBLE(add_normal_sums);

/// Adds weighted rows [ψ h r] to the border, and to the lower triangle of `dense`.
template <class Real>
void add_explicit_rows(NormalSums& sums, linalg::Operand<Real> rows, Index modes) {
  const Index last = rows.cols() - modes;
  if (sums.dense.size() == 0) sums.dense.setZero(modes, modes);
  if (sums.empty()) sums.border.setZero(rows.cols(), last);
  linalg::add_lower_product<Real>(sums.dense, 1, rows.middle_cols(0, modes).transpose(), rows.middle_cols(0, modes));
  linalg::add_product<Real>(sums.border, 1, rows.transpose(), rows.middle_cols(modes, last));
}

template <class Real>
void keep_rows(KeptRows& kept, const ConstMatrixRef<Real>& columns, const std::vector<RowLabel>& labels) {
  if (labels.empty()) return;
  kept.columns.conservativeResize(columns.rows(), kept.size() + columns.cols());
  kept.columns.rightCols(columns.cols()) = columns;
  kept.labels.insert(kept.labels.end(), labels.begin(), labels.end());
}

/// Adds sums with the same features, trend and origin. Their rows are numbered after those already here.
template <class Real>
void add_sums(Sums& sums, Sums more) {
  add_normal_sums<Real>(sums.pooled, std::move(more.pooled));
  add_normal_sums<Real>(sums.own, std::move(more.own));
  for (RowLabel& label : more.kept.labels) label.number += label.number < 0 ? 0 : sums.totals.rows;
  keep_rows<Real>(sums.kept, more.kept.columns, more.kept.labels);
  sums.trend_gram += more.trend_gram;
  Totals& totals = sums.totals;
  totals.rows += more.totals.rows;
  totals.pooled_rows += more.totals.pooled_rows;
  totals.rows_with_noise += more.totals.rows_with_noise;
  totals.weighted_rows += more.totals.weighted_rows;
  totals.exact_rows += more.totals.exact_rows;
  totals.log_noise += more.totals.log_noise;
  totals.remainder += more.totals.remainder;
  totals.transform_error = std::max(totals.transform_error, more.totals.transform_error);
}
MERCER_PRECOMPILE_DOUBLE(add_sums);

/// Sums that are merged may each have kept their share of small blocks. Beyond that they are summed, to bound memory.
template <class Real>
void limit_kept_rows(Sums& sums) {
  if (sums.kept.noisy_size() <= most_kept_rows(sums.modes())) return;
  const KeptRows kept = std::exchange(sums.kept, {});
  for (const Noise noise : {Noise::exact, Noise::pooled, Noise::own}) {
    const Indices chosen = kept.where(noise);
    if (chosen.empty()) continue;
    const Matrix<Real> columns = gather_columns(kept.columns, chosen);
    if (noise == Noise::exact) {
      sums.kept.columns = columns;
      for (const Index i : chosen) sums.kept.labels.push_back(kept.labels[i]);
    } else {
      NormalSums& normal = noise == Noise::pooled ? sums.pooled : sums.own;
      add_explicit_rows<Real>(normal, columns.transpose(), sums.modes());
      linalg::mirror_lower<Real>(normal.dense);
    }
  }
}
MERCER_PRECOMPILE_DOUBLE(limit_kept_rows);

/// Rewrites the sums for the trend terms H T, about an origin that has the same weights on the features and the weights
/// `origin` on the new terms.
template <class Real>
void change_trend(Sums& sums, const Matrix<Real>& T, const Vector<Real>& origin) {
  const Index modes = sums.modes();
  const Index before = T.rows();
  const Index after = T.cols();
  Matrix<Real> E = Matrix<Real>::Zero(before + 1, after + 1);  // [H r] E is the new [H r]
  E.topLeftCorner(before, after) = T;
  E.col(after) << sums.origin.tail(before) - linalg::product<Real>(T, origin), Vector<Real>::Ones(1);
  const auto change_last_rows = [&](Matrix<Real>& A) {
    const Matrix<Real> last = linalg::product<Real>(E.transpose(), A.bottomRows(before + 1));
    A.conservativeResize(modes + after + 1, Eigen::NoChange);
    A.bottomRows(after + 1) = last;
  };
  for (NormalSums* normal : {&sums.pooled, &sums.own}) {
    if (!normal->empty()) change_last_rows(normal->border = linalg::product<Real>(normal->border, E));
  }
  if (sums.kept.size() > 0) change_last_rows(sums.kept.columns);
  sums.trend_gram = linalg::product<Real>(T.transpose(), linalg::product<Real>(sums.trend_gram, T));
  sums.origin.conservativeResize(modes + after);
  sums.origin.tail(after) = origin;
}
MERCER_PRECOMPILE_DOUBLE(change_trend);

}  // namespace mercer::weight_space
