// Interpolates noisy samples of Δf, or of f itself, for f = sin πx sin πy on [0,2]².
#pragma once

#include <cmath>
#include <cstdint>
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>
#include <numbers>

#include "support/simulation.hpp"

namespace mercer::examples::square {

using std::numbers::pi;

inline constexpr Index designs = 15;

[[nodiscard]] inline Eigen::VectorXd solution(const Eigen::MatrixXd& X) {
  return (pi * X.col(0).array()).sin() * (pi * X.col(1).array()).sin();
}

/// A fit, with its Laplacian, on the nodes.
struct Landscape {
  Eigen::VectorXd f;
  Eigen::VectorXd laplacian;
  double f_error = 0;  ///< The squared error over the squared norm.
  double laplacian_error = 0;
};

class Interpolation {
 public:
  /// The PDE has λ = μ⁻⁴ and regression μ⁻², so the data of both see μ⁻².
  explicit Interpolation(bool pde)
      : pde_(pde),
        op_(pde ? laplacian() : identity()),
        kernel_(DirichletBox({0, 0}, {2, 2}), [=](double mu) { return mu < edge ? std::pow(mu, pde ? -4 : -2) : 0; },
                {.modes = 100}),
        problem_{.eigenvalues = kernel_.eigenvalues(),
                 .symbol = kernel_.symbol(op_),
                 .target = kernel_.project([](const auto& x) { return std::sin(pi * x(0)) * std::sin(pi * x(1)); })} {}

  [[nodiscard]] static Eigen::MatrixXd points(Index n, Index design) { return 2 * random_uniform(n, 2, design); }

  /// 100 × 100 midpoints, which integrate the squared error exactly.
  [[nodiscard]] static Eigen::MatrixXd nodes() { return 2 * cell_centres(100, 2); }

  /// The medians over the designs, for noise of variance 1.
  [[nodiscard]] risk::ExactRisk exact(Index n) const {
    Eigen::VectorXd bias(designs);
    Eigen::VectorXd variance(designs);
    parallel_for(designs, infinite, [&](Index design) {
      const risk::ExactRisk one = risk::exact(problem_, kernel_.features(points(n, design)));
      bias(design) = one.bias;
      variance(design) = one.variance;
    });
    return {.bias = median(bias), .variance = median(variance)};
  }

  /// The median over the designs of the mean error of real fits.
  [[nodiscard]] double fitted(Index n, double noise_variance, Index draws, std::uint64_t seed) const {
    Eigen::VectorXd errors(designs);
    parallel_for(designs, infinite, [&](Index design) {
      errors(design) =
          simulation(n, design, noise_variance).mean_error(interpolator(), draws, designs * seed + design).value;
    });
    return median(errors);
  }

  /// One real fit to 500 samples with noise of variance 5.
  [[nodiscard]] Landscape landscape(Index design) const {
    const Simulation run = simulation(500, design, 5);
    const Model<double> model = interpolator().fit(observe(op_, run.X, run.noisy_data(design)));
    Landscape fit{.f = model.predict(run.nodes), .laplacian = model.predict(laplacian(), run.nodes)};
    fit.f_error = (fit.f - run.truth).squaredNorm() / run.truth.squaredNorm();
    fit.laplacian_error = (fit.laplacian / eigenvalue - run.truth).squaredNorm() / run.truth.squaredNorm();
    return fit;
  }

  /// Δf = eigenvalue · f.
  static constexpr double eigenvalue = -2 * pi * pi;

 private:
  static constexpr double edge = pi * pi / 4 * (1e4 + 0.5);  // wave numbers with u² + v² ≤ 10⁴

  /// A dense factor serves every draw of the noise.
  [[nodiscard]] MinNormInterpolator<SpectralKernel<double>> interpolator() const {
    return MinNormInterpolator(kernel_, {.solver = Solver::dense});
  }

  [[nodiscard]] Simulation simulation(Index n, Index design, double noise_variance) const {
    const Eigen::MatrixXd X = points(n, design);
    return {.observed = op_,
            .X = X,
            .data = (pde_ ? eigenvalue : 1) * solution(X),
            .noise_variance = noise_variance,
            .nodes = nodes(),
            .truth = solution(nodes())};
  }

  bool pde_;
  Operator op_;
  SpectralKernel<double> kernel_;
  risk::Problem<double> problem_;
};

}  // namespace mercer::examples::square
