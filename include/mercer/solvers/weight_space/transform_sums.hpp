// Sums from the features' fast transform.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/memory.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/solvers/weight_space/filling.hpp>
#include <utility>
#include <vector>

namespace mercer::weight_space::detail {

/// The values less those of the origin, given the terms H of the trend.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> less_origin(const Pass<Scalar>& pass, const ObservedBlock<Scalar>& block,
                                         const SharedMatrix<Scalar>& H) {
  Matrix<Scalar> r = block.values.view();
  for (Index j = 0; j < H.cols(); ++j) {
    const double weight = pass.sums.origin(pass.modes() + j);
    r = (r.template cast<double>() - weight * H.view().col(j).template cast<double>()).template cast<Scalar>();
  }
  const Eigen::MatrixXd w = pass.sums.origin.head(pass.modes());
  if (!w.isZero(0)) r -= evaluate_features(*pass.model.features, block.functionals, w, pass.filling.tolerance);
  return r;
}

/// [H r]ᵀW[H r], which the transform does not give. Adds to the totals too.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd corner_sums(Pass<Scalar>& pass, const FastSumsRequest<Scalar>& request) {
  constexpr Index height = 4096;
  const Index terms = pass.model.trend.size();
  std::vector<Share> shares(thread_count(8 * static_cast<double>(request.rows.size())));
  parallel_parts(request.rows.size(), std::ssize(shares), [&](Index thread, Index first, Index count) {
    Share& share = shares[thread];
    share.normal.border.setZero(terms + 1, terms + 1);
    Eigen::MatrixXd rows;
    for (Index start = first; start < first + count; start += height) {
      const Index size = std::min(height, first + count - start);
      const View<Scalar> r = request.values.view();
      if (terms == 0 && request.weights.cols() == 0 && r.innerStride() == 1) {  // without a copy
        const Eigen::Map<const Vector<Scalar>> packed(r.data() + start, size);
        share.normal.border(0, 0) += packed.template cast<double>().squaredNorm();
        continue;
      }
      rows.resize(size, terms + 1);
      rows.rightCols(1) = r.middleRows(start, size).template cast<double>();
      if (terms > 0) {
        rows.leftCols(terms) = request.extra.view().middleRows(start, size).template cast<double>();
        const auto H = rows.leftCols(terms);
        add_or_assign<double>(share.trend_gram, linalg::product<double>(H.transpose(), H));
      }
      if (request.weights.cols() > 0) {
        const Eigen::ArrayXd weights = request.weights.view().middleRows(start, size).template cast<double>();
        share.log_noise -= weights.log().sum();
        rows.array().colwise() *= weights.sqrt().eval();
      }
      linalg::add_product<double>(share.normal.border, 1, rows.transpose(), rows);
    }
  });
  Eigen::MatrixXd corner;
  for (const Share& share : shares) {
    pass.add_totals(share);
    add_or_assign<double>(corner, share.normal.border);
  }
  return corner;
}

/// Adds a block to `normal`, at a cost a row that does not grow with the number of modes.
template <class Scalar>
void add_by_transform(Pass<Scalar>& pass, const ObservedBlock<Scalar>& block, NormalSums& normal) {
  const Index terms = pass.model.trend.size();
  require_memory(pass.model.settings.call, "the list of sums", matrix_bytes<double>(pass.width(), 2 * terms + 16),
                 pass.model.settings.memory_limit, "Take fewer modes.");
  const bool weighted = block.noise_by_row.cols() > 0;
  const bool shifted = !pass.sums.origin.isZero(0);
  // Columns that must be computed are held for a chunk of rows at a time.
  const Index chunk = weighted || shifted || terms > 0 ? std::max<Index>((1 << 22) / (terms + 2), 4096) : block.size();
  for (Index first = 0; first < block.size(); first += chunk) {
    const ObservedBlock<Scalar> rows = block.segment(first, std::min(chunk, block.size() - first));
    FastSumsRequest<Scalar> request{
        .rows = rows.functionals, .values = rows.values, .tolerance = pass.filling.tolerance};
    if (pass.model.settings.progress) {
      request.progress = [&](const Progress& progress) {
        return pass.model.settings.progress({progress.stage, pass.fraction(first + progress.fraction * rows.size())});
      };
    }
    if (weighted) request.weights = SharedMatrix<Scalar>(rows.noise_by_row.view().cwiseInverse().eval());
    if (terms > 0) request.extra = SharedMatrix<Scalar>(trend_matrix<Scalar>(pass.model.trend, rows.functionals));
    if (shifted) request.values = SharedMatrix<Scalar>(less_origin(pass, rows, request.extra));
    FastSums fast = pass.model.features->fast_sums(request);

    NormalSums more{.border = Eigen::MatrixXd(pass.width(), terms + 1)};
    more.border.topLeftCorner(pass.modes(), terms) = fast.projections.rightCols(terms);
    more.border.topRightCorner(pass.modes(), 1) = fast.projections.col(0);
    more.border.bottomRows(terms + 1) = corner_sums(pass, request);
    const double variance = block.noise.value_or(1);
    more.border /= variance;
    more.moments.push_back({rows.functionals.terms(), fast.moments / variance});
    add_normal_sums<double>(normal, std::move(more));
    pass.sums.totals.log_noise += static_cast<double>(rows.size()) * std::log(variance);
  }
  pass.sums.totals.transform_error = std::max(pass.sums.totals.transform_error, pass.filling.tolerance);
}

}  // namespace mercer::weight_space::detail
