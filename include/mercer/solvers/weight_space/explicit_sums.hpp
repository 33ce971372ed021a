// Sums from rows of features that are written out, a few at a time.
#pragma once

#include <algorithm>
#include <mercer/core/memory.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/linalg/streaming_qr.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/solvers/weight_space/filling.hpp>
#include <utility>
#include <vector>

namespace mercer::weight_space::detail {

/// Writes the rows [ψ h r], each over the deviation of its own noise, and adds to the totals of `share`.
template <class Scalar>
void fill_rows(const Pass<Scalar>& pass, const ObservedBlock<Scalar>& block, Noise noise, Remainder remainder,
               Eigen::MatrixXd& rows, Share& share) {
  rows.resize(block.size(), pass.width());
  fill_design(pass.model, block.functionals, rows);
  const Index from = pass.sums.origin.head(pass.modes()).isZero(0) ? pass.modes() : 0;
  const Index count = pass.model.unknowns() - from;
  rows.rightCols(1) = block.values.view().template cast<double>();
  linalg::add_product<double>(rows.rightCols(1), -1, rows.middleCols(from, count), pass.sums.origin.tail(count));
  if (noise == Noise::exact) return;
  const auto H = rows.middleCols(pass.modes(), pass.model.trend.size());
  add_or_assign<double>(share.trend_gram, linalg::product<double>(H.transpose(), H));
  if (noise == Noise::pooled && remainder == Remainder::ignored) return;
  Eigen::ArrayXd variance(block.size());
  for (Index i = 0; i < block.size(); ++i) variance(i) = block.noise_at(i, pass.filling.noise.value_or(0));
  if (remainder != Remainder::ignored) {
    const Eigen::ArrayXd left = pass.model.inducing->remainder(block.functionals, rows.leftCols(pass.modes()));
    if (remainder == Remainder::noise) variance += left;
    if (remainder == Remainder::penalised) share.remainder += (left / variance).sum();
  }
  if (noise == Noise::pooled) return;
  share.log_noise += variance.log().sum();
  rows.array().colwise() *= variance.sqrt().inverse().eval();
}

/// Adds a block to `normal` or, for a streaming QR, keeps its triangle. Costs about M² operations a row.
template <class Scalar>
void add_explicitly(Pass<Scalar>& pass, const ObservedBlock<Scalar>& block, Noise noise, Remainder remainder,
                    NormalSums& normal) {
  const double square = matrix_bytes<double>(pass.width(), pass.width());
  const Index height = std::max(feature_block_rows(pass.modes()), pass.filling.orthogonal ? 2 * pass.width() : 0);
  const double bytes = 2 * square + matrix_bytes<double>(std::min(height, block.size()), pass.width());
  require_memory(pass.model.settings.call, "the matrix of sums", bytes, pass.model.settings.memory_limit,
                 "Take fewer modes or a lower rank.");
  // A matrix for each thread is fastest; if those would be large, the threads share each product.
  Index threads = thread_count(linalg::product_work(block.size(), pass.width(), pass.width() + 100));
  if (static_cast<double>(threads) * bytes > std::min(0x1p30, allowed_memory(pass.model.settings.memory_limit)) ||
      (block.size() < 4 * threads * height && pass.modes() > 256)) {
    threads = 1;
  }
  const Index side = pass.filling.orthogonal ? pass.width() : 0;
  std::vector<Share> shares(threads, {.triangle = Eigen::MatrixXd::Zero(side, side)});
  const Index stride = 32 * threads * height;
  for (Index first = 0; first < block.size(); first += stride) {
    report_progress(pass.model.settings.progress, "summing", pass.fraction(static_cast<double>(first)));
    parallel_parts(std::min(stride, block.size() - first), threads, [&](Index thread, Index start, Index size) {
      Share& share = shares[thread];
      Eigen::MatrixXd rows;
      for (Index done = 0; done < size; done += height) {
        fill_rows(pass, block.segment(first + start + done, std::min(height, size - done)), noise, remainder, rows,
                  share);
        if (pass.filling.orthogonal) {
          linalg::add_rows_to_triangle(share.triangle, rows);
        } else {
          add_explicit_rows<double>(share.normal, rows, pass.modes());
        }
      }
    });
  }
  Share& all = shares[0];
  for (Share& share : shares) {
    pass.add_totals(share);
    if (&share == &all) continue;
    add_normal_sums<double>(all.normal, std::move(share.normal));
    if (pass.filling.orthogonal) linalg::add_rows_to_triangle(all.triangle, share.triangle);
  }
  if (pass.filling.orthogonal) {
    return keep_rows<double>(pass.sums.kept, all.triangle.transpose(), std::vector<RowLabel>(pass.width(), {noise}));
  }
  linalg::mirror_lower<double>(all.normal.dense);
  add_normal_sums<double>(normal, std::move(all.normal));
}

}  // namespace mercer::weight_space::detail
