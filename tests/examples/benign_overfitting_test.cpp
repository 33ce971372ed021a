// The experiments' figures, against values from an independent implementation with other random points. The tolerances
// are the spread between such samples.
#include "benign_overfitting/square.hpp"
#include "benign_overfitting/torus.hpp"
#include "support/test.hpp"

namespace mercer::test::benign_overfitting {

namespace square = examples::square;
namespace torus = examples::torus;

TEST_CASE("on the torus, interpolating noise is benign for the PDE and not for regression", "[risk]") {
  struct Expected {
    std::array<double, 2> variance;  // of regression, then of the PDE
    std::array<double, 2> slope;
    double least_ratio;
    double greatest_ratio;
    double slope_tolerance;
  };
  constexpr std::array<Expected, 6> table{{{{0.680, 3.95e-3}, {0, -1}, 0.98, 1.02, 0.05},
                                           {{0.930, 4.03e-3}, {0, -1}, 0.97, 1.03, 0.05},
                                           {{0.674, 4.07e-3}, {0, -1}, 0.97, 1.03, 0.05},
                                           {{0.667, 5.9e-3}, {0, -1}, 0.9, 1.1, 0.1},
                                           {{170, 1.6}, {1, 0}, 1 / 2.5, 2.5, 0.4},
                                           {{1.1, 7.5e-3}, {0, -1}, 0.75, 1.25, 0.25}}};
  const int row = GENERATE(0, 1, 2, 3, 4, 5);
  const int pde = GENERATE(0, 1);
  const torus::Study& study = torus::studies[row];
  const Expected& expected = table[row];
  CAPTURE(study.name, pde);
  const Eigen::VectorXd variance =
      torus::medians(study, pde == 1, [](const auto& fit, Index design) { return fit.exact(design); });
  CHECK(variance(3) >= expected.least_ratio * expected.variance[pde]);
  CHECK(variance(3) <= expected.greatest_ratio * expected.variance[pde]);
  CHECK(std::abs(risk::log_slope(torus::sizes_of(study), variance) - expected.slope[pde]) <= expected.slope_tolerance);
}

TEST_CASE("on the torus, ridge reaches its rates in two norms", "[risk]") {
  const bool in_h2 = GENERATE(false, true);
  const Eigen::VectorXd n{{64, 128, 256, 512}};
  Eigen::VectorXd total(4);
  risk::ExactRisk last;
  for (Index i = 0; i < 4; ++i) {
    last = torus::RidgeFit(std::lround(n(i)), in_h2).exact();
    total(i) = last.total();
  }
  CHECK(std::abs(risk::log_slope(n, total) - (in_h2 ? -0.66 : -1.02)) <= 0.05);
  CHECK(relative_error(last.variance, in_h2 ? 1.74e-2 : 1.98e-3) <= 0.02);
}

TEST_CASE("on the square, the PDE's variance falls with n and regression's does not", "[risk]") {
  const bool pde = GENERATE(false, true);
  const square::Interpolation fit(pde);
  const risk::ExactRisk last = fit.exact(500);
  const double slope =
      risk::log_slope(Eigen::VectorXd{{125, 250, 500}},
                      Eigen::VectorXd{{fit.exact(125).variance, fit.exact(250).variance, last.variance}});
  CAPTURE(pde, last.variance, slope);
  CHECK(last.bias < 1e-6);
  if (pde) {
    CHECK((last.variance >= 2.5e-4 && last.variance <= 8e-4 && std::abs(slope + 0.8) <= 0.45));
  } else {
    CHECK((last.variance > 1 && slope > -0.3));
  }
}

TEST_CASE("on the square, the interpolant is smooth and its Laplacian is not", "[risk]") {
  const square::Interpolation pde(true);
  Eigen::MatrixX2d errors(square::designs, 2);
  for (Index design = 0; design < square::designs; ++design) {
    const square::Landscape fit = pde.landscape(design);
    errors.row(design) << fit.f_error, fit.laplacian_error;
  }
  CHECK(examples::median(errors.col(0)) < 0.02);
  CHECK(examples::median(errors.col(1)) > 0.04);
}

}  // namespace mercer::test::benign_overfitting
