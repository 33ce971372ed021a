// The inner loops of the NUFFT: spreading points onto a real grid, and interpolating from it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/linalg/nufft_window.hpp>
#include <vector>

namespace mercer::linalg::detail {

/// Points travel in blocks that stay in the first-level cache, and are evaluated in groups that fill the registers.
inline constexpr Index point_block = 256;
inline constexpr Index point_group = 8;

/// A row a point: its position on each axis of the grid, then two strengths.
using PointBlock = Eigen::Array<double, point_block, Eigen::Dynamic, Eigen::ColMajor, point_block, 5>;

/// One thread's sum of windows, on two grids at once: one for each strength.
class Spreader {
 public:
  virtual ~Spreader() = default;
  virtual void add(const PointBlock& block, Index count) = 0;

  /// The grids, as two columns. Call it once, last.
  [[nodiscard]] virtual Eigen::MatrixXd finish() = 0;
};

/// The windows of a group of points.
template <int D, int Lanes>
class GroupWindows {
 public:
  using Lane = Eigen::Array<double, Lanes, 1>;
  using Group = Eigen::Array<double, D + 2, point_group>;  ///< A column a point.

  void evaluate(const NufftPlan& plan, const double* group) {
    constexpr int size = Group::SizeAtCompileTime;
    const Eigen::Map<const Eigen::Array<double, size, 1>> positions(group);
    floors_ = positions.floor();
    const Eigen::Array<double, size, 1> offsets = positions - floors_ - 0.5;
    for (int axis = 0; axis < D; ++axis) {
      horner(plan.window(axis).pieces(), offsets.data() + axis, values_[axis], std::make_index_sequence<point_group>());
    }
  }

  /// Calls visit(offset of the first node, product of the other axes' windows) on each row that a point touches.
  template <class Visit>
  void for_rows(Index point, Index width, const std::array<Index, D>& strides, const Visit& visit) const {
    Index offset = 0;
    for (int axis = 0; axis < D; ++axis) offset += static_cast<Index>(floors_(point * (D + 2) + axis)) * strides[axis];
    if constexpr (D == 1) {
      visit(offset, 1.0);
    } else if constexpr (D == 2) {
      for (Index j = 0; j < width; ++j) visit(offset + j * strides[1], values_[1][point](j));
    } else {
      for (Index k = 0; k < width; ++k, offset += strides[2]) {
        const double outer = values_[2][point](k);
        for (Index j = 0; j < width; ++j) visit(offset + j * strides[1], outer * values_[1][point](j));
      }
    }
  }

  [[nodiscard]] const Lane& along_row(Index point) const { return values_[0][point]; }

 private:
  /// The points' chains of multiply-adds are interleaved, so that none waits for its own result.
  template <std::size_t... Point>
  static void horner(const Eigen::ArrayXXd& pieces, const double* offsets, std::array<Lane, point_group>& values,
                     std::index_sequence<Point...> /*points*/) {
    const double* piece = pieces.data();
    std::array<Lane, point_group> sums;
    ((sums[Point] = Eigen::Map<const Lane>(piece)), ...);
    for (Index power = pieces.cols(); power > 1; --power) {
      piece += widest_window;
      ((sums[Point] = sums[Point] * offsets[Point * (D + 2)] + Eigen::Map<const Lane>(piece)), ...);
    }
    ((values[Point] = sums[Point]), ...);
  }

  Eigen::Array<double, Group::SizeAtCompileTime, 1> floors_;
  std::array<std::array<Lane, point_group>, D> values_;
};

/// Spreading straight onto the grid is bound by stores that straddle cache lines and miss the cache. So points wait in
/// buckets: one for each cell of the first axis and block of the others. The rows that a bucket's points touch all
/// start at one node, so they are summed as aligned vectors in a strip that fits the first-level cache, and only the
/// strip is added to the grid. Clustered points fill their buckets sooner, and cost no more.
template <int D, int Lanes>
class BucketSpreader final : public Spreader {
 public:
  BucketSpreader(const NufftPlan& plan, Index points)
      : plan_(plan), width_(plan.window(D - 1).width()), grids_(Eigen::MatrixXd::Zero(plan.size(), 2)) {
    constexpr double strip_bytes = 36 * 1024;
    constexpr Index bucket_bytes = Index{D} << 22;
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
    const Index room = std::min({bucket_bytes / (record * 8) / buckets, points / buckets + 1, Index{1024}});
    sorted_ = D > 1 && room >= point_group;
    capacity_ = ((sorted_ ? room : 64) / point_group | 1) * point_group;  // odd, to spread over the cache's sets
    filled_.assign(sorted_ ? buckets : 1, 0);
    records_.resize(record * capacity_ * std::ssize(filled_));
    strip_.assign(2 * strip_rows_, Lane::Zero());
  }

