// The spectrum of any kernel over unlabelled points, from a low-rank factor of their Gram matrix.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/leading_eigen.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/linalg/triangular.hpp>
#include <mercer/spectral/empirical_basis.hpp>
#include <mercer/spectral/spectral_kernel.hpp>
#include <utility>

namespace mercer {

struct EmpiricalOptions {
  Index rank = 256;  ///< The most eigenfunctions to keep. Those whose eigenvalue is rounding are dropped.
  /// The most points to build them from; 0 for 4 · rank, and at least 1024. With all the points the result is exact.
  Index landmarks = 0;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

namespace detail {

/// Landmarks U and the Cholesky factor of their Gram matrix, by random pivoting among a sample of the points.
template <class Scalar>
[[nodiscard]] std::pair<Functionals<Scalar>, Eigen::MatrixXd> choose_landmarks(const KernelNode<Scalar>& kernel,
                                                                               const Functionals<Scalar>& points,
                                                                               Index most,
                                                                               const EmpiricalOptions& options) {
  const Index count = std::min(points.size(), 8 * most);
  require_memory("empirical_spectrum", "the factor", matrix_bytes<double>(count + 4 * most, most), 0,
                 "Lower rank or landmarks.");
  const Functionals<Scalar> sample = points.select(Random(options.seed).subset(points.size(), count));
  const auto factor = linalg::pivoted_cholesky<Scalar>(
      paired_gram(kernel, sample, sample),
      [&](std::span<const Index> chosen, MatrixRef<Scalar> out) {
        fill_gram<Scalar>(kernel, sample, sample.select(chosen), out);
      },
      {most, 16 * machine_epsilon<Scalar>, linalg::Pivoting::random, options.seed, options.progress});
  if (factor.rank() == 0)
    throw InvalidInput("empirical_spectrum: the kernel is 0 at the points. Give points where it is not.");
  return {sample.select(factor.pivots), factor.triangle().template cast<double>()};
}

/// F = K_XU L⁻ᵀ.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd whitened_features(const KernelNode<Scalar>& kernel, const Functionals<Scalar>& points,
                                                const Functionals<Scalar>& landmarks, const Eigen::MatrixXd& L) {
  Eigen::MatrixXd F = gram_matrix<Scalar>(kernel, points, landmarks).template cast<double>();
  linalg::solve_rows<double>(L, linalg::Triangle::transposed, F);
  return F;
}

/// FᵀF / N, streamed. F Fᵀ / N has the same eigenvalues, and stands for the Gram matrix over N.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd whitened_moments(const KernelNode<Scalar>& kernel, const Functionals<Scalar>& points,
                                               const Functionals<Scalar>& landmarks, const Eigen::MatrixXd& L,
                                               const ProgressCallback& progress) {
  constexpr Index block = 2048;
  const auto total = static_cast<double>(points.size());
  Eigen::MatrixXd moments = Eigen::MatrixXd::Zero(L.rows(), L.rows());
  for (Index start = 0; start < points.size(); start += block) {
    report_progress(progress, "summing", static_cast<double>(start) / total);
    const Functionals<Scalar> rows = points.segment(start, std::min(block, points.size() - start));
    const Eigen::MatrixXd F = whitened_features(kernel, rows, landmarks, L);
    linalg::add_lower_product<double>(moments, 1 / total, F.transpose(), F);
  }
  linalg::mirror_lower<double>(moments);
  return moments;
}

/// For each ψ, a column of `coefficients` on the features F, the share ψᵀ(K − F Fᵀ) ψ / N² of its Rayleigh quotient
/// that the landmarks miss. Of many points it takes a sample.
template <class Scalar>
[[nodiscard]] Eigen::VectorXd missed_eigenvalues(const KernelNode<Scalar>& kernel, const Functionals<Scalar>& points,
                                                 const Functionals<Scalar>& landmarks, const Eigen::MatrixXd& L,
                                                 const Eigen::MatrixXd& coefficients, std::uint64_t seed) {
  const Functionals<Scalar> sample = points.select(
      Random(seed, 1).subset(points.size(), std::min(points.size(), std::max<Index>(8 * L.rows(), 2048))));
  const Eigen::MatrixXd F = whitened_features(kernel, sample, landmarks, L);
  const Eigen::MatrixXd Psi = linalg::product<double>(F, coefficients);
  const Eigen::MatrixXd K_Psi =
      gram_product<Scalar>(kernel, sample, sample, Matrix<Scalar>(Psi.cast<Scalar>())).template cast<double>();
  const Eigen::ArrayXd all =
      Psi.cwiseProduct(K_Psi).colwise().sum() - linalg::product<double>(F.transpose(), Psi).colwise().squaredNorm();
  const Eigen::VectorXd left = paired_gram(kernel, sample, sample).template cast<double>() - F.rowwise().squaredNorm();
  const Eigen::ArrayXd diagonal = Psi.cwiseAbs2().transpose().lazyProduct(left);
  const auto total = static_cast<double>(points.size());
  const auto count = static_cast<double>(sample.size());
  return ((diagonal + (all - diagonal) * (total - 1) / (count - 1)) / (count * total)).max(0);
}

template <class Scalar>
[[nodiscard]] EmpiricalState<Scalar> learn_spectrum(const KernelPointer<Scalar>& kernel, const SharedMatrix<Scalar>& X,
                                                    const EmpiricalOptions& options) {
  constexpr std::string_view call = "empirical_spectrum";
  require_at_least(call, "rank", options.rank, 1);
  if (options.landmarks != 0) require_at_least(call, "landmarks", options.landmarks, options.rank);
  if (X.rows() == 0) throw InvalidInput(call, ": X is empty. Give a row for each point.");
  if (kernel->tail_degree() >= 0) {
    throw InvalidInput(call, ": ", kernel->describe(),
                       " is only conditionally positive definite, so it has no spectrum. ",
                       "Use a kernel such as Matern.");
  }
  const Functionals<Scalar> points = place(call, "X", identity(), X);
  kernel->check(call, points, 0);
  const Index wanted = std::min(options.rank, X.rows());
  const Index most = std::min(options.landmarks > 0 ? options.landmarks : std::max<Index>(4 * wanted, 1024), X.rows());
  const auto [landmarks, L] = choose_landmarks(*kernel, points, most, options);
  const Eigen::MatrixXd moments = whitened_moments(*kernel, points, landmarks, L, options.progress);
  const auto pairs = linalg::leading_eigen<double>(moments, wanted, options.progress);

  // Sums are in double, so in float it is the rounding of the entries that sets the floor.
  const double floor = std::max(static_cast<double>(X.rows()) * machine_epsilon<double>, 4 * machine_epsilon<Scalar>);
  const Index rank = std::min(wanted, (pairs.values.array() > floor * pairs.values.maxCoeff()).count());
  EmpiricalState<Scalar> state{kernel, X.view(), landmarks.points(), pairs.vectors.rightCols(rank).rowwise().reverse(),
                               pairs.values.tail(rank).reverse()};
  for (Index i = 0; i < rank; ++i) {
    Index largest = 0;  // fixes the sign
    state.coefficients.col(i).cwiseAbs().maxCoeff(&largest);
    state.coefficients.col(i) /= std::copysign(std::sqrt(state.eigenvalues(i)), state.coefficients(largest, i));
  }
  // No eigenvalue is too low by more than the trace that the landmarks miss.
  const double missed = paired_gram(*kernel, points, points).template cast<double>().mean() - moments.trace();
  if (L.rows() == most && most < X.rows() && missed > 0.01 * state.eigenvalues(rank - 1)) {
    state.eigenvalues += missed_eigenvalues(*kernel, points, landmarks, L, state.coefficients, options.seed);
    Indices order = index_range(rank);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index i, Index j) { return state.eigenvalues(i) > state.eigenvalues(j); });
    state.eigenvalues = gather_rows<double>(state.eigenvalues, order);
    state.coefficients = Eigen::MatrixXd(state.coefficients(Eigen::indexing::all, order));
  }
  linalg::solve_columns<double>(L, linalg::Triangle::transposed, state.coefficients);
  return state;
}
MERCER_PRECOMPILE(learn_spectrum);

}  // namespace detail

/// The kernel Σ λ_i ψ_i(x) ψ_i(x') of the leading eigenpairs of kernel(X, X) / N, with the ψ_i orthonormal over the N
/// rows of X and defined everywhere. Costs O(N landmarks²).
template <class Scalar, DenseExpression Points>
[[nodiscard]] SpectralKernel<Scalar> empirical_spectrum(const AnyKernel<Scalar>& kernel, const Points& X,
                                                        const EmpiricalOptions& options = {}) {
  EmpiricalState<Scalar> state = detail::learn_spectrum<Scalar>(kernel.pointer(), SharedMatrix<Scalar>::of(X), options);
  const SobolevDecay decay{.order = 1, .variance = state.eigenvalues(0)};
  return {empirical_basis<Scalar>(std::move(state)), decay};
}

}  // namespace mercer
