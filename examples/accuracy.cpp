// Measures the error of each special function, transform and solver against a reference in long double.
#include <Eigen/Cholesky>
#include <boost/math/special_functions/bessel.hpp>
#include <boost/math/special_functions/legendre.hpp>
#include <boost/math/special_functions/zeta.hpp>
#include <cstdio>
#include <functional>
#include <mercer/risk.hpp>
#include <mercer/sparse.hpp>

#include "support/main.hpp"

namespace mercer::examples::accuracy {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Long = long double;

double relative_error(const MatrixXd& found, const MatrixXd& expected) {
  return (found - expected).cwiseAbs().maxCoeff() / expected.cwiseAbs().maxCoeff();
}

void print_function(const std::string& name, const VectorXd& at, const VectorXd& found,
                    const std::function<Long(Long)>& reference) {
  const VectorXd expected = at.unaryExpr([&](double x) { return static_cast<double>(reference(x)); });
  std::printf("| %s | %.0e |\n", name.c_str(), relative_error(found, expected));
}

void functions() {
  std::printf("| function | error |\n|---|---|\n");
  const VectorXd r = Eigen::pow(10, Eigen::ArrayXd::LinSpaced(2000, -9, 1));
  const auto profile = [&](const AnyKernel<double>& kernel, const std::function<Long(Long)>& reference) {
    print_function(join_text(kernel), r, kernel(r, VectorXd::Zero(1)), reference);
  };
  for (const double nu : {0.3, 1.0, 2.5, 17.2}) {
    profile(Matern({.nu = nu}), [v = Long{nu}](Long x) {
      const Long z = std::sqrt(2 * v) * x;
      return std::pow(2, 1 - v) / std::tgamma(v) * std::pow(z, v) * boost::math::cyl_bessel_k(v, z);
    });
  }
  profile(SquaredExponential(), [](Long x) { return std::exp(-x * x / 2); });
  profile(RationalQuadratic(), [](Long x) { return 1 / (1 + x * x / 2); });
  profile(Periodic(), [](Long x) { return std::exp(-2 * std::pow(std::sin(std::numbers::pi_v<Long> * x), 2)); });
  profile(ThinPlate(), [](Long x) { return x * x * std::log(x); });

  const MatrixXd X = random_normal(50, 3, 1).rowwise().normalized();
  const double top = 500 * 501;
  const SpectralKernel shell(Sphere(), [top](double mu) { return mu == top ? 1.0 : 0.0; }, {.modes = 500});
  const MatrixXd Psi = shell.features(X);
  print_function("the addition theorem for harmonics of degree 500", (X * X.row(0).transpose()).tail(49),
                 (Psi * Psi.row(0).transpose()).tail(49),
                 [](Long t) { return 1001 * boost::math::legendre_p(500, t); });
  const VectorXd t = VectorXd::LinSpaced(400, 1.01, 40);
  print_function("Hurwitz's zeta at q = 1", t, t.unaryExpr([](double x) { return risk::hurwitz_zeta(x, 1); }),
                 [](Long x) { return boost::math::zeta(x); });
}

void transforms() {
  std::printf("\n| tolerance | sums | evaluation |\n|---|---|---|\n");
  const SpectralKernel kernel(Torus(0, {1, 1}), SobolevDecay{}, {.modes = 16});
  const auto data = observe(random_uniform(3000, 2, 1), random_normal(3000, 1, 2));
  const ObservedBlock<double>& block = data.blocks()[0];
  const MatrixXd Psi = kernel.features(block.functionals.points());
  const MatrixXd c = random_normal(Psi.cols(), 1, 3);
  const auto source = kernel.node().features(2);
  for (const double tolerance : {1e-3, 1e-6, 1e-9, 1e-12}) {
    const FastSums sums =
        source->fast_sums({.rows = block.functionals, .values = block.values, .tolerance = tolerance});
    std::printf("| %.0e | %.0e | %.0e |\n", tolerance,
                relative_error(sums.projections, Psi.transpose() * data.values()),
                relative_error(source->fast_evaluate(block.functionals, c, tolerance), Psi * c));
  }
}

/// A regression problem in two dimensions, with its posterior from a Cholesky factor in long double.
struct Reference {
  static constexpr double noise = 0.01;

