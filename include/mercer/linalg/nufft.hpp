// Nonuniform fast transforms of types 1 and 2, between points and real trigonometric series, in one to three
// dimensions. The sum of c exp(ikθ) is that of c cos kθ plus i times that of c sin kθ.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/errors.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/nufft/interpolate.hpp>
#include <mercer/linalg/nufft/spreader.hpp>
#include <mercer/linalg/waves.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer::linalg {

inline constexpr Index max_nufft_dimension = 3;

/// Finite points, a row each. Along each axis, every wave is reproduced to `tolerance` at every point, or to rounding.
/// Most are far closer, so the relative error of a whole transform, in the 2-norm, is below it too.
template <class Scalar>
struct NufftPoints {
  std::vector<NufftAxis> axes;
  View<Scalar> X;
  double tolerance;
};

/// One sum to take: of `values`, a column or none for ones, against each product of `waves`.
template <class Scalar>
struct WaveSum {
  std::vector<Waves> waves;
  View<Scalar> values;
};

namespace detail {

/// Calls use(array) with rows of a column in double, as a contiguous array where it is one. Fetches the next rows.
template <class Scalar, class Use>
void with_column(const View<Scalar>& values, Index column, Index start, Index count, const Use& use) {
  const Index per_line = values.innerStride() == 1 ? 8 : 2;
  constexpr Index ahead = 256;
  for (Index i = start + ahead; i < std::min(start + ahead + count, values.rows()); i += per_line) {
    prefetch(values.data() + column * values.outerStride() + i * values.innerStride());
  }
  const auto strided = values.col(column).segment(start, count).array();
  if (values.innerStride() != 1) return use(strided.template cast<double>());
  use(Eigen::Map<const Vector<Scalar>>(values.data() + column * values.outerStride() + start, count)
          .array()
          .template cast<double>());
}

template <class Scalar>
void load_positions(const NufftPoints<Scalar>& points, const NufftPlan& plan, Index start, Index count,
                    PointBlock& block) {
  for (Index a = 0; a < plan.dimension(); ++a) {
    const NufftAxis& axis = points.axes[a];
    auto position = block.col(a).head(count);
    with_column(points.X, a, start, count, [&](const auto& x) { position = (x - axis.lower) * (1 / axis.side); });
    if (axis.periodic) {  // from 2⁵² on every number is whole, and beyond the largest it would give NaN
      position = position.min(0x1p52).max(-0x1p52);
      position -= position.floor();
    }
    position = position.min(1.0).max(0.0) * static_cast<double>(plan.window(a).cells()) + plan.window(a).shift();
  }
}

template <class Scalar>
[[nodiscard]] NufftPlan plan_for(const NufftPoints<Scalar>& points, std::span<const WaveSum<Scalar>> sums) {
  const Index d = std::ssize(points.axes);
  if (d < 1 || d > max_nufft_dimension || d != points.X.cols()) {
    throw InvalidInput("NUFFT: there are ", d, " axes and the points have dimension ", points.X.cols(),
                       ", but both must be the same, from 1 to 3.");
  }
  Indices highest(d);
  for (const WaveSum<Scalar>& sum : sums) {
    for (Index a = 0; a < d; ++a) highest[a] = std::max(highest[a], sum.waves[a].highest);
  }
  return {points.axes, highest, points.X.rows(), points.tolerance};
}

/// The grids of one or two sums. Each thread has a fixed share of the points, and grids of its own.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd spread_sums(const NufftPoints<Scalar>& points, const NufftPlan& plan,
                                          const View<Scalar>& weights, std::span<const WaveSum<Scalar>> sums,
                                          const ProgressCallback& progress) {
  const Index n = points.X.rows();
  const Index d = plan.dimension();
  const double work = plan.point_work() * static_cast<double>(n);
  const auto size = static_cast<double>(plan.size());
  const double affordable = std::min(work / (200 * size), machine_memory() / (256 * size));
  const auto parts = static_cast<Index>(std::clamp(affordable, 1.0, static_cast<double>(thread_count(work))));
  std::vector<std::unique_ptr<Spreader>> spreaders(parts);
  std::vector<Eigen::MatrixXd> grids(parts);
  const Index round = progress ? parts << 20 : n;
  for (Index done = 0; done < n; done += round) {
    report_progress(progress, "summing the data", static_cast<double>(done) / static_cast<double>(n));
    parallel_parts(std::min(round, n - done), parts, [&](Index part, Index first, Index share) {
      if (!spreaders[part]) spreaders[part] = make_spreader<double>(plan, n / parts, parts);
      PointBlock block = PointBlock::Zero(point_block, d + 2);
      for (Index start = done + first; start < done + first + share; start += point_block) {
        const Index count = std::min(point_block, done + first + share - start);
        load_positions(points, plan, start, count, block);
        for (Index field = 0; field < std::ssize(sums); ++field) {
          auto strength = block.col(d + field).head(count);
          if (sums[field].values.cols() == 0) {
            strength.setOnes();
          } else {
            with_column(sums[field].values, 0, start, count, [&](const auto& y) { strength = y; });
          }
          if (weights.cols() > 0) with_column(weights, 0, start, count, [&](const auto& w) { strength *= w; });
        }
        spreaders[part]->add(block, count);
      }
      if (done + round >= n) grids[part] = spreaders[part]->finish();
    });
  }
  if (n == 0) return Eigen::MatrixXd::Zero(plan.size(), 2);
  for (Index part = 1; part < parts; ++part) grids[0] += grids[part];
  return std::move(grids[0]);
}

}  // namespace detail

