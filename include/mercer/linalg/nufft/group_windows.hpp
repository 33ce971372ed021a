// The values of the windows round a few points at once, for spreading onto a grid and for interpolating from it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <mercer/linalg/nufft/window.hpp>
#include <utility>

namespace mercer::linalg::detail {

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

/// Returns use.template operator()<D, Lanes>() for the plan's dimension and lanes.
template <class Use>
auto with_shape(const NufftPlan& plan, const Use& use) {
  const auto with_lanes = [&]<int D>() {
    return plan.lanes() == 8 ? use.template operator()<D, 8>() : use.template operator()<D, widest_window>();
  };
  if (plan.dimension() == 1) return with_lanes.template operator()<1>();
  return plan.dimension() == 2 ? with_lanes.template operator()<2>() : with_lanes.template operator()<3>();
}

}  // namespace mercer::linalg::detail
