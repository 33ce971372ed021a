// Inducing points as a model in weight space: chosen by pivoted Cholesky, or given.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/inducing_features.hpp>
#include <mercer/solvers/weight_space/posterior.hpp>
#include <utility>

namespace mercer {

/// Points in any layout and either precision, for options that do not depend on the scalar.
struct Points : Eigen::MatrixXd {
  Points() = default;

  template <DenseExpression T>
  Points(const T& points) : Eigen::MatrixXd(points.matrix().template cast<double>()) {}
};

/// How many of n rows to choose `rank` inducing points among. Throws if their factor does not fit in memory.
template <class Scalar>
[[nodiscard]] Index candidate_count(Index n, Index rank, const Settings& settings) {
  rank = std::min(rank, n);
  const double room = allowed_memory(settings.memory_limit) / 2 / matrix_bytes<Scalar>(rank, 1);
  const Index count = std::min({n, std::max<Index>(8 * rank, 8192), std::max(2 * rank, static_cast<Index>(room))});
  require_memory(settings.call, "the factor that picks the inducing points", matrix_bytes<Scalar>(count, rank),
                 settings.memory_limit, "Take a lower rank.");
  return count;
}

/// The features of up to `rank` of the rows' points, stopping early once no k − q exceeds `tolerance` of the largest k.
/// Of many rows only a seeded sample are candidates, one from each of equal runs.
template <class Scalar>
[[nodiscard]] InducingPointer<Scalar> choose_inducing_points(const KernelPointer<Scalar>& kernel,
                                                             const Rows<Scalar>& rows, Index rank, double tolerance,
                                                             const Settings& settings) {
  const Indices sample =
      Random(settings.seed).stratified(rows.size(), candidate_count<Scalar>(rows.size(), rank, settings));
  return inducing_features<Scalar>(
      kernel, rows.select(sample).points(),
      {.rank = std::min(rank, rows.size()), .tolerance = tolerance, .progress = settings.progress});
}
MERCER_PRECOMPILE(choose_inducing_points);

/// The features of a user's inducing points, less any that depend on the others.
template <class Scalar>
[[nodiscard]] InducingPointer<Scalar> given_inducing_points(const KernelPointer<Scalar>& kernel,
                                                            const Eigen::MatrixXd& points, const Settings& settings) {
  const Matrix<Scalar> U = points.cast<Scalar>();
  kernel->check(settings.call, place(settings.call, "inducing_points", identity(), SharedMatrix<Scalar>::of(U)), 0);
  require_memory(settings.call, "the factor of the inducing points", 2 * matrix_bytes<double>(U.rows(), U.rows()),
                 settings.memory_limit, "Take fewer.");
  return inducing_features<Scalar>(kernel, U);
}
MERCER_PRECOMPILE(given_inducing_points);

inline void require_inducing_dimension(std::string_view call, Index inducing, Index data) {
  if (inducing == data) return;
  throw InvalidInput(call, ": inducing_points has dimension ", inducing, ", but the data have dimension ", data,
                     ". Give a row for each point.");
}

/// The model whose features are those of the inducing points. The option `tolerance` has chosen them, and plays no part
/// in the solve.
template <class Scalar>
[[nodiscard]] weight_space::FeatureModel<Scalar> low_rank_model(InducingPointer<Scalar> inducing,
                                                                weight_space::Remainder remainder, TrendBasis trend,
                                                                Settings settings) {
  if (inducing->kernel().tail_degree() >= 0) {
    throw InvalidInput(settings.call, ": ", inducing->kernel().describe(), " is only conditionally positive definite, ",
                       "so it has no inducing points. Use Matern, or an exact estimator.");
  }
  if (inducing->size() == 0) {
    throw InvalidInput(settings.call, ": the kernel has no variance at any inducing point. Give others.");
  }
  settings.tolerance = default_tolerance<Scalar>;
  return {inducing, std::move(trend), std::move(settings), Solver::low_rank, inducing, remainder};
}

}  // namespace mercer
