#include <mercer/kernels/feature_matrix.hpp>
#include <mercer/kernels/random_features.hpp>
#include <mercer/solvers/weight_space/accumulate.hpp>

#include "support/test.hpp"

namespace mercer::test::sums {

using Eigen::MatrixXd;

/// While it lives, work is cut for every thread but done by one. A real team of 128 is slow, and libomp leaks for it.
struct WithoutTeams {
#ifdef _OPENMP
  int levels = omp_get_max_active_levels();
  WithoutTeams() { omp_set_max_active_levels(0); }
  ~WithoutTeams() { omp_set_max_active_levels(levels); }
#endif
};

TEST_CASE("a streaming QR may have more threads than rows", "[weights]") {
  const Threads threads(GENERATE(1, 2, 128));
  [[maybe_unused]] const WithoutTeams serial;
  const RandomFourierFeatures kernel({.count = 110, .variance = 55});  // so that every eigenvalue is 1
  const MatrixXd X = random_normal(120, 2, 1);
  MatrixXd rows(120, 111);
  rows << feature_matrix(kernel, X), random_normal(120, 1, 2);
  const weight_space::FeatureModel<double> model{kernel.node().features(2)};
  weight_space::Sums sums = weight_space::empty_sums(model);
  weight_space::add_observations(model, {.noise = 1, .orthogonal = true}, observe(X, rows.col(110)), sums);
  const MatrixXd& L = sums.kept.columns;
  CHECK(relative_error(linalg::product<double>(L, L.transpose()), linalg::product<double>(rows.transpose(), rows)) <
        1e-13);
}

}  // namespace mercer::test::sums
