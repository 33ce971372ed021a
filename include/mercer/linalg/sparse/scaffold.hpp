// Points that fill the gaps in a set, ever more sparsely with the distance from it.
#pragma once

#include <cmath>
#include <mercer/core/gather.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/sparse/maximin.hpp>
#include <mercer/linalg/sparse/point_tree.hpp>
#include <vector>

namespace mercer::linalg {

namespace detail {

/// The centres of the cells that result from halving each cell along every axis on which it is about widest.
template <class Scalar>
Matrix<Scalar> halve_cells(Matrix<Scalar> centres, Vector<Scalar>& sides) {
  const Scalar widest = sides.maxCoeff();
  for (Index axis = 0; axis < sides.size(); ++axis) {
    if (sides(axis) < 0.7 * widest) continue;
    sides(axis) /= 2;
    Matrix<Scalar> halves(centres.rows(), 2 * centres.cols());
    for (Index j = 0; j < halves.cols(); ++j) {
      halves.col(j) = centres.col(j / 2);
      halves(axis, j) += (j % 2 == 0 ? -sides(axis) : sides(axis)) / 2;
    }
    centres = std::move(halves);
  }
  return centres;
}

}  // namespace detail

/// At most `most` centres of the cells of a quadtree on the box around the points. With r the distance to the
/// k-th nearest point, a centre lies in a gap if even the nearest is beyond r/2; there cells shrink to sides of r/2.
/// Points are columns, and must be distinct.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> scaffold(const Matrix<Scalar>& points, Index most) {
  const Vector<Scalar> extent = points.rowwise().maxCoeff() - points.rowwise().minCoeff();
  const Index axes = (extent.array() > 0).count();
  Matrix<Scalar> kept(points.rows(), 0);
  if (axes == 0 || axes > 3) return kept;  // in more dimensions nearly all of space is gap
  const Index k = Index{4} << axes;        // then under 2% of the space among random points counts as gap
  const PointTree<Scalar> tree(points, points.cols());
  Vector<Scalar> sides = extent;
  Matrix<Scalar> centres = points.rowwise().minCoeff() + extent / 2;
  constexpr int deepest = 40;
  for (int level = 0; centres.cols() > 0; ++level) {
    Eigen::VectorXd nearest(centres.cols());
    Eigen::VectorXd r(centres.cols());
    parallel_blocks(centres.cols(), 512, 1e4 * static_cast<double>(centres.cols()), [&](Index start, Index size) {
      std::vector<Neighbour> found;
      for (Index j = start; j < start + size; ++j) {
        tree.nearest(&centres(0, j), k, points.cols(), found);
        nearest(j) = std::sqrt(std::min_element(found.begin(), found.end())->first);
        r(j) = std::sqrt(found.back().first);
      }
    });
    const Index in_gaps = (nearest.array() > r.array() / 2).count();
    const bool last = level == deepest || kept.cols() + (in_gaps << axes) > most;
    Indices leaves;
    Indices divided;
    for (Index j = 0; j < centres.cols(); ++j) {
      if (!last && sides.maxCoeff() > (nearest(j) > r(j) / 3 ? r(j) / 2 : r(j))) {
        divided.push_back(j);
      } else if (nearest(j) > r(j) / 2 && kept.cols() + std::ssize(leaves) < most) {
        leaves.push_back(j);
      }
    }
    kept.conservativeResize(Eigen::NoChange, kept.cols() + std::ssize(leaves));
    kept.rightCols(std::ssize(leaves)) = gather_columns(centres, leaves);
    centres = detail::halve_cells(gather_columns(centres, divided), sides);
  }
  return kept;
}
MERCER_PRECOMPILE_DOUBLE(scaffold);

}  // namespace mercer::linalg
