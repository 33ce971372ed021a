// The inner loops of a type 1 transform: spreading points onto a real grid.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/nufft/buckets.hpp>
#include <mercer/linalg/nufft/group_windows.hpp>
#include <utility>
#include <vector>

namespace mercer::linalg::detail {

/// One thread's sum of windows, on two grids at once: one for each strength.
class Spreader {
 public:
  virtual ~Spreader() = default;
  virtual void add(const PointBlock& block, Index count) = 0;

  /// The grids, as two columns. Call it once, last.
  [[nodiscard]] virtual Eigen::MatrixXd finish() = 0;
};

/// Spreading straight onto the grid is bound by stores that straddle cache lines and miss the cache. So points wait in
/// buckets: one for each cell of the first axis and block of the others. The rows that a bucket's points touch all
/// start at one node, so they are summed as aligned vectors in a strip that stays in the cache, and only the
/// strip is added to the grid. Clustered points fill their buckets sooner, and cost no more.
template <int D, int Lanes>
class StripSpreader final : public Spreader {
 public:
  StripSpreader(const NufftPlan& plan, Index points, Index threads)
      : plan_(plan), width_(plan.window(D - 1).width()), grids_(Eigen::MatrixXd::Zero(plan.size(), 2)) {
    constexpr double strip_bytes = (D == 3 ? 160 : 32) * 1024;  // the smaller, the more of it is margin
    const auto side = static_cast<Index>(std::pow(strip_bytes / (2 * sizeof(Lane)), D == 3 ? 0.5 : 1));
    Index buckets = plan.window(0).cells() + 1;
    for (int axis = 0; axis < D; ++axis) grid_strides_[axis] = plan.stride(axis);
    for (int axis = 1; axis < D; ++axis) {
      const Index cells = plan.window(axis).cells() + 1;
      block_cells_[axis] = block_count(cells, block_count(cells, std::max<Index>(side - width_ + 1, 6)));
      bucket_strides_[axis] = buckets;
      buckets *= block_count(cells, block_cells_[axis]);
      strip_strides_[axis] = 2 * Lanes * strip_rows_;
      strip_rows_ *= block_cells_[axis] + width_ - 1;
      point_rows_ *= width_;
    }
    // Longer waits make fewer strips, but the room has to be paged in, and all threads together take at most 96 MB.
    const Index bytes = std::clamp<Index>(96 / threads, 1, D == 3 ? 36 : 12) << 20;
    const Index waiting = std::min({bytes / record / 8, points, std::max<Index>(points / (D == 3 ? 2 : 8), 65536)});
    const Index room = std::min<Index>(waiting / buckets, 4096);
    sorted_ = D > 1 && room >= point_group;
    if (sorted_) buckets_ = Buckets<record>(buckets, room - room % point_group);
    strip_.assign(2 * strip_rows_, Lane::Zero());
  }

  void add(const PointBlock& block, Index count) override {
    if (!sorted_) {
      std::array<double, (point_block + 8 * point_group) * record> records;  // with room to prefetch
      as_records<record>(block, records.data());
      return empty(records.data(), count);
    }
    Eigen::Array<double, point_block, 1> keys = block.col(0).floor();
    for (int axis = 1; axis < D; ++axis) {
      if (block_cells_[axis] > plan_.window(axis).cells()) continue;
      const double inverse = 1 / static_cast<double>(block_cells_[axis]);
      keys += ((block.col(axis).floor() + 0.5) * inverse).floor() * static_cast<double>(bucket_strides_[axis]);
    }
    buckets_.add(block, keys.cast<int>(), count, [this](double* records, Index size) { empty(records, size); });
  }

  [[nodiscard]] Eigen::MatrixXd finish() override {
    buckets_.drain([this](double* records, Index size) { empty(records, size); });
    return std::move(grids_);
  }

 private:
  using Windows = GroupWindows<D, Lanes>;
  using Lane = typename Windows::Lane;
  static constexpr int record = Windows::record;
  static constexpr Index point_group = 8;

