// Gram matrices and their products, assembled from a kernel's tiles on all threads.
#pragma once

#include <algorithm>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <mercer/kernels/kernel_node.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/operators/rows.hpp>
#include <string_view>

namespace mercer {

/// The side of a tile: large enough to hide the cost of planning its derivatives, small enough for the cache.
inline constexpr Index tile_size = 256;

/// About how many operations the Gram matrix of a and b costs.
template <class Scalar>
[[nodiscard]] double gram_work(const KernelNode<Scalar>& kernel, const Rows<Scalar>& a, const Rows<Scalar>& b) {
  return kernel.entry_work(a.dimension()) * static_cast<double>(a.size()) * static_cast<double>(b.size());
}

/// Throws InvalidInput unless the kernel can take every block.
template <class Scalar>
void check_rows(std::string_view call, const KernelNode<Scalar>& kernel, const Rows<Scalar>& rows) {
  for (const auto& [start, block] : rows) kernel.check(call, block, start);
}

/// Writes out(i, j) = a_i b_j k.
template <class Scalar>
void fill_gram(const KernelNode<Scalar>& kernel, const Rows<Scalar>& a, const Rows<Scalar>& b, MatrixRef<Scalar> out) {
  const auto fill = [&](const Rows<Scalar>& rows, const Rows<Scalar>& columns, MatrixRef<Scalar> part) {
    for (const auto& [j, right] : columns) {
      for (const auto& [i, left] : rows) kernel.tile(left, right, part.block(i, j, left.size(), right.size()));
    }
  };
  const Index down = block_count(a.size(), tile_size);
  const Index tiles = down * block_count(b.size(), tile_size);
  if (tiles == 1) return fill(a, b, out);
  parallel_for(tiles, gram_work(kernel, a, b), [&](Index tile) {
    const Index i = tile % down * tile_size;
    const Index j = tile / down * tile_size;
    const Rows<Scalar> rows = a.segment(i, tile_size);
    const Rows<Scalar> columns = b.segment(j, tile_size);
    fill(rows, columns, out.block(i, j, rows.size(), columns.size()));
  });
}
MERCER_PRECOMPILE(fill_gram);

template <class Scalar>
[[nodiscard]] Matrix<Scalar> gram_matrix(const KernelNode<Scalar>& kernel, const Rows<Scalar>& a,
                                         const Rows<Scalar>& b) {
  Matrix<Scalar> G(a.size(), b.size());
  fill_gram(kernel, a, b, G);
  return G;
}

/// fill_gram, for the solvers that work in double whatever the kernel's scalar.
template <class Scalar>
void fill_gram_in_double(const KernelNode<Scalar>& kernel, const Rows<Scalar>& a, const Rows<Scalar>& b,
                         MatrixRef<double> out) {
  if constexpr (std::is_same_v<Scalar, double>) {
    fill_gram(kernel, a, b, out);
  } else {
    out = gram_matrix(kernel, a, b).template cast<double>();
  }
}

/// The entries a_i b_i k, for functionals of equal size.
template <class Scalar>
[[nodiscard]] Vector<Scalar> paired_gram(const KernelNode<Scalar>& kernel, const Functionals<Scalar>& a,
                                         const Functionals<Scalar>& b) {
  Vector<Scalar> entries(a.size());
  const double work = kernel.entry_work(a.dimension()) * static_cast<double>(a.size());
  parallel_blocks(a.size(), 16 * tile_size, work, [&](Index start, Index size) {
    kernel.paired(a.segment(start, size), b.segment(start, size), entries.segment(start, size));
  });
  return entries;
}
MERCER_PRECOMPILE(paired_gram);

template <class Scalar>
[[nodiscard]] Vector<Scalar> gram_diagonal(const KernelNode<Scalar>& kernel, const Rows<Scalar>& rows) {
  Vector<Scalar> diagonal(rows.size());
  for (const auto& [start, block] : rows) diagonal.segment(start, block.size()) = paired_gram(kernel, block, block);
  return diagonal;
}

/// G C for the Gram matrix G of a and b, which is never stored.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> gram_product(const KernelNode<Scalar>& kernel, const Rows<Scalar>& a,
                                          const Rows<Scalar>& b, const ConstMatrixRef<Scalar>& C) {
  Matrix<Scalar> result(a.size(), C.cols());
  const double work = gram_work(kernel, a, b) + linalg::product_work(a.size(), b.size(), C.cols());
  parallel_blocks(a.size(), tile_size, work, [&](Index start, Index size) {
    const Rows<Scalar> rows = a.segment(start, size);
    // A tile vectorises down its columns, so a few rows are computed as their transpose.
    const bool transposed = size < 32 && size < b.size();
    const Index width = std::min(b.size(), transposed ? 16 * tile_size : tile_size);
    Matrix<Scalar> tile(transposed ? width : size, transposed ? size : width);
    Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(size, C.cols());
    for (Index j = 0; j < b.size(); j += width) {
      const Rows<Scalar> columns = b.segment(j, width);
      auto used = transposed ? tile.block(0, 0, columns.size(), size) : tile.block(0, 0, size, columns.size());
      fill_gram(kernel, transposed ? columns : rows, transposed ? rows : columns, used);
      const linalg::Factor<Scalar> G = transposed ? linalg::Factor<Scalar>(used).transpose() : used;
      sum += linalg::product<Scalar>(G, C.middleRows(j, columns.size())).template cast<double>();
    }
    result.middleRows(start, size) = sum.template cast<Scalar>();
  });
  return result;
}
MERCER_PRECOMPILE(gram_product);

/// The same for one row and one column of weights. It allocates nothing, for loops that ask for one point at a time.
template <class Scalar>
[[nodiscard]] Scalar gram_dot(const KernelNode<Scalar>& kernel, const Functionals<Scalar>& row, const Rows<Scalar>& b,
                              const Vector<Scalar>& c) {
  constexpr Index height = 4 * tile_size;
  Eigen::Matrix<Scalar, height, 1> storage;
  double sum = 0;
  for (const auto& [start, block] : b) {
    for (Index first = 0; first < block.size(); first += height) {
      auto entries = storage.head(std::min(height, block.size() - first));
      block.size() <= height ? kernel.tile(block, row, entries)
                             : kernel.tile(block.segment(first, entries.size()), row, entries);
      sum += entries.dot(c.segment(start + first, entries.size()));
    }
  }
  return static_cast<Scalar>(sum);
}

}  // namespace mercer
