// The spectrum of any kernel over unlabelled points.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/progress.hpp>
#include <mercer/spectral/empirical_eigenpairs.hpp>
#include <mercer/spectral/spectral_kernel.hpp>
#include <utility>

namespace mercer {

struct EmpiricalOptions {
  Index rank = 256;  ///< The most eigenfunctions to keep. Those whose eigenvalue is rounding are dropped.
  /// The most points to build them from. 0 takes as many as accuracy needs; a number accepts their approximation.
  Index landmarks = 0;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};
};

namespace detail {

template <class Scalar>
[[nodiscard]] EmpiricalState<Scalar> learn_spectrum(const KernelPointer<Scalar>& kernel, const SharedMatrix<Scalar>& X,
                                                    const EmpiricalOptions& options) {
  constexpr std::string_view call = EmpiricalEigenpairs<Scalar>::call;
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
  const Index n = X.rows();
  const Index rank = std::min(options.rank, n);
  EmpiricalEigenpairs<Scalar> pairs(kernel, points, rank, options.seed, options.progress);
  if (options.landmarks > 0) return pairs.from_landmarks(std::min(options.landmarks, n)).state;

  // What the landmarks miss is added to each eigenvalue, so the error that remains is about its square.
  constexpr double most_missed = 0.125;
  constexpr Index most_points = 200'000;  // a product with more takes many minutes
  const Index first = std::max<Index>(4 * rank, 1024);
  for (Index most = first;; most *= 2) {
    auto [state, missed] = pairs.from_landmarks(std::min(most, n));
    if (missed <= most_missed) return std::move(state);
    // Twice the landmarks cost about 16 most² operations a point, and all the points some ten products.
    if (most < 4 * first && 16 * most * most < 20 * n * linalg::subspace_width(rank)) continue;
    if (n > most_points) {
      throw ResourceError(call, ": the problem is too large: ", most,
                          " landmarks do not resolve the last eigenvalues, and at most ", most_points,
                          " points can all be used. Lower rank, take fewer points, or ",
                          "set landmarks for an approximation.");
    }
    if (auto exact = pairs.from_all_points()) return *std::move(exact);
  }
}
MERCER_PRECOMPILE(learn_spectrum);

}  // namespace detail

/// The kernel Σ λ_i ψ_i(x) ψ_i(x') of the leading eigenpairs of kernel(X, X) / N, with the ψ_i orthonormal over the N
/// rows of X and defined everywhere. Costs O(N landmarks²), or O(N² rank) if the spectrum is too flat for landmarks.
template <class Scalar, DenseExpression Points>
[[nodiscard]] SpectralKernel<Scalar> empirical_spectrum(const AnyKernel<Scalar>& kernel, const Points& X,
                                                        const EmpiricalOptions& options = {}) {
  EmpiricalState<Scalar> state = detail::learn_spectrum<Scalar>(kernel.pointer(), SharedMatrix<Scalar>::of(X), options);
  const SobolevDecay decay{.order = 1, .variance = state.eigenvalues(0)};
  return {empirical_basis<Scalar>(std::move(state)), decay};
}

}  // namespace mercer
