// Vecchia's approximation to G + N, and its solution by conjugate gradients.
//
// Noise weakens the screening on which a sparse factor relies. So G comes from a factor of the noise-free field, and N
// is added exactly. A second factor, of the noisy observations alone, gives the likelihood. It is the preconditioner
// too, unless the noise swamps the neighbours: then a solve for the latent field is.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <mercer/core/gather.hpp>
#include <mercer/core/lazy.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/pcg.hpp>
#include <mercer/solvers/gram/system.hpp>
#include <mercer/solvers/vecchia/factor.hpp>
#include <mercer/solvers/vecchia/latent_solver.hpp>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace mercer {

/// Two factors with 12 bytes an entry, the latent one for up to twice as many variables, and some vectors.
[[nodiscard]] inline double vecchia_bytes(Index rows, Index neighbours) {
  return matrix_bytes<double>(rows, 5 * std::min(neighbours, rows) + 40);
}

/// All that does not depend on the observed values. Vectors over observations are in the order of `observed`; as in
/// linalg/sparse/conditionals.hpp, each is a row of its matrix.
template <class Scalar>
struct VecchiaSystem {
  KernelPointer<Scalar> kernel = {};
  TrendBasis trend = {};
  Settings settings = {};
  Index neighbours = 0;
  Metric metric = {};
  std::vector<Duplicate> duplicates = {};
  Eigen::VectorXd deviation = {};  ///< √(G_ii + N_ii), by row. Rows where it is 0 are not observed, nor are duplicates.

  Sequence<Scalar> observed = {};
  linalg::Conditionals observed_factor = {};
  Index unresolved = 0;  ///< How many observations the ones before them give to within rounding.

  Sequence<Scalar> latent = {};
  linalg::Conditionals latent_factor = {};
  Indices node_of = {};  ///< The latent variable that each observation sees.

  /// The trend in a basis that is orthonormal under (G + N)⁻¹: its terms are the rows of `trend_basis` · Hᵀ.
  Eigen::MatrixXd trend_basis = {};
  Eigen::MatrixXd trend_weights = {};  ///< (G + N)⁻¹ times each of those terms.
  Eigen::MatrixXd trend_field = {};    ///< The latent field of those weights.

  std::shared_ptr<Lazy<std::optional<LatentSolver>>> solver = std::make_shared<Lazy<std::optional<LatentSolver>>>();

  /// Of each observation.
  [[nodiscard]] Eigen::VectorXd noise() const { return gather_rows<double>(observed.noise, observed.order); }

  /// Built on first use. Unset if a row is exact or nearly so, if memory is short, or if it would be slow.
  [[nodiscard]] const std::optional<LatentSolver>& latent_solver() const {
    return solver->get([&]() -> std::optional<LatentSolver> {
      const Eigen::ArrayXd precision = noise().cwiseInverse();
      const double signal = (gather_rows<double>(deviation, observed.order).array().square() * precision).sum();
      const double bytes = vecchia_bytes(observed.size(), neighbours) + matrix_bytes<double>(latent.size(), neighbours);
      if (!(signal < 1e12) || bytes > allowed_memory(settings.memory_limit)) return std::nullopt;
      return LatentSolver::of(latent_factor, information(Eigen::MatrixXd::Ones(1, observed.size())).transpose(),
                              settings);
    });
  }

  /// The entries of a vector by row, or the rows of a matrix, in the order of the observations.
  [[nodiscard]] Eigen::MatrixXd in_order(const Eigen::MatrixXd& by_row) const {
    return gather_rows<double>(by_row, observed.order).transpose();
  }

  /// Subtracts weights on the observations from weights on the latent variables.
  void subtract_weights(const Eigen::MatrixXd& C, Eigen::MatrixXd& on_nodes) const {
    for (Index i = 0; i < C.cols(); ++i) on_nodes.col(node_of[i]) -= C.col(i);
  }

  /// The covariance of the latent variables with each combination of the observations.
  [[nodiscard]] Eigen::MatrixXd field(const Eigen::MatrixXd& C) const {
    Eigen::MatrixXd on_nodes = Eigen::MatrixXd::Zero(C.rows(), latent.size());
    subtract_weights(-C, on_nodes);
    return linalg::times_covariance(latent_factor, std::move(on_nodes));
  }

  [[nodiscard]] Eigen::MatrixXd at_observations(const Eigen::MatrixXd& U) const { return gather_columns(U, node_of); }