  explicit Reference(const AnyKernel<double>& kernel) {
    Matrix<Long> A = kernel(X, X).cast<Long>();
    A.diagonal().array() += noise;
    const Matrix<Long> cross = kernel(X, Q).cast<Long>();
    const Matrix<Long> weights = A.llt().solve(cross);
    mean = (weights.transpose() * y.cast<Long>()).cast<double>();
    variance = kernel(Q, Q).diagonal() - weights.cwiseProduct(cross).colwise().sum().transpose().cast<double>();
  }

  template <class E>
  void print(const char* name, const E& estimator) const {
    const auto model = estimator.fit(observe(X, y));
    std::printf("| %s | %.0e | %.0e |\n", name, relative_error(model.predict(Q), mean),
                relative_error(model.variance(Q), variance));
  }

  MatrixXd X = random_uniform(600, 2, 1);
  MatrixXd Q = random_uniform(20, 2, 2);
  VectorXd y = (6 * X.array()).sin().rowwise().sum() + 0.1 * random_normal(600, 1, 3).array();
  VectorXd mean;
  VectorXd variance;
};

void solvers() {
  std::printf("\n| solver | mean | variance |\n|---|---|---|\n");
  const auto by = [](Solver solver) {
    return GaussianProcessOptions{.noise_variance = Reference::noise, .solver = solver};
  };
  const Matern matern({.nu = 1.5, .length_scale = 0.3});
  const Reference rough(matern);
  rough.print("dense, Matérn 3/2", GaussianProcess(matern, by(Solver::dense)));
  rough.print("iterative, Matérn 3/2", GaussianProcess(matern, by(Solver::iterative)));
  rough.print("Vecchia, 30 neighbours, Matérn 3/2", Vecchia(matern, {.noise_variance = Reference::noise}));
  rough.print("Vfe, rank 300, Matérn 3/2", Vfe(matern, {.noise_variance = Reference::noise, .rank = 300}));
  const SquaredExponential smooth({.length_scale = 0.2});
  Reference(smooth).print("spectral, squared exponential", GaussianProcess(smooth, by(Solver::spectral)));
  const SpectralKernel series(NeumannBox(0, {1, 1}), SobolevDecay{.order = 2, .length_scale = 0.2}, {.modes = 40});
  Reference(series).print("spectral, SpectralKernel", GaussianProcess(series, by(Solver::spectral)));
  const Wendland compact({.length_scale = 0.15});
  Reference(compact).print("sparse Cholesky, Wendland",
                           CompactGaussianProcess(compact, {.noise_variance = Reference::noise}));
}

/// Against all the eigenvalues of the Gram matrix, in double.
void spectra() {
  constexpr Index count = 2500;
  constexpr Index rank = 64;
  std::printf("\n| kernel | dimensions | worst relative error |\n|---|---|---|\n");
  for (const auto& [nu, dimension] : {std::pair(0.5, 2), {1.5, 5}, {0.5, 10}, {0.5, 30}}) {
    const Matern kernel({.nu = nu});
    const MatrixXd X = random_uniform(count, dimension, 1);
    const VectorXd exact = linalg::symmetric_eigen<double>(kernel(X, X) / count, false).values.tail(rank).reverse();
    const VectorXd ratios = empirical_spectrum(kernel, X, {.rank = rank}).eigenvalues().cwiseQuotient(exact);
    std::printf("| Matérn %g | %d | %.0e |\n", nu, dimension, relative_error(ratios, VectorXd::Ones(rank)));
  }
}

}  // namespace mercer::examples::accuracy

int main(int argc, char** argv) {
  using namespace mercer::examples;
  return run_example(argc, argv, "Measures the error of each special function, transform and solver.", [] {
    accuracy::functions();
    accuracy::transforms();
    accuracy::solvers();
    accuracy::spectra();
  });
}
