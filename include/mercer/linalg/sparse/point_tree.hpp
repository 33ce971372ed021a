// Nearest neighbours among the first points of a list, by nanoflann's k-d tree.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <mercer/core/types.hpp>
#include <nanoflann.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer::linalg {

/// A position in a list of points. Half the size of Index, because sparse factors consist of little else.
using Position = std::int32_t;

/// A squared distance and a position, so that ties are broken by position.
using Neighbour = std::pair<double, Position>;

/// Searches are safe from several threads. The points are the columns of a matrix, which must outlive the tree.
template <class Scalar>
class PointTree {
 public:
  /// Holds the first `count` points.
  PointTree(const Matrix<Scalar>& points, Index count)
      : cloud_{points.data(), points.rows(), count}, tree_(static_cast<int>(points.rows()), cloud_, {leaf_size}) {
#if NANOFLANN_VERSION < 0x140
    tree_.buildIndex();
#endif
  }

  /// Calls visit(position, squared distance) for every point whose squared distance from x is below `bound`, which
  /// `visit` may lower.
  template <class Visit>
  void within(const Scalar* x, const double& bound, const Visit& visit) const {
    Visitor<Visit> visitor{bound, visit};
    tree_.findNeighbors(visitor, x, {});
  }

  /// Replaces `found` by the `count` nearest of the points before `limit`, with the farthest last. What it held
  /// serves as a guess of their distance, so searches that follow each other closely are the fastest.
  void nearest(const Scalar* x, Index count, Index limit, std::vector<Neighbour>& found) const {
    count = std::min({count, limit, cloud_.count});
    const auto keep_nearest = [&] {
      std::nth_element(found.begin(), found.begin() + count - 1, found.end());
      found.resize(count);
    };
    const double guess = found.empty() || found.back().first == 0 ? infinite : found.back().first;
    for (double bound : {1.3 * guess, 4 * guess, infinite}) {
      found.clear();
      if (count == 0) return;
      within(x, bound, [&](Position point, double distance) {
        if (point >= limit) return;
        found.emplace_back(distance, point);
        if (std::ssize(found) < 2 * count) return;
        keep_nearest();
        bound = std::nextafter(found.back().first, infinite);
      });
      if (std::ssize(found) >= count) return keep_nearest();
    }
  }

 private:
  static constexpr std::size_t leaf_size = 24;

  struct Cloud {
    const Scalar* data;
    Index dimension;
    Index count;

    [[nodiscard]] std::size_t kdtree_get_point_count() const { return count; }
    [[nodiscard]] Scalar kdtree_get_pt(std::size_t point, std::size_t axis) const {
      return data[point * dimension + axis];
    }
    template <class Box>
    bool kdtree_get_bbox(Box& /*box*/) const {
      return false;
    }
  };

  // NOLINTBEGIN(readability-identifier-naming): nanoflann names these.
  template <class Visit>
  struct Visitor {
    using DistanceType = Scalar;
    const double& bound;
    const Visit& visit;

    [[nodiscard]] double worstDist() const { return bound; }
    [[nodiscard]] bool full() const { return true; }
    void sort() const {}
    bool addPoint(Scalar distance, std::size_t point) {
      visit(static_cast<Position>(point), distance);
      return true;
    }
  };
  // NOLINTEND(readability-identifier-naming)

  Cloud cloud_;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<Scalar, Cloud>, Cloud> tree_;
};

}  // namespace mercer::linalg