  /// Each row of Y over the noise, as weights on the latent variables.
  [[nodiscard]] Eigen::MatrixXd information(const Eigen::MatrixXd& Y) const {
    Eigen::MatrixXd on_nodes = Eigen::MatrixXd::Zero(Y.rows(), latent.size());
    subtract_weights(Y * (-noise().cwiseInverse()).asDiagonal(), on_nodes);
    return on_nodes;
  }

  /// True if the noise is most of what the neighbours leave of most rows. Then rows beyond them matter.
  [[nodiscard]] bool is_swamped() const {
    return 2 * (observed_factor.variances.array() < 1.5 * noise().array()).count() > observed.size();
  }
};

/// (G + N)⁻¹ times each row of B, to a relative residual of `tolerance` after scaling to a unit diagonal. If rounding
/// stops it short of that, it is no error to have reached `enough`.
template <class Scalar>
[[nodiscard]] linalg::PcgResult<double> solve_vecchia(const VecchiaSystem<Scalar>& system, const Eigen::MatrixXd& B,
                                                      double tolerance, const ProgressCallback& progress = {},
                                                      double enough = 0) {
  const Eigen::VectorXd deviation = system.in_order(system.deviation).transpose();
  const Eigen::VectorXd unit = deviation.cwiseInverse();
  const Eigen::VectorXd noise = system.noise().cwiseProduct(unit.cwiseAbs2());
  const auto multiply = [&](const Eigen::MatrixXd& V) -> Eigen::MatrixXd {
    const Eigen::MatrixXd U = system.at_observations(system.field(V.transpose() * unit.asDiagonal()));
    return unit.asDiagonal() * U.transpose() + noise.asDiagonal() * V;
  };
  const auto precondition = [&](const Eigen::MatrixXd& V) -> Eigen::MatrixXd {
    return deviation.asDiagonal() *
           linalg::times_precision<double>(system.observed_factor, V.transpose() * deviation.asDiagonal()).transpose();
  };
  // (G + N)⁻¹y = N⁻¹(y − x), for the posterior mean x. G amplifies the error of x, so that is found to rounding.
  Index inner_iterations = 0;
  const auto through_field = [&](const Eigen::MatrixXd& V) -> Eigen::MatrixXd {
    const Eigen::MatrixXd Y = V.transpose() * deviation.asDiagonal();
    const LatentSolver& solver = *system.latent_solver();
    linalg::PcgResult<double> inner = solver.attempt(solver.to_basis(system.information(Y)), 1e-14, progress);
    inner_iterations += inner.iterations;
    return unit.cwiseQuotient(noise).asDiagonal() *
           (Y - system.at_observations(solver.field(std::move(inner.X)))).transpose();
  };
  const Eigen::MatrixXd scaled = unit.asDiagonal() * B.transpose();
  const Index limit = system.settings.iteration_limit(2000);
  linalg::PcgResult<double> result;
  if (system.is_swamped() && system.latent_solver()) {
    result = linalg::pcg<double>({multiply, through_field}, scaled, {tolerance, std::min<Index>(limit, 4)});
    result.iterations = inner_iterations;
  }
  const auto is_done = [&] { return result.converged || (result.iterations > 0 && result.residual <= enough); };
  if (!is_done()) result = linalg::pcg<double>({multiply, precondition}, scaled, {tolerance, limit, progress});
  result.converged = is_done();
  result.require_converged(system.settings.call,
                           "Raise neighbours, max_iterations or tolerance. If the condition is poor, allow for more "
                           "noise, or use a rougher kernel or a shorter length scale.");
  result.X = Eigen::MatrixXd(result.X.transpose() * unit.asDiagonal());
  return result;
}
MERCER_PRECOMPILE(solve_vecchia);

