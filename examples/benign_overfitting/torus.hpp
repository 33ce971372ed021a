// The Schrödinger equation −Δf + f = y on the unit torus, beside a regression whose data see the same spectrum.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <mercer/mercer.hpp>
#include <mercer/risk.hpp>
#include <numbers>
#include <string_view>

#include "support/simulation.hpp"

namespace mercer::examples::torus {

/// A way to choose points and a spectrum s_i ~ i^−a, at four sizes.
struct Study {
  std::string_view name;
  Index dimension;
  bool jittered;
  double a;
  std::array<Index, 4> sizes;
  Index designs;
  Index modes_per_point = 0;  ///< In one dimension. In two, the frequencies go up to 3√n.
  bool cosh_gram = false;     ///< The Gram matrix has all the modes, in closed form.
};

inline constexpr std::array<Study, 6> studies{{
    {"1-D jittered, a = 2", 1, true, 2, {32, 64, 128, 256}, 5, 16},
    {"1-D jittered, a = 4", 1, true, 4, {32, 64, 128, 256}, 5, 16},
    {"2-D jittered, a = 2", 2, true, 2, {36, 64, 144, 256}, 7},
    {"1-D random, a = 2", 1, false, 2, {32, 64, 128, 256}, 15, 32, true},
    {"1-D random, a = 4", 1, false, 4, {16, 32, 64, 128}, 301, 8},
    {"2-D random, a = 2", 2, false, 2, {36, 64, 144, 256}, 7},
}};

[[nodiscard]] inline Operator schroedinger() { return identity() - laplacian(); }

/// Interpolation of pure noise of variance 1 at n points, so that all the error is variance.
class NoiseFit {
 public:
  NoiseFit(const Study& study, Index n, bool pde)
      : study_(study),
        n_(n),
        top_(study.dimension == 1 ? study.modes_per_point * n / 2 : std::lround(3 * std::sqrt(n))),
        op_(pde ? schroedinger() : identity()),
        kernel_(make_kernel(study.a * static_cast<double>(study.dimension) / 2 + (pde ? 2 : 0))),
        problem_{.eigenvalues = kernel_.eigenvalues(), .symbol = kernel_.symbol(op_)} {}

  [[nodiscard]] double exact(Index design) const {
    const Eigen::MatrixXd X = points(design);
    const Eigen::MatrixXd Psi = kernel_.features(X);
    if (!study_.cosh_gram) return risk::exact(problem_, Psi).variance;
    // The modes are orthonormal, so they can stand for quadrature nodes of weight 1.
    const risk::KernelProblem<double> whole{
        .gram = (X.replicate(1, n_).rowwise() - X.col(0).transpose()).unaryExpr(&risk::cosh_kernel),
        .cross_gram = problem_.eigenvalues.cwiseProduct(problem_.symbol).asDiagonal() * Psi.transpose(),
        .data = Eigen::VectorXd::Zero(n_),
        .truth = Eigen::VectorXd::Zero(Psi.cols()),
        .weights = Eigen::VectorXd::Ones(Psi.cols())};
    return risk::exact(whole).variance;
  }

  [[nodiscard]] double fitted(Index design, Index draws) const {
    const Eigen::MatrixXd nodes = cell_centres(2 * top_ + 1, study_.dimension);  // exact for the squared error
    const Simulation noise{.observed = op_,
                           .X = points(design),
                           .data = Eigen::VectorXd::Zero(n_),
                           .nodes = nodes,
                           .truth = Eigen::VectorXd::Zero(nodes.rows())};
    // A dense factor serves every draw, but the Gram matrix of a steeper spectrum is too ill-conditioned for one.
    const Solver solver = study_.a <= 2 ? Solver::dense : Solver::automatic;
    return noise.mean_error(MinNormInterpolator(kernel_, {.solver = solver}), draws, seed(design)).value;
  }

 private:
  [[nodiscard]] std::uint64_t seed(Index design) const { return 1000 * n_ + design; }

