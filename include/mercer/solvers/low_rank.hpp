// Inducing points as a model in weight space: chosen by pivoted Cholesky, or given.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/inducing_features.hpp>
#include <mercer/operators/duplicates.hpp>
#include <mercer/solvers/weight_space/posterior.hpp>
#include <utility>
#include <vector>

namespace mercer {

/// Points in any layout and either precision, for options that do not depend on the scalar.
struct Points : Eigen::MatrixXd {
  Points() = default;

  template <DenseExpression T>
  Points(const T& points) : Eigen::MatrixXd(points.matrix().template cast<double>()) {}
};

/// The features of up to `rank` of the rows' points, stopping early once no k − q exceeds `tolerance` of the largest k.
/// Of many rows only a seeded sample are candidates, one from each of equal runs.
template <class Scalar>
[[nodiscard]] InducingPointer<Scalar> choose_inducing_points(const KernelPointer<Scalar>& kernel,
                                                             const Rows<Scalar>& rows, Index rank, double tolerance,
                                                             const Settings& settings) {
  const Index n = rows.size();
  rank = std::min(rank, n);
  const double room = allowed_memory(settings.memory_limit) / 2 / matrix_bytes<Scalar>(rank, 1);
  const Index count = std::min({n, std::max<Index>(8 * rank, 8192), std::max(2 * rank, static_cast<Index>(room))});
  require_memory(settings.call, "the factor that picks the inducing points", matrix_bytes<Scalar>(count, rank),
                 settings.memory_limit, "Take a lower rank.");
  const Indices sample = Random(settings.seed).stratified(n, count);
  return inducing_features<Scalar>(kernel, rows.select(sample).points(),
                                   {.rank = rank, .tolerance = tolerance, .progress = settings.progress});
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

/// The data less the exact rows that repeat an earlier one. FITC's diagonal would take them for independent.
template <class Scalar>
[[nodiscard]] Observations<Scalar> without_repeats(const Problem<Scalar>& problem) {
  const Rows<Scalar> rows = problem.data.rows();
  const std::vector<Duplicate> repeats = find_duplicates(rows, problem.data.noise(problem.noise.value_or(0)));
  if (repeats.empty()) return problem.data;
  const Vector<Scalar> y = problem.data.values();
  const Vector<Scalar> unit = gram_diagonal(*problem.kernel, rows).cwiseSqrt();
  const double scale = (unit.array() > 0).select(y.array().abs() / unit.array(), 0).maxCoeff();
  require_consistent(problem.settings.call, repeats, y,
                     [&](Index row) { return exact_row_tolerance<Scalar> * scale * unit(row); });
  Indices kept = index_range(y.size());
  for (const Duplicate& repeat : repeats) kept[repeat.row] = -1;
  std::erase(kept, -1);
  return problem.data.select(kept);
}
MERCER_PRECOMPILE(without_repeats);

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