  [[gnu::noinline]] void empty(double* first, Index count) {
    for (; count % point_group != 0; ++count) {  // the last group is completed by points of no strength
      std::fill_n(std::copy_n(first, D, first + count * record), 2, 0.0);
    }
    if (!sorted_ || count * point_rows_ < 2 * strip_rows_) {
      return spread(first, count, grids_.data(), 0, grid_strides_, grids_.rows(), [] {});
    }
    std::array<Index, 3> corner = {static_cast<Index>(first[0]), 0, 0};
    std::array<Index, 3> extent = {1, 1, 1};
    Index origin = 0;
    for (int axis = 1; axis < D; ++axis) {
      corner[axis] = static_cast<Index>(first[axis]) / block_cells_[axis] * block_cells_[axis];
      extent[axis] = std::min(block_cells_[axis] + width_ - 1, plan_.nodes(axis) - corner[axis]);
      origin += corner[axis] * strip_strides_[axis];
    }
    double* const grid_corner =
        grids_.data() + corner[0] + corner[1] * plan_.stride(1) + corner[2] * grid_strides_[D - 1];
    const Index row_stride = plan_.stride(1);
    const Index second = grids_.rows();
    // The grid under the strip is fetched a few rows at a time while the points are spread.
    const Index steps = count / point_group;
    const Index rows_per_step = block_count(extent[1] * extent[2], steps);
    Index fetched = 0;
    const double* plane = grid_corner;
    Index planes_left = extent[2];
    std::array<Index, D> strides = {};  // known to the compiler as far as they can be
    if constexpr (D > 1) strides[1] = 2 * Lanes;
    if constexpr (D > 2) strides[2] = strip_strides_[2];
    spread(first, count, strip_.front().data(), origin, strides, Lanes, [&] {
      for (Index i = 0; i < rows_per_step && planes_left > 0; ++i) {
        for (const Index offset : {Index{0}, Index{Lanes - 1}, second, second + Lanes - 1}) {
          prefetch(plane + fetched * row_stride + offset);
        }
        if (++fetched < extent[1]) continue;
        fetched = 0;
        if (--planes_left > 0) plane += grid_strides_[D - 1];
      }
    });
    for (Index k = 0; k < extent[2]; ++k) {
      Lane* from = strip_.data() + k * strip_strides_[D - 1] / Lanes;
      double* to = grid_corner + k * grid_strides_[D - 1];
      for (Index j = 0; j < extent[1]; ++j, from += 2, to += row_stride) {
        Eigen::Map<Lane>{to} += from[0];
        Eigen::Map<Lane>{to + second} += from[1];
      }
    }
    std::fill_n(strip_.front().data(), Lanes * strip_.size(), 0.0);
  }

  /// Adds the windows to target[offset − origin], and those of the second strength `second` further on.
  template <class EachGroup>
  void spread(const double* records, Index count, double* target, Index origin, std::array<Index, D> strides,
              Index second, const EachGroup& each_group) const {
    const Index width = width_;
    for (Index start = 0; start < count; start += Windows::points) {
      const double* const group = records + start * record;
      if (start % point_group == 0) {
        each_group();
        for (Index line = 0; line < record; ++line) prefetch(group + 4 * point_group * record + 8 * line);
      }
      const Windows windows(plan_, group);
      for (Index point = 0; point < Windows::points; ++point) {
        double* const corner = target + (windows.corner(point, strides) - origin);
        windows.template along<2>(point, width, corner, strides, [&](double* plane, double outer) {
          const Lane a = windows.window(point, 0) * (outer * group[point * record + D]);
          const Lane b = windows.window(point, 0) * (outer * group[point * record + D + 1]);
          // NOLINTNEXTLINE(readability-non-const-parameter): it is written through the maps
          windows.template along<1>(point, width, plane, strides, [&](double* row, double inner) {
            Eigen::Map<Lane>{row} += inner * a;
            Eigen::Map<Lane>{row + second} += inner * b;
          });
        });
      }
    }
  }

  const NufftPlan& plan_;
  Index width_;
  Eigen::MatrixXd grids_;
  std::array<Index, D> grid_strides_ = {};
  std::array<Index, D> strip_strides_ = {};
  std::array<Index, D> bucket_strides_ = {};
  std::array<Index, D> block_cells_ = {};
  Index strip_rows_ = 1;
  Index point_rows_ = 1;
  bool sorted_ = false;
  Buckets<record> buckets_;
  std::vector<Lane> strip_;  // the two strengths alternate
};

/// One of `threads` spreaders, for about `points` points. The plan must outlive it.
template <class Real>
[[nodiscard]] std::unique_ptr<Spreader> make_spreader(const NufftPlan& plan, Index points, Index threads) {
  return with_shape(plan, [&]<int D, int Lanes>() -> std::unique_ptr<Spreader> {
    return std::make_unique<StripSpreader<D, Lanes>>(plan, points, threads);
  });
}
MERCER_PRECOMPILE_DOUBLE(make_spreader);

}  // namespace mercer::linalg::detail