/// Type 1: for each sum, the tensor of Σ_i weights(i) values(i) Π_a wave_a(θ_ia). `weights` is a column, or none for
/// ones. Two sums share each pass over the points. The memory is bounded, however many points there are.
template <class Scalar>
[[nodiscard]] std::vector<Eigen::VectorXd> wave_sums(const NufftPoints<Scalar>& points, const View<Scalar>& weights,
                                                     const std::vector<WaveSum<Scalar>>& sums,
                                                     const ProgressCallback& progress) {
  std::vector<Eigen::VectorXd> tensors;
  for (Index first = 0; first < std::ssize(sums); first += 2) {
    const auto pair = std::span(sums).subspan(first, std::min<Index>(2, std::ssize(sums) - first));
    const detail::NufftPlan plan = detail::plan_for(points, pair);
    const Eigen::MatrixXd grids = detail::spread_sums(points, plan, weights, pair, progress);
    for (Index field = 0; field < std::ssize(pair); ++field) {
      const Eigen::Map<const Eigen::MatrixXd> row(grids.col(field).data(), 1, grids.rows());
      tensors.emplace_back(plan.grid(pair[field].waves, 1)->analyse(row));
    }
  }
  return tensors;
}
MERCER_PRECOMPILE(wave_sums);

/// Type 2: the series at each point, for each column of coefficients.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> wave_values(const NufftPoints<Scalar>& points, const std::vector<Waves>& waves,
                                         const Eigen::MatrixXd& C) {
  const std::vector<WaveSum<Scalar>> shape = {{waves, points.X}};
  const detail::NufftPlan plan = detail::plan_for<Scalar>(points, shape);
  const auto transform = plan.grid(waves, C.cols());
  const Index n = points.X.rows();
  Matrix<Scalar> values(n, C.cols());
  const double work = plan.point_work() * static_cast<double>(n);
  const bool by_column = C.cols() >= 4 * thread_count() && plan.size() < (Index{1} << 22);
  parallel_for(C.cols(), by_column ? work + transform->work() : 0, [&](Index column) {
    const Eigen::MatrixXd grid = transform->synthesise(C.col(column));
    parallel_blocks(n, 4096, work, [&](Index first, Index share) {
      detail::PointBlock block = detail::PointBlock::Zero(detail::point_block, plan.dimension());
      Eigen::Matrix<double, detail::point_block, 1> out;
      for (Index start = first; start < first + share; start += detail::point_block) {
        const Index count = std::min(detail::point_block, first + share - start);
        detail::load_positions(points, plan, start, count, block);
        detail::interpolate<double>(plan, grid.data(), block, count, out.data());
        values.col(column).segment(start, count) = out.head(count).cast<Scalar>();
      }
    });
  });
  return values;
}
MERCER_PRECOMPILE(wave_values);

}  // namespace mercer::linalg
