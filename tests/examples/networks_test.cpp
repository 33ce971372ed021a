// The network experiments with narrower networks and fewer draws, against values from an independent implementation.
// The tolerances are the spread between random samples.
#include <array>

#include "activations/square.hpp"
#include "disk/disk.hpp"
#include "support/test.hpp"

namespace mercer::test::networks {

using examples::median;

constexpr Index width = 1500;
constexpr Index draws = 3;

TEST_CASE("a Laplacian needs ReLU squared at least", "[features]") {
  constexpr std::array expected{3.9e-3, 1.8e-5, 1.5e-5, 1.4e-5};  // at n = 500
  const int degree = GENERATE(1, 3);
  Eigen::VectorXd risks(draws);
  Eigen::VectorXd biases(draws);
  for (Index seed = 0; seed < draws; ++seed) {
    const examples::activations::Draw draw(degree, width, 500, seed);
    risks(seed) = draw.least_risk(500);
    biases(seed) = degree == 1 ? draw.risk_at(500, 0).bias : 0;
  }
  CAPTURE(degree, median(risks), median(biases));
  CHECK(std::abs(std::log2(median(risks) / expected[degree - 1])) < 1);
  if (degree == 1) CHECK(std::abs(median(biases) - 0.09) < 0.01);
}

TEST_CASE("on the disk, interpolating noise is benign for the PDE and not for regression", "[features]") {
  namespace disk = examples::disk;
  Eigen::MatrixXd results(5, 3);
  for (Index seed = 0; seed < results.rows(); ++seed) {
    const disk::Draw draw(4000, 500, seed);
    const risk::ExactRisk pde = draw.pde(500, disk::ripple);
    results.row(seed) << pde.variance, pde.bias, draw.pde(500, disk::control).bias;
  }
  CHECK(std::abs(std::log(median(results.col(0)) / 4e-3)) < std::log(3));
  CHECK(median(results.col(1)) > 1e-4);
  CHECK(median(results.col(2)) < 1e-8);
  CHECK(disk::Draw(width, 500, 0).regression(500).variance > 30);
}

}  // namespace mercer::test::networks
