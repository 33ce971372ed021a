// The posterior of Vecchia's latent field when every row has noise, by conjugate gradients in a posterior basis. It
// takes a few iterations, however many rows bear on each point.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/random.hpp>
#include <mercer/linalg/pcg.hpp>
#include <mercer/linalg/sparse/posterior_basis.hpp>
#include <mercer/solvers/problem.hpp>
#include <optional>
#include <utility>

namespace mercer {

/// In the terms of linalg/sparse/posterior_basis.hpp. It borrows the prior and the settings.
class LatentSolver {
 public:
  /// Unset if the basis breaks down or does not suit the posterior, as for derivatives or a very smooth kernel.
  [[nodiscard]] static std::optional<LatentSolver> of(const linalg::Conditionals& prior,
                                                      const Eigen::VectorXd& precision, const Settings& settings) {
    for (const double damping : {1.0, 0.98}) {
      std::optional<linalg::PosteriorBasis> basis = linalg::posterior_basis<double>(prior, precision, damping);
      if (!basis) continue;
      LatentSolver solver(prior, *std::move(basis), settings);
      if (solver.iterate(random_signs(prior.size(), 1, 0), {solver.rough_tolerance(), 20}).converged) return solver;
    }
    return std::nullopt;
  }

  [[nodiscard]] const linalg::Conditionals& prior() const { return *prior_; }
  [[nodiscard]] const linalg::PosteriorBasis& basis() const { return basis_; }
  [[nodiscard]] const Settings& settings() const { return *settings_; }

  /// Sᵀ times each row, as a column.
  [[nodiscard]] Eigen::MatrixXd to_basis(Eigen::MatrixXd on_nodes) const {
    return linalg::basis_weights<double>(*prior_, basis_, std::move(on_nodes));
  }

  /// S times each column, as a row.
  [[nodiscard]] Eigen::MatrixXd field(Eigen::MatrixXd V) const {
    return linalg::basis_field<double>(*prior_, basis_, std::move(V));
  }

  /// M⁻¹V, as nearly as the iteration gets.
  [[nodiscard]] linalg::PcgResult<double> attempt(const Eigen::MatrixXd& V, double tolerance,
                                                  const ProgressCallback& progress = {}) const {
    return iterate(V, {tolerance, settings_->iteration_limit(2000), progress});
  }

  /// M⁻¹V, or an error.
  [[nodiscard]] Eigen::MatrixXd solve(const Eigen::MatrixXd& V, double tolerance) const {
    linalg::PcgResult<double> result = attempt(V, tolerance);
    result.require_converged(settings_->call, "Raise max_iterations or tolerance.");
    return std::move(result.X);
  }

  /// The relative residual at which a solve for white noise is within `rough_error` deviations in every direction.
  [[nodiscard]] double rough_tolerance() const { return rough_error / std::sqrt(prior_->size()); }

  /// The posterior mean for each row of data over their noise, as closely as a draw needs it.
  [[nodiscard]] Eigen::MatrixXd rough_mean(Eigen::MatrixXd information) const {
    const Eigen::MatrixXd V = to_basis(std::move(information));
    return field(solve(V, rough_error / std::max(V.colwise().norm().maxCoeff(), 1.0)));
  }

 private:
  /// In all directions together, so that the error in any one is far less.
  static constexpr double rough_error = 0.1;

  LatentSolver(const linalg::Conditionals& prior, linalg::PosteriorBasis basis, const Settings& settings)
      : prior_(&prior), basis_(std::move(basis)), settings_(&settings) {}

  [[nodiscard]] linalg::PcgResult<double> iterate(const Eigen::MatrixXd& V, const linalg::PcgOptions& options) const {
    Eigen::MatrixXd work;
    const auto multiply = [&](const Eigen::MatrixXd& P) {
      return linalg::times_basis_precision<double>(*prior_, basis_, P, work);
    };
    return linalg::pcg<double>({multiply}, V, options);
  }

  const linalg::Conditionals* prior_;
  linalg::PosteriorBasis basis_;
  const Settings* settings_;
};

}  // namespace mercer