  void add(const PointBlock& block, Index count) override {
    Eigen::Array<double, point_block, 1> keys = block.col(0).floor() * (sorted_ ? 1 : 0);
    for (int axis = 1; axis < D; ++axis) {
      if (!sorted_ || block_cells_[axis] > plan_.window(axis).cells()) continue;
      const double inverse = 1 / static_cast<double>(block_cells_[axis]);
      keys += ((block.col(axis).floor() + 0.5) * inverse).floor() * static_cast<double>(bucket_strides_[axis]);
    }
    const Eigen::Array<int, point_block, 1> buckets = keys.cast<int>();
    const Index capacity = capacity_;
    double* const records = records_.data();
    int* const filled = filled_.data();
    for (Index i = 0; i < count; ++i) {
      const Index bucket = buckets(i);
      const Index place = filled[bucket]++;
      double* const to = records + (bucket * capacity + place) * record;
      for (int j = 0; j < record; ++j) to[j] = block.data()[i + j * point_block];
      Eigen::internal::prefetch(to + 8);
      if (place + 1 == capacity) empty(bucket);
    }
  }

  [[nodiscard]] Eigen::MatrixXd finish() override {
    for (Index bucket = 0; bucket < std::ssize(filled_); ++bucket) empty(bucket);
    return std::move(grids_);
  }

 private:
  using Lane = typename GroupWindows<D, Lanes>::Lane;
  static constexpr Index record = D + 2;

  void empty(Index bucket) {
    double* const first = records_.data() + bucket * capacity_ * record;
    Index count = std::exchange(filled_[bucket], 0);
    for (; count % point_group != 0; ++count) {  // the last group is completed by points of no strength
      std::fill_n(std::copy_n(first, D, first + count * record), 2, 0.0);
    }
    if (!sorted_ || count * point_rows_ < 2 * strip_rows_) {
      return spread(first, count, grids_.data(), 0, grid_strides_, grids_.rows());
    }
    std::array<Index, 3> corner = {static_cast<Index>(first[0]), 0, 0};
    std::array<Index, 3> extent = {1, 1, 1};
    Index origin = 0;
    for (int axis = 1; axis < D; ++axis) {
      corner[axis] = static_cast<Index>(first[axis]) / block_cells_[axis] * block_cells_[axis];
      extent[axis] = std::min(block_cells_[axis] + width_ - 1, plan_.nodes(axis) - corner[axis]);
      origin += corner[axis] * strip_strides_[axis];
    }
    spread(first, count, strip_.front().data(), origin, strip_strides_, Lanes);
    for (Index k = 0; k < extent[2]; ++k) {
      Lane* from = strip_.data() + k * strip_strides_[D - 1] / Lanes;
      Index node = corner[0] + corner[1] * plan_.stride(1) + (corner[2] + k) * grid_strides_[D - 1];
      for (Index j = 0; j < extent[1]; ++j, node += plan_.stride(1)) {
        for (Index field = 0; field < 2; ++field, ++from) {
          Eigen::Map<Lane>(&grids_(node, field)) += *from;
          from->setZero();
        }
      }
    }
  }

  /// Adds the windows to target[offset − origin], and those of the second strength `second` further on.
  void spread(const double* records, Index count, double* target, Index origin, std::array<Index, D> strides,
              Index second) const {
    const Index width = width_;
    GroupWindows<D, Lanes> windows;
    for (const double* group = records; group < records + count * record; group += point_group * record) {
      windows.evaluate(plan_, group);
      for (Index point = 0; point < point_group; ++point) {
        const Lane a = windows.along_row(point) * group[point * record + D];
        const Lane b = windows.along_row(point) * group[point * record + D + 1];
        windows.for_rows(point, width, strides, [&](Index offset, double factor) {
          Eigen::Map<Lane>(target + (offset - origin)) += factor * a;
          Eigen::Map<Lane>(target + (offset - origin) + second) += factor * b;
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
  Windows windows;
  typename Windows::Group group = Windows::Group::Zero();
  for (Index start = 0; start < count; start += point_group) {
    group.template topRows<D>() = block.block<point_group, D>(start, 0).transpose();
    windows.evaluate(plan, group.data());
    for (Index point = 0; point < std::min(point_group, count - start); ++point) {
      Lane sum = Lane::Zero();
      windows.for_rows(point, width, strides,
                       [&](Index offset, double factor) { sum += factor * Eigen::Map<const Lane>(grid + offset); });
      out[start + point] = (sum * windows.along_row(point)).sum();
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

/// A spreader for about `points` points. The plan must outlive it.
template <class Real>
[[nodiscard]] std::unique_ptr<Spreader> make_spreader(const NufftPlan& plan, Index points) {
  return with_shape(plan, [&]<int D, int Lanes>() -> std::unique_ptr<Spreader> {
    return std::make_unique<BucketSpreader<D, Lanes>>(plan, points);
  });
}
MERCER_PRECOMPILE_DOUBLE(make_spreader);

/// Writes the sum of the grid under each point's window. The block's other rows must hold positions too.
template <class Real>
void interpolate(const NufftPlan& plan, const Real* grid, const PointBlock& block, Index count, Real* out) {
  with_shape(plan, [&]<int D, int Lanes>() { interpolate_block<D, Lanes>(plan, grid, block, count, out); });
}
MERCER_PRECOMPILE_DOUBLE(interpolate);

}  // namespace mercer::linalg::detail
