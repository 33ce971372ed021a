// The inner loops of the NUFFT: spreading points onto a real grid, and interpolating from it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/nufft_window.hpp>
#include <utility>
#include <vector>

namespace mercer::linalg::detail {

/// Points travel in blocks that stay in the first-level cache, and are spread in whole groups.
inline constexpr Index point_block = 128;
inline constexpr Index point_group = 8;

/// A row a point: its position on each axis of the grid, then two strengths.
using PointBlock = Eigen::Array<double, point_block, Eigen::Dynamic, Eigen::ColMajor, point_block, 5>;

/// Asks for a cache line that will be needed soon.
inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

/// One thread's sum of windows, on two grids at once: one for each strength.
class Spreader {
 public:
  virtual ~Spreader() = default;
  virtual void add(const PointBlock& block, Index count) = 0;

  /// The grids, as two columns. Call it once, last.
  [[nodiscard]] virtual Eigen::MatrixXd finish() = 0;
};

/// The windows of a few points: as many as give eight chains of multiply-adds, so that none waits for its own result.
template <int D, int Lanes>
class GroupWindows {
 public:
  using Lane = Eigen::Array<double, Lanes, 1>;
  static constexpr int record = D + 2;
  static constexpr int points =
      std::clamp(static_cast<int>(std::bit_ceil(unsigned{EIGEN_MAX_ALIGN_BYTES / (D * Lanes)})), 1, 8);

  /// `records` holds each point's positions, then two numbers that are not read.
  GroupWindows(const NufftPlan& plan, const double* records) {
    const Eigen::Map<const Eigen::Array<double, record * points, 1>> positions(records);
    floors_ = positions.floor();
    const Eigen::Array<double, record * points, 1> offsets = positions - floors_ - 0.5;
    horner(plan.pieces(), offsets.data(), std::make_index_sequence<std::size_t{D} * points>());
  }

  /// The place on the grid of the first node that a point touches.
  [[nodiscard]] Index corner(Index point, const std::array<Index, D>& strides) const {
    Index offset = 0;
    for (int axis = 0; axis < D; ++axis) offset += static_cast<Index>(floors_(point * record + axis)) * strides[axis];
    return offset;
  }

  [[nodiscard]] const Lane& window(Index point, Index axis) const { return values_[point * D + axis]; }

  /// Calls visit(pointer to the row, window) for the nodes that a point touches along an axis after the first.
  template <int Axis, class Pointer, class Visit>
  void along(Index point, Index width, Pointer first, const std::array<Index, D>& strides, const Visit& visit) const {
    if constexpr (Axis >= D) {
      visit(first, 1.0);
    } else {
      for (Index j = 0; j < Lanes && j < width; ++j) visit(first + j * strides[Axis], window(point, Axis)(j));
    }
  }

 private:
  template <std::size_t... Chain>
  void horner(const Eigen::ArrayXXd& pieces, const double* offsets, std::index_sequence<Chain...> /*chains*/) {
    const double* piece = pieces.data();
    const auto coefficients = [&](std::size_t axis) { return Eigen::Map<const Lane>(piece + axis * widest_window); };
    std::array<Lane, sizeof...(Chain)> sums;
    ((sums[Chain] = coefficients(Chain % D)), ...);
    for (Index power = pieces.cols(); power > 1; --power) {
      piece += D * widest_window;
      ((sums[Chain] = sums[Chain] * offsets[Chain / D * record + Chain % D] + coefficients(Chain % D)), ...);
    }
    ((values_[Chain] = sums[Chain]), ...);
  }

  Eigen::Array<double, record * points, 1> floors_;
  std::array<Lane, std::size_t{D} * points> values_;
};

/// Spreading straight onto the grid is bound by stores that straddle cache lines and miss the cache. So points wait in
/// buckets: one for each cell of the first axis and block of the others. The rows that a bucket's points touch all
/// start at one node, so they are summed as aligned vectors in a strip that fits the first-level cache, and only the
/// strip is added to the grid. Clustered points fill their buckets sooner, and cost no more.
template <int D, int Lanes>
class BucketSpreader final : public Spreader {
 public:
  BucketSpreader(const NufftPlan& plan, Index points, Index threads)
      : plan_(plan), width_(plan.window(D - 1).width()), grids_(Eigen::MatrixXd::Zero(plan.size(), 2)) {
    constexpr double strip_bytes = 44 * 1024;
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
    const Index bytes = std::min<Index>(Index{D} * 6, std::max<Index>(96 / threads, 1)) << 20;
    const Index waiting = std::min({bytes / (record * 8), points, std::max<Index>(points / 8, 65536)});
    const Index room = std::min<Index>(waiting / buckets, 2048);
    sorted_ = D > 1 && room >= point_group;
    capacity_ = ((sorted_ ? room : point_block) / point_group | 1) * point_group;  // odd, to use all the cache's sets
    filled_.assign(sorted_ ? buckets : 1, 0);
    records_.resize(record * (capacity_ * std::ssize(filled_) + 8 * point_group));  // with room to prefetch
    strip_.assign(2 * strip_rows_, Lane::Zero());
  }

