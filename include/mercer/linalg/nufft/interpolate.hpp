// The inner loop of a type 2 transform: interpolating from a real grid.
#pragma once

#include <array>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/nufft/buckets.hpp>
#include <mercer/linalg/nufft/group_windows.hpp>

namespace mercer::linalg::detail {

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

/// Writes the sum of the grid under each point's window. The block's other rows must hold positions too, and `out` must
/// have room for them.
template <class Real>
void interpolate(const NufftPlan& plan, const Real* grid, const PointBlock& block, Index count, Real* out) {
  with_shape(plan, [&]<int D, int Lanes>() { interpolate_block<D, Lanes>(plan, grid, block, count, out); });
}
MERCER_PRECOMPILE_DOUBLE(interpolate);

}  // namespace mercer::linalg::detail
