// Nested dissection of points that interact only with those near them.
#pragma once

#include <algorithm>
#include <mercer/core/gather.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/bounding_box.hpp>
#include <mercer/linalg/sparse/maximin.hpp>
#include <utility>
#include <vector>

namespace mercer::linalg {

/// Points interact only within this distance along every axis.
inline constexpr double interaction_range = 1;

/// Points that are eliminated together: a slab that cuts a region in two, or a whole region that is small.
struct Front {
  Indices members = {};    ///< Its own points, and then its border: the points of ancestors that reach its region.
  Index own = 0;           ///< How many are its own.
  Indices in_parent = {};  ///< Where each point of the border is among the parent's members. Increasing.
  Indices children = {};
  Index depth = 0;
  BoundingBox region = {};

  [[nodiscard]] Index size() const { return std::ssize(members); }
  [[nodiscard]] Index border() const { return size() - own; }
  [[nodiscard]] std::span<const Index> own_members() const { return std::span(members).first(own); }
};

/// Each front is followed by all its descendants.
using Dissection = std::vector<Front>;

namespace detail {

template <class Scalar>
void add_fronts(const Matrix<Scalar>& points, const Indices& region, Index parent, Dissection& fronts) {
  constexpr Index leaf_size = 96;
  if (region.empty()) return;
  const Matrix<Scalar> own = gather_columns(points, region);
  Front front{.depth = parent < 0 ? 0 : fronts[parent].depth + 1, .region = BoundingBox::of(own)};
  Index axis = 0;
  front.region.extent().maxCoeff(&axis);
  Vector<Scalar> along = own.row(axis);
  std::nth_element(along.begin(), along.begin() + along.size() / 2, along.end());
  Indices below;
  Indices above;
  for (const Index point : region) {
    const Scalar offset = own.cols() > leaf_size ? points(axis, point) - along(along.size() / 2) : 0;
    Indices& side = offset < 0 ? below : above;
    (std::abs(offset) <= interaction_range / 2 ? front.members : side).push_back(point);
  }
  front.own = front.size();
  const Index self = std::ssize(fronts);
  if (parent >= 0) {
    fronts[parent].children.push_back(self);
    for (Index k = 0; k < fronts[parent].size(); ++k) {
      if (!front.region.is_near(&points(0, fronts[parent].members[k]), interaction_range)) continue;
      front.members.push_back(fronts[parent].members[k]);
      front.in_parent.push_back(k);
    }
  }
  fronts.push_back(std::move(front));
  add_fronts(points, below, self, fronts);
  add_fronts(points, above, self, fronts);
}

}  // namespace detail

/// Dissects the listed columns of `points`, cutting each region at the median of its longest side.
template <class Scalar>
[[nodiscard]] Dissection dissect(const Matrix<Scalar>& points, const Indices& chosen) {
  Dissection fronts;
  detail::add_fronts(points, chosen, -1, fronts);
  return fronts;
}
MERCER_PRECOMPILE_DOUBLE(dissect);

/// Calls visit(front) on each, after its descendants if `upwards` and otherwise before them. Threads take whole
/// subtrees, and leave the large fronts near the root to be threaded within.
template <class Visit>
void for_fronts(std::span<const Front> fronts, bool upwards, const Visit& visit) {
  constexpr Index subtree_depth = 4;
  std::vector<Indices> subtrees;
  Indices top;
  for (Index f = 0; f < std::ssize(fronts); ++f) {
    if (fronts[f].depth == subtree_depth) subtrees.emplace_back();
    (fronts[f].depth < subtree_depth ? top : subtrees.back()).push_back(f);
  }
  const auto walk = [&](const Indices& list) {
    for (std::size_t k = 0; k < list.size(); ++k) visit(list[upwards ? list.size() - 1 - k : k]);
  };
  if (!upwards) walk(top);
  parallel_for(std::ssize(subtrees), infinite, [&](Index k) { walk(subtrees[k]); });
  if (upwards) walk(top);
}

/// The dissected points within reach of a box, in increasing order.
template <class Scalar>
[[nodiscard]] Indices points_in_reach(const Dissection& fronts, const Matrix<Scalar>& points, const BoundingBox& box) {
  Indices found;
  for (Indices pending(fronts.empty() ? 0 : 1, 0); !pending.empty();) {
    const Front& front = fronts[pending.back()];
    pending.pop_back();
    if (!box.is_near(front.region, interaction_range)) continue;
    pending.insert(pending.end(), front.children.begin(), front.children.end());
    for (const Index point : front.own_members()) {
      if (box.is_near(&points(0, point), interaction_range)) found.push_back(point);
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

}  // namespace mercer::linalg