  void add(const PointBlock& block, Index count) override {
    const double* const from = block.data();
    double* const records = records_.data();
    const auto copy = [from](Index point, double* to) {
      for (int j = 0; j < record; ++j) to[j] = from[point + j * point_block];
    };
    if (!sorted_) {
      for (Index i = 0; i < point_block; ++i) copy(i, records + i * record);
      filled_[0] = static_cast<int>(count);
      return empty(0);
    }
    Eigen::Array<double, point_block, 1> keys = block.col(0).floor();
    for (int axis = 1; axis < D; ++axis) {
      if (block_cells_[axis] > plan_.window(axis).cells()) continue;
      const double inverse = 1 / static_cast<double>(block_cells_[axis]);
      keys += ((block.col(axis).floor() + 0.5) * inverse).floor() * static_cast<double>(bucket_strides_[axis]);
    }
    const Eigen::Array<int, point_block, 1> buckets = keys.cast<int>();
    const Index capacity = capacity_;
    int* const filled = filled_.data();
    for (Index i = 0; i < count; ++i) {
      const Index bucket = buckets(i);
      const Index place = filled[bucket]++;
      double* const to = records + (bucket * capacity + place) * record;
      copy(i, to);
      prefetch(to + 8);
      if (place + 1 == capacity) empty(bucket);
    }
  }

  [[nodiscard]] Eigen::MatrixXd finish() override {
    for (Index bucket = 0; bucket < std::ssize(filled_); ++bucket) empty(bucket);
    return std::move(grids_);
  }

 private:
  using Windows = GroupWindows<D, Lanes>;
  using Lane = typename Windows::Lane;
  static constexpr Index record = Windows::record;

  void empty(Index bucket) {
    double* const first = records_.data() + bucket * capacity_ * record;
    Index count = std::exchange(filled_[bucket], 0);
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
  Index capacity_ = 0;
  std::vector<int> filled_;
  Eigen::VectorXd records_;
  std::vector<Lane> strip_;  // the two strengths alternate
};

template <int D, int Lanes>
void interpolate_block(const NufftPlan& plan, const double* grid, const PointBlock& block, Index count, double* out) {
  using Windows = GroupWindows<D, Lanes>;
  using Lane = typename Windows::Lane;
  std::array<Index, D> strides = {};
  for (int axis = 0; axis < D; ++axis) strides[axis] = plan.stride(axis);
  const Index width = plan.window(D - 1).width();
  Eigen::Array<double, Windows::record, point_block> records;
  records.template bottomRows<2>().setZero();
  records.template topRows<D>() = block.leftCols<D>().transpose();
  for (Index start = 0; start < count; start += Windows::points) {
    const Windows windows(plan, &records(0, start));
    for (Index point = 0; point < Windows::points; ++point) {
      Lane total = Lane::Zero();
      const double* const corner = grid + windows.corner(point, strides);
      windows.template along<2>(point, width, corner, strides, [&](const double* plane, double outer) {
        Lane sum = Lane::Zero();
        windows.template along<1>(point, width, plane, strides,
                                  [&](const double* row, double inner) { sum += inner * Eigen::Map<const Lane>(row); });
        total += outer * sum;
      });
      out[start + point] = (total * windows.window(point, 0)).sum();
    }
  }
}

/// Returns use.template operator()<D, Lanes>() for the plan's dimension and lanes.
template <class Use>
auto with_shape(const NufftPlan& plan, const Use& use) {
  const auto with_lanes = [&]<int D>() {
    return plan.lanes() == 8 ? use.template operator()<D, 8>() : use.template operator()<D, widest_window>();
  };
  if (plan.dimension() == 1) return with_lanes.template operator()<1>();
  return plan.dimension() == 2 ? with_lanes.template operator()<2>() : with_lanes.template operator()<3>();
}

/// One of `threads` spreaders, for about `points` points. The plan must outlive it.
template <class Real>
[[nodiscard]] std::unique_ptr<Spreader> make_spreader(const NufftPlan& plan, Index points, Index threads) {
  return with_shape(plan, [&]<int D, int Lanes>() -> std::unique_ptr<Spreader> {
    return std::make_unique<BucketSpreader<D, Lanes>>(plan, points, threads);
  });
}
MERCER_PRECOMPILE_DOUBLE(make_spreader);

/// Writes the sum of the grid under each point's window. The block's other rows must hold positions too, and `out` must
/// have room for them.
template <class Real>
void interpolate(const NufftPlan& plan, const Real* grid, const PointBlock& block, Index count, Real* out) {
  with_shape(plan, [&]<int D, int Lanes>() { interpolate_block<D, Lanes>(plan, grid, block, count, out); });
}
MERCER_PRECOMPILE_DOUBLE(interpolate);

}  // namespace mercer::linalg::detail
