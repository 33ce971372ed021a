#include <mercer/spectral/spectral_kernel.hpp>

#include "support/test.hpp"

namespace mercer::test::box_transform {

using Eigen::MatrixXd;

template <class Scalar>
void check_against_features(const SpectralKernel<Scalar>& kernel, const Operator& op, Index d, double tolerance) {
  using Shared = SharedMatrix<Scalar>;
  const auto source = kernel.node().features(d);
  const Index M = source->size();
  const Matrix<Scalar> X = random_uniform<Scalar>(77, d, 1);
  const Matrix<Scalar> w = random_uniform<Scalar>(77, 1, 2);
  const Matrix<Scalar> Y = random_normal<Scalar>(77, 4, 3);
  const Functionals<Scalar> rows = place("test", "X", op, Shared::of(X));
  REQUIRE(source->has_fast_transform(rows));
  MatrixXd Psi(77, M);
  source->fill(rows, Psi);
  const MatrixXd weighted = Psi.transpose() * w.col(0).template cast<double>().asDiagonal();
  const auto times = [](const MatrixXd& A, const MatrixXd& B) { return linalg::product<double>(A, B); };

  const FastSums sums =
      source->fast_sums({rows, Shared::of(Y.col(0)), Shared::of(w), Shared::of(Y.rightCols(3)), tolerance});
  CHECK(relative_error(sums.projections, times(weighted, Y.template cast<double>())) < 10 * tolerance);
  const MatrixXd V = random_normal(M, 3, 4);
  CHECK(relative_error(source->fast_evaluate(rows, V, tolerance), times(Psi, V)) <
        10 * tolerance + machine_epsilon<Scalar>);

  const auto normal = source->structured_normal(rows.terms(), sums.moments);
  CHECK(relative_error(normal->multiply(V), times(weighted, times(Psi, V))) < 10 * tolerance);
  CHECK(relative_error(normal->diagonal(), weighted.cwiseProduct(Psi.transpose()).rowwise().sum()) < 10 * tolerance);
  Indices modes;
  for (Index i = M - 1; i >= 0; i -= 1 + M / 40) modes.push_back(i);
  MatrixXd block = MatrixXd::Zero(std::ssize(modes), std::ssize(modes));
  normal->add_lower_block(modes, 2, block);
  const MatrixXd expected = 2 * times(weighted(modes, Eigen::indexing::all), Psi(Eigen::indexing::all, modes));
  CHECK(relative_error(block, MatrixXd(expected.triangularView<Eigen::Lower>())) < 10 * tolerance);
}

template <class Scalar>
void check_domains(const PerAxis& modes, Index d, double tolerance) {
  const Eigen::VectorXd upper = Eigen::VectorXd::LinSpaced(d, 1, 2);
  const SobolevDecay decay{.order = 1};
  for (const auto& kernel : {SpectralKernel<Scalar>(Torus(0.2, upper), decay, {modes}),
                             SpectralKernel<Scalar>(DirichletBox(-0.1, upper), decay, {modes}),
                             SpectralKernel<Scalar>(NeumannBox(0, upper), decay, {modes}).power(-1)}) {
    for (const Operator& op :
         {identity(), -laplacian(), partial(0), 3 * identity() + partial(0) - partial(d - 1, 0, 0)}) {
      CAPTURE(kernel, op.summands().size());
      check_against_features(kernel, op, d, tolerance);
    }
  }
}

TEST_CASE("fast transforms agree with explicit features", "[spectral]") {
  check_domains<double>(1, 1, 1e-10);
  check_domains<double>(13, 1, 1e-12);
  check_domains<double>(900, 1, 1e-10);
  check_domains<double>({7, 4}, 2, 1e-10);
  check_domains<double>({1, 500}, 2, 1e-6);
  check_domains<double>({3, 2, 4}, 3, 1e-10);
}

TEST_CASE("fast transforms of float data sum in double", "[spectral][F3]") { check_domains<float>({7, 4}, 2, 1e-10); }

TEST_CASE("fast transforms take an axis with only the constant mode", "[spectral]") {
  const SpectralKernel kernel(NeumannBox(0, {1, 1}), SobolevDecay{}, {.modes = {5, 0}});
  check_against_features(kernel, partial(0) + partial(1), 2, 1e-10);
}

}  // namespace mercer::test::box_transform
