#include "risk/fourier.hpp"

namespace mercer::test::risk_bounds {

using Eigen::MatrixXd;
using Eigen::VectorXd;

struct Design {
  risk::Problem<double> problem;
  MatrixXd Psi;
};

/// Any exponents, signs and gaps, with Fourier or Gaussian features, and now and then a mode that the kernel lacks.
Design random_design(std::uint64_t seed) {
  Random random(seed);
  const Index n = 1 + random.below(16);
  const bool ridge = random.below(3) > 0;
  const Index modes = (ridge ? 2 : 2 * n + 2) + random.below(40);
  const VectorXd wobble = random.matrix<double>(modes, 1, &Random::normal).array().exp();
  risk::Problem<double> problem{
      .eigenvalues = powers(modes, -1 - 6 * random.uniform()).cwiseProduct(wobble),
      .symbol = powers(modes, 2 * random.uniform() - 0.5).cwiseProduct(random_signs(modes, 1, seed)),
      .target = powers(modes, -4 * random.uniform()).cwiseProduct(random_normal(modes, 1, seed)),
      .beta = 0.5 + random.uniform(),
      .error_beta = 0.5 * static_cast<double>(random.below(2)),
      .gamma = ridge ? std::pow(10, -8 * random.uniform()) : 0,
      .noise_variance = random.uniform()};
  if (problem.error_beta == 0 && random.below(4) == 0) problem.eigenvalues(random.below(modes)) = 0;
  const VectorXd x = random.below(2) == 0 ? jittered(n, seed) : VectorXd(random_uniform(n, 1, seed));
  return {problem,
          random.below(3) == 0 ? random.matrix<double>(n, modes, &Random::normal) : fourier_features(x, modes)};
}

TEST_CASE("no guaranteed bound is violated in 5,000 random problems", "[risk]") {
  constexpr double rounding = 1 + 1e-9;
  Index finite = 0;
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    CAPTURE(seed);
    const Design design = random_design(seed);
    const risk::ExactRisk exact = risk::exact(design.problem, design.Psi);
    const risk::RiskBounds bounds = risk::bounds(design.problem, design.Psi);
    REQUIRE(exact.bias <= rounding * bounds.bias);
    REQUIRE(exact.variance <= rounding * bounds.variance);
    finite += bounds.total() < infinite ? 1 : 0;

    const Index k = Random(seed).below((design.problem.eigenvalues.array() > 0).count());
    const risk::Split split = risk::split(design.problem, design.Psi, k);
    REQUIRE(exact.bias <= rounding * split.bias_bound);
    REQUIRE(exact.variance <= rounding * split.variance_bound);
    REQUIRE(
        (split.rho >= 1 && split.r >= 1 && split.r <= rounding * split.R && split.R <= rounding * split.r * split.r));
    const Eigen::ArrayXd mu = risk::gram_eigenvalues(design.problem, design.Psi) * design.Psi.rows();
    const auto top = mu.head(split.eigenvalue_lower.size());
    REQUIRE((split.eigenvalue_lower.array() <= top + 1e-12 * mu(0)).all());
    REQUIRE((split.eigenvalue_upper.array() >= top - 1e-12 * mu(0)).all());
  }
  CHECK(finite >= 4900);
}

TEST_CASE("the search over splits finds what trying all of them does", "[risk]") {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    const Design design = random_design(seed);
    const Index last = std::min(design.Psi.rows(), (design.problem.eigenvalues.array() > 0).count() - 1);
    double bias = infinite;
    double variance = infinite;
    double rho = 1;
    for (Index k = 0; k <= last; ++k) {
      const risk::Split split = risk::split(design.problem, design.Psi, k);
      if (split.bias_bound < bias || split.variance_bound < variance) rho = std::max(rho, split.rho);
      bias = std::min(bias, split.bias_bound);
      variance = std::min(variance, split.variance_bound);
    }
    // The two add the tail in different orders, and m_min is uncertain by eps · m_max.
    const risk::RiskBounds bounds = risk::bounds(design.problem, design.Psi);
    REQUIRE(relative_error(bounds.bias, bias) <= 1e-13 * rho);
    REQUIRE(relative_error(bounds.variance, variance) <= 1e-13 * rho);
  }
}

TEST_CASE("a flat tail's eigenvalues lie in their probable range", "[risk]") {
  constexpr Index n = 4;
  const risk::Problem<double> problem{.eigenvalues = VectorXd::Ones(4001)};
  const risk::Range range = risk::tail_eigenvalue_range(risk::effective_ranks(problem, 1), n, {.delta = 0.1});
  CHECK(relative_error(range.lower, 4000 * 0.8) <= 1e-14);  // η = 4 / √(0.1 · 4000)
  CHECK(relative_error(range.upper, 4000 * 1.2) <= 1e-14);
  Index misses = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const risk::Split split = risk::split(problem, fourier_features(random_uniform(n, 1, seed), 4001), 1);
    misses += split.m_min < range.lower || split.m_max > range.upper ? 1 : 0;
    REQUIRE(std::abs(split.alpha - 1) + std::abs(split.beta - 1) <= 1e-12);  // whole pairs of modes
  }
  CHECK(misses <= 10);
}

}  // namespace mercer::test::risk_bounds
