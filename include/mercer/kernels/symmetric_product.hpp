// The product with a Gram matrix that is never stored, computing each pair of rows once.
#pragma once

#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/linalg/products.hpp>
#include <vector>

namespace mercer {

/// G C, where G is the Gram matrix of `rows`.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> symmetric_gram_product(const KernelNode<Scalar>& kernel, const Rows<Scalar>& rows,
                                                    const ConstMatrixRef<Scalar>& C) {
  const Index n = rows.size();
  // Tiles on the diagonal are computed whole, so a small matrix takes small ones.
  const Index side = n < 4 * tile_size ? tile_size / 4 : tile_size;
  if (n <= side || kernel.features(rows.dimension())) return gram_product<Scalar>(kernel, rows, rows, C);
  const Index blocks = block_count(n, side);
  std::vector<Eigen::MatrixXd> sums(thread_count(gram_work(kernel, rows, rows) / 2));
  const Index parts = std::ssize(sums);
  parallel_for(parts, infinite, [&](Index part) {
    Eigen::MatrixXd& sum = sums[part] = Eigen::MatrixXd::Zero(n, C.cols());
    Matrix<Scalar> storage(side, side);
    const auto add = [&](linalg::Factor<Scalar> G, Index to, Index from) {
      sum.middleRows(to, G.rows()) += linalg::product<Scalar>(G, C.middleRows(from, G.cols())).template cast<double>();
    };
    // Tiles are dealt out in turn, so that the order of each sum is fixed.
    for (Index j = 0, turn = 0; j < blocks; ++j) {
      const Rows<Scalar> right = rows.segment(j * side, side);
      for (Index i = j; i < blocks; ++i) {
        if (turn++ % parts != part) continue;
        const Rows<Scalar> left = rows.segment(i * side, side);
        auto tile = storage.topLeftCorner(left.size(), right.size());
        fill_gram(kernel, left, right, tile);
        add(tile, i * side, j * side);
        if (i != j) add(tile.transpose(), j * side, i * side);
      }
    }
  });
  for (Index part = 1; part < parts; ++part) sums[0] += sums[part];
  return sums[0].template cast<Scalar>();
}
MERCER_PRECOMPILE(symmetric_gram_product);

}  // namespace mercer