  [[nodiscard]] Eigen::MatrixXd points(Index design) const {
    return study_.jittered ? jittered_points(n_, study_.dimension, seed(design))
                           : random_uniform(n_, study_.dimension, seed(design));
  }

  /// λ = (1 + μ)^−order within a ball of frequencies.
  [[nodiscard]] SpectralKernel<double> make_kernel(double order) const {
    const double edge = 4 * std::numbers::pi * std::numbers::pi * (static_cast<double>(top_ * top_) + 0.5);
    const auto decay = [=](double mu) { return mu < edge ? std::pow(1 + mu, -order) : 0; };
    return {study_.dimension == 1 ? Torus(0, 1) : Torus({0, 0}, {1, 1}), decay, {.modes = top_}};
  }

  Study study_;
  Index n_;
  Index top_;
  Operator op_;
  SpectralKernel<double> kernel_;
  risk::Problem<double> problem_;
};

[[nodiscard]] inline Eigen::VectorXd sizes_of(const Study& study) {
  return Eigen::Map<const Vector<Index>>(study.sizes.data(), 4).cast<double>();
}

/// At each size, the median over the designs of value(fit, design).
template <class Value>
[[nodiscard]] Eigen::VectorXd medians(const Study& study, bool pde, const Value& value) {
  Eigen::VectorXd result(4);
  for (Index i = 0; i < 4; ++i) {
    const NoiseFit fit(study, study.sizes[i], pde);
    Eigen::VectorXd values(study.designs);
    parallel_for(study.designs, infinite, [&](Index design) { values(design) = value(fit, design); });
    result(i) = median(values);
  }
  return result;
}

/// Ridge at random points on the circle, with λ = ω⁻³, f_i = ω^−1.75 and γ = 0.05 n^(−2/3), where ω = 1 + μ.
class RidgeFit {
 public:
  static constexpr Index designs = 16;

  /// The error is in L², or in H², where it is the L² error of −Δf + f.
  RidgeFit(Index n, bool in_h2)
      : n_(n), in_h2_(in_h2), kernel_(Torus(0, 1), SobolevDecay{.order = 3}, {.modes = 2 * n}) {
    const Eigen::VectorXd omega = kernel_.symbol(schroedinger());
    problem_ = {.eigenvalues = kernel_.eigenvalues(),
                .symbol = omega,
                .target = omega.array().pow(-1.75),
                .error_beta = in_h2 ? 2.0 / 3 : 0,
                .gamma = 0.05 * std::pow(n, -2.0 / 3)};
  }

  /// The mean over the designs.
  [[nodiscard]] risk::ExactRisk exact() const {
    risk::ExactRisk mean;
    for (Index design = 0; design < designs; ++design) {
      const risk::ExactRisk one = risk::exact(problem_, kernel_.features(random_uniform(n_, 1, design)));
      mean.bias += one.bias / designs;
      mean.variance += one.variance / designs;
    }
    return mean;
  }

  [[nodiscard]] double fitted(Index draws) const {
    Simulation run{.observed = schroedinger(),
                   .judged = in_h2_ ? schroedinger() : identity(),
                   .nodes = cell_centres(4 * n_ + 1, 1)};
    run.truth = linalg::product<double>(kernel_.features(run.judged, run.nodes), problem_.target);
    double mean = 0;
    for (Index design = 0; design < designs; ++design) {
      run.X = random_uniform(n_, 1, design);
      run.data = linalg::product<double>(kernel_.features(run.observed, run.X), problem_.target);
      mean += run.mean_error(SobolevRidge(kernel_, {.gamma = problem_.gamma, .solver = Solver::dense}), draws, design)
                  .value /
              designs;
    }
    return mean;
  }

 private:
  Index n_;
  bool in_h2_;
  SpectralKernel<double> kernel_;
  risk::Problem<double> problem_;
};

}  // namespace mercer::examples::torus
