// Draws of the part of a function that inducing points miss.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/inducing_features.hpp>
#include <mercer/kernels/symmetric_product.hpp>
#include <mercer/linalg/draw_implicit.hpp>
#include <utility>

namespace mercer {

/// Draws with the covariance K − Q. Where that is too large to store, it is met to a thousandth of its mean diagonal.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> draw_remainder(const InducingFeatures<Scalar>& features, const Functionals<Scalar>& rows,
                                            Index count, std::uint64_t seed) {
  const Index n = rows.size();
  require_memory("sample", "the matrix of features", matrix_bytes<double>(n, 2 * features.size()), 0,
                 "Ask for fewer points.");
  const KernelNode<Scalar>& kernel = features.kernel();
  Eigen::MatrixXd Psi(n, features.size());
  features.fill(rows, Psi);
  const Eigen::VectorXd left = features.remainder(rows, Psi);
  if (left.maxCoeff() == 0) return Matrix<Scalar>::Zero(n, count);
  const double rounding = 100 * machine_epsilon<Scalar> * paired_gram(kernel, rows, rows).maxCoeff();
  const linalg::ImplicitCovariance<double> remainder{
      .diagonal = left,
      .columns =
          [&](std::span<const Index> chosen, MatrixRef<double> out) {
            fill_gram_in_double<Scalar>(kernel, rows, rows.select(chosen), out);
            linalg::add_product<double>(out, -1, Psi, gather_rows<double>(Psi, chosen).transpose());
            for (Index k = 0; k < out.cols(); ++k) out(chosen[k], k) = left(chosen[k]);
          },
      .multiply =
          [&](const Eigen::MatrixXd& V) {
            Eigen::MatrixXd result =
                symmetric_gram_product<Scalar>(kernel, rows, V.cast<Scalar>()).template cast<double>();
            linalg::add_product<double>(result, -1, Psi, linalg::product<double>(Psi.transpose(), V));
            return result;
          },
      .entry_work = kernel.entry_work(rows.dimension()),
      .error = std::max(1e-3 * left.mean(), rounding * std::max(100.0, std::sqrt(n))),
      .memory = machine_memory()};
  if (n <= linalg::most_stored_draws && 3 * matrix_bytes<double>(n, n) <= remainder.memory) {
    return linalg::draw_normal(remainder.stored(), count, seed, rounding).template cast<Scalar>();
  }
  linalg::require_affordable_draws<double>(n, count);
  Random random(seed);
  return linalg::draw_implicit(remainder, count, random).template cast<Scalar>();
}
MERCER_PRECOMPILE(draw_remainder);

}  // namespace mercer
