#include <boost/math/special_functions/bessel.hpp>
#include <mercer/kernels/matern.hpp>
#include <mercer/kernels/radial_kernel.hpp>
#include <mercer/kernels/splines.hpp>
#include <mercer/kernels/squared_exponential.hpp>

#include "support/test.hpp"

namespace mercer::test::radial_engine {

using Eigen::MatrixXd;
using Eigen::VectorXd;

TEMPLATE_TEST_CASE("the vectorised exponential and logarithm are right to a few roundings", "[kernels]", float,
                   double) {
  using Chunk = detail::Chunk<TestType>;
  const double range = -std::log(std::numeric_limits<TestType>::min()) - 1;
  Random random(1);
  double worst = 0;
  for (int trial = 0; trial < 200; ++trial) {
    Chunk x;
    for (TestType& entry : x) entry = static_cast<TestType>((trial % 2 == 0 ? range : 1) * (2 * random.uniform() - 1));
    const Chunk power = detail::exponential(x);
    const Chunk back = detail::logarithm(power);
    for (Index i = 0; i < x.size(); ++i) {
      const double error = relative_error(power(i), std::exp(double{x(i)}));
      const double back_error = relative_error(back(i), std::log(double{power(i)}));
      REQUIRE(std::isfinite(error + back_error));
      worst = std::max({worst, error, back_error});
    }
  }
  CHECK(worst < 4 * machine_epsilon<TestType>);
  CHECK(detail::exponential<TestType>(Chunk::Constant(-std::numeric_limits<TestType>::infinity()))(0) == 0);
}

TEMPLATE_TEST_CASE("an entry has the same bits in any place of a tile and any layout", "[kernels][F35]", float,
                   double) {
  const Index dimension = GENERATE(1, 9, 70);  // full panels, short ones, and one too wide for the stack
  const Matrix<TestType> X = random_uniform<TestType>(291, dimension, 1);
  const Matrix<TestType> Y = random_uniform<TestType>(11, dimension, 2);
  const Eigen::Matrix<TestType, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> by_rows = X;
  for (const double nu : {2.5, 2.3}) {
    const Matern<TestType> kernel({.nu = nu});
    for (const Operator& op : {identity(), laplacian() + partial(0)}) {
      const Matrix<TestType> G = gram(kernel, op, X, op, Y);
      CHECK(gram(kernel, op, by_rows, op, Y) == G);
      CHECK(gram(kernel, op, X.middleRows(5, 33), op, Y.bottomRows(3)) == G.block(5, 8, 33, 3));
      CHECK(gram(kernel, op, X.row(290), op, Y.row(4))(0) == G(290, 4));
    }
  }
}

TEST_CASE("the tables of Matern's derivatives match Boost's Bessel function", "[kernels][F7]") {
  const double nu = GENERATE(1.05, 2.0, 2.3, 3.0, 3.7, 6.2);
  const VectorXd r = Eigen::pow(10, Eigen::ArrayXd::LinSpaced(200, -12, 1));  // from below the tables' range
  const VectorXd origin = column({0});
  const auto g = [&](int j, double distance) {
    const double z = std::sqrt(2 * nu) * distance;
    return std::pow(2, 1 - nu) / std::tgamma(nu) * std::pow(-2 * nu, j) * std::pow(z, nu - j) *
           boost::math::cyl_bessel_k(nu - j, z);
  };
  const VectorXd expected = r.unaryExpr([&](double x) { return g(1, x) + x * x * g(2, x); });
  CHECK(relative_error(gram(Matern({.nu = nu}), partial(0, 0), r, identity(), origin), expected) < 1e-13);
  if (nu <= 2) return;
  // Three orders, of which the recurrence gives one: the lowest for a smooth kernel, and the highest for a rough one.
  const VectorXd fourth = r.unaryExpr([&](double x) { return 3 * g(2, x) + x * x * (6 * g(3, x) + x * x * g(4, x)); });
  CHECK(relative_error(gram(Matern({.nu = nu}), partial(0, 0), r, partial(0, 0), origin), fourth) < 1e-13);
}

TEST_CASE("repeated Laplacians equal their partial derivatives when lengths differ", "[kernels][F10]") {
  const MatrixXd X = random_uniform(7, 2, 1);
  const Matern kernel({.nu = 4.5, .length_scale = {0.6, 2}});
  const Operator closed = laplacian() * laplacian();
  const Operator written = (partial(0, 0) + partial(1, 1)) * (partial(0, 0) + partial(1, 1));
  CHECK(relative_error(gram(kernel, closed, X, closed, X), gram(kernel, written, X, written, X)) < 1e-12);
  CHECK(relative_error(gram(kernel, partial(1) * closed, X, laplacian(), X),
                       gram(kernel, partial(1) * written, X, partial(0, 0) + partial(1, 1), X)) < 1e-12);
}

TEST_CASE("a kernel's reach and spectral density follow from its values", "[kernels]") {
  const AnyKernel<double> kernel =
      GENERATE(as<AnyKernel<double>>(), Matern({4.5, 0.7, 2}), Matern({3.2, 0.7, 2}), SquaredExponential({0.7, 2}));
  const VectorXd reach = kernel.node().reach(1, 1e-12);
  CHECK(relative_error(kernel(reach, column({0}))(0), 2e-12) < 1e-6);

  const VectorXd x = VectorXd::LinSpaced(2001, -reach(0), reach(0));
  const double transform = (x(1) - x(0)) * (kernel(x, column({0})).array() * (3 * x.array()).cos()).sum();
  CHECK(relative_error(kernel.node().spectral_density(column({3})).value_or(VectorXd()), column({transform})) < 1e-9);
}

TEST_CASE("a thin plate has a slope, but no variance of it", "[kernels][F9][F29]") {
  const VectorXd r = column({0, 1e-9, 0.5, 3});
  const VectorXd slope = r.unaryExpr([](double x) { return x == 0 ? 0 : x * (2 * std::log(x) + 1); });
  CHECK(relative_error(gram(ThinPlate(), partial(0), r, identity(), column({0})), slope) < 1e-14);
  CHECK_ERROR(InvalidInput, "smooth", gram(ThinPlate(), partial(0), r, partial(0), r));
}

TEST_CASE("a profile with a special case at 0 gives values, and no wrong derivatives", "[kernels][F7]") {
  const RadialKernel sinc([](auto r) -> decltype(r) {
    using std::sin;
    if (r == 0) return 1;
    return sin(r) / r;
  });
  const VectorXd x = column({0, 2});
  CHECK(relative_error(sinc(x, column({0})), column({1, std::sin(2) / 2})) < 1e-15);
  CHECK_ERROR(InvalidInput, "smooth", gram(sinc, partial(0), x, partial(0), x));
}

}  // namespace mercer::test::radial_engine