namespace detail {

/// L⁻¹, for A Bᵀ = L Lᵀ. It makes the trend's terms, the rows of A, orthonormal.
template <class Scalar>
Matrix<Scalar> orthonormaliser(std::string_view call, const Matrix<Scalar>& A, const Matrix<Scalar>& B) {
  Matrix<Scalar> L = linalg::product<Scalar>(A, B.transpose());
  if (!linalg::factor_cholesky<Scalar>(L)) {
    throw NumericalError(call, ": the condition of the trend is too poor. Remove a term that the others nearly give.");
  }
  Matrix<Scalar> T = Matrix<Scalar>::Identity(L.rows(), L.rows());
  linalg::solve_columns<Scalar>(L, linalg::Triangle::lower, T);
  return T;
}

template <class Scalar>
Eigen::MatrixXd trend_rows(const VecchiaSystem<Scalar>& system) {
  return system.in_order(trend_matrix(system.trend, system.observed.rows).template cast<double>());
}

/// Orthonormal under the preconditioner first, so that the error of the iteration is not amplified.
template <class Scalar>
void solve_trend(VecchiaSystem<Scalar>& system, const ProgressCallback& progress) {
  const Eigen::MatrixXd H = trend_rows(system);
  const Eigen::MatrixXd white = linalg::whitened(system.observed_factor, H);
  const Eigen::MatrixXd first = orthonormaliser(system.settings.call, white, white);
  const Eigen::MatrixXd terms = linalg::product<double>(first, H);
  const Eigen::MatrixXd weights = solve_vecchia(system, terms, system.settings.tolerance, progress).X;
  const Eigen::MatrixXd second = orthonormaliser(system.settings.call, terms, weights);
  system.trend_basis = linalg::product<double>(second, first);
  system.trend_weights = linalg::product<double>(second, weights);
  system.trend_field = system.field(system.trend_weights);
}

}  // namespace detail

/// Throws unless Vecchia's factors can take the kernel and the rows, and fit in memory.
template <class Scalar>
void check_vecchia(const Problem<Scalar>& problem, Index neighbours) {
  const Settings& settings = problem.settings;
  if (problem.kernel->tail_degree() >= 0) {
    throw InvalidInput(settings.call, ": ", problem.kernel->describe(), " is not a covariance, so it has no ",
                       "conditional distributions. Use Matern with a long length scale, which is much the same.");
  }
  const Index n = problem.data.size();
  if (n > std::numeric_limits<linalg::Position>::max() / 4) {
    throw ResourceError(settings.call, ": ", n, " rows are too large a number. Use a SpectralKernel, or Vfe.");
  }
  constexpr Index most_neighbours = 2000;
  if (std::min(neighbours, n - 1) > most_neighbours) {
    throw ResourceError(settings.call, ": neighbours is ", neighbours,
                        ", which is too large: each row costs its cube, ", "and the limit is ", most_neighbours,
                        ". Take 30 to 100, or use GaussianProcess.");
  }
  require_trend_memory(problem);
  require_memory(settings.call, "the sparse factor", vecchia_bytes(n, neighbours), settings.memory_limit,
                 "Use fewer neighbours.");
}

/// The system for data that borrow nothing.
template <class Scalar>
[[nodiscard]] std::shared_ptr<const VecchiaSystem<Scalar>> vecchia_system(const Problem<Scalar>& problem,
                                                                          Index neighbours) {
  const KernelNode<Scalar>& kernel = *problem.kernel;
  const ProgressCallback& progress = problem.settings.progress;
  const auto exact = gram_system<Scalar>({problem.kernel, problem.data, {}, {}, problem.settings}, *problem.noise);
  if (exact->active.empty()) {
    throw InvalidInput(problem.settings.call, ": every function of this kernel is 0 in every row. Move the points.");
  }
  auto result = std::make_shared<VecchiaSystem<Scalar>>();
  VecchiaSystem<Scalar>& system = *result;
  system = {problem.kernel,
            problem.trend,
            problem.settings.kept(),
            neighbours,
            metric_of(kernel, exact->rows),
            exact->duplicates,
            exact->deviation.template cast<double>()};

  report_progress(progress, "factoring", 0);
  const Places<Scalar> places = ordered_places(kernel, system.metric, exact->rows);
  system.observed = observed_sequence(places, exact->rows, exact->active);
  system.observed.noise = exact->noise.template cast<double>();
  Eigen::VectorXi unresolved;
  system.observed_factor = vecchia_factor(kernel, system.observed, neighbours, &unresolved);
  system.unresolved = unresolved.sum();
  report_progress(progress, "factoring", 0.4);
  system.latent = latent_sequence(places, system.observed, system.node_of);
  system.latent_factor = vecchia_factor(kernel, system.latent, neighbours);
  if (system.trend.size() > 0) detail::solve_trend(system, progress);
  return result;
}
MERCER_PRECOMPILE(vecchia_system);

}  // namespace mercer
