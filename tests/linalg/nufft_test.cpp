#include <mercer/core/shared_matrix.hpp>
#include <mercer/linalg/nufft.hpp>
#include <numbers>

#include "support/test.hpp"

namespace mercer::test::nufft {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using linalg::NufftAxis;
using linalg::Waves;
constexpr double pi = std::numbers::pi;
const View<double> none = SharedMatrix<double>().view();

/// Every product of waves at every point.
MatrixXd direct(const std::vector<NufftAxis>& axes, const std::vector<Waves>& waves, const MatrixXd& X) {
  MatrixXd A = MatrixXd::Ones(X.rows(), 1);
  for (Index a = 0; a < X.cols(); ++a) {
    const Eigen::ArrayXd theta = (X.col(a).array() - axes[a].lower) / axes[a].side * (axes[a].periodic ? 2 * pi : pi);
    MatrixXd next(X.rows(), A.cols() * waves[a].count());
    for (Index slot = 0; slot < waves[a].count(); ++slot) {
      const auto k = static_cast<double>(waves[a].wave(slot));
      const VectorXd wave = k >= 0 ? VectorXd((k * theta).cos()) : VectorXd((-k * theta).sin());
      next.middleCols(slot * A.cols(), A.cols()) = wave.asDiagonal() * A;
    }
    A = next;
  }
  return A;
}

std::vector<Waves> waves_for(Index d) {
  if (d == 1) return {{150, true, true}};
  if (d == 2) return {{17, false, true}, {12, true, true}};
  return {{4, true, true}, {6, true, false}, {5, false, true}};
}

TEST_CASE("the NUFFT meets its tolerance for every wave at every point", "[nufft]") {
  const Index d = GENERATE(1, 2, 3);
  const bool periodic = GENERATE(true, false);
  const std::vector<NufftAxis> axes(d, {-1, 2, periodic});
  const std::vector<Waves> waves = waves_for(d);
  MatrixXd X = 2 * random_uniform(101, d, 1).array() - 1;
  X.topRows(4) = column({-1, 1, 0, std::nextafter(1.0, 0)}).replicate(1, d);
  const MatrixXd A = direct(axes, waves, X);
  const MatrixXd highest = MatrixXd::Identity(A.cols(), A.cols()).rightCols(3);
  for (int digits = 3; digits <= 12; ++digits) {
    const double tolerance = std::pow(10, -digits);
    CAPTURE(d, periodic, tolerance);
    const MatrixXd values = linalg::wave_values<double>({axes, view_of(X), tolerance}, waves, highest);
    CHECK((values - A.rightCols(3)).cwiseAbs().maxCoeff() < d * tolerance);  // once for each axis
    for (const Index row : {0, 1, 3, 7}) {
      const auto sums =
          linalg::wave_sums<double>({axes, view_of(X.middleRows(row, 1)), tolerance}, none, {{waves, none}}, {});
      CHECK((sums[0] - A.row(row).transpose()).cwiseAbs().maxCoeff() < d * tolerance);
      if (row == 7) CHECK((sums[0] - A.row(row).transpose()).norm() < tolerance * A.row(row).norm());
    }
  }
}

TEST_CASE("NUFFT sums of many points match the direct sums, in any layout and on any threads", "[nufft][F35]") {
  const Index d = GENERATE(1, 2, 3);
  const bool clustered = GENERATE(false, true);
  const std::vector<NufftAxis> axes(d, {0, 1, clustered});
  const std::vector<Waves> waves = waves_for(d);
  const Index copies = 200;  // of each point, so that buckets fill while the direct sum stays small
  const MatrixXd distinct = random_uniform(501, d, 1).array().pow(clustered ? 8 : 1);
  const Eigen::Matrix<double, -1, -1, Eigen::RowMajor> X = distinct.replicate(copies, 1);
  const MatrixXd data = random_normal(X.rows(), 3, 2);
  const auto folded = [&](const VectorXd& c) { return VectorXd(c.reshaped(501, copies).rowwise().sum()); };
  const MatrixXd A = direct(axes, waves, distinct);
  for (const double tolerance : {1e-3, 1e-6, 1e-9, 1e-12}) {
    CAPTURE(d, clustered, tolerance);
    const Threads threads(tolerance == 1e-9 ? 1 : 2);
    const auto run = [&] {
      return linalg::wave_sums<double>({axes, view_of(X), tolerance}, view_of(data.col(0)),
                                       {{waves, none}, {waves, view_of(data.col(1))}, {waves, view_of(data.col(2))}},
                                       {});
    };
    const auto sums = run();
    CHECK(relative_error(sums[0], A.transpose() * folded(data.col(0))) < tolerance);
    for (const Index j : {1, 2}) {
      CHECK(relative_error(sums[j], A.transpose() * folded(data.col(0).cwiseProduct(data.col(j)))) < tolerance);
    }
    if (tolerance == 1e-6) CHECK(run()[1] == sums[1]);
  }
}

TEST_CASE("NUFFTs with long axes match the direct sums", "[nufft]") {
  const bool long_first = GENERATE(true, false);
  const std::vector<NufftAxis> axes = {{0, 1, true}, {0, 1, false}};
  const std::vector<Waves> waves = {{long_first ? 1500 : 2, true, true}, {long_first ? 2 : 1500, true, true}};
  const MatrixXd distinct = random_uniform(30, 2, 1);
  const MatrixXd X = distinct.replicate(4000, 1);
  const MatrixXd A = direct(axes, waves, distinct);
  const MatrixXd C = random_normal(A.cols(), 9, 2);
  CHECK(relative_error(linalg::wave_values<double>({axes, view_of(distinct), 1e-9}, waves, C), A * C) < 1e-9);
  const auto sums = linalg::wave_sums<double>({axes, view_of(X), 1e-9}, none, {{waves, none}}, {});
  CHECK(relative_error(sums[0], 4000 * A.colwise().sum().transpose()) < 1e-9);
}

TEST_CASE("the NUFFT takes points on the edge and on nodes", "[nufft][F26]") {
  const VectorXd x = column({-pi, 0, std::nextafter(pi, 0), 1});
  const VectorXd c = column({1, 2, 3, 4});
  const auto sums =
      linalg::wave_sums<double>({{{0, 2 * pi, true}}, view_of(x), 1e-12}, none, {{{{2}}, view_of(c)}}, {});
  CHECK(relative_error(sums[0], column({10, 0.16120922347255887, 4.3354126538114305, 3.3658839392315876,
                                        3.6371897073027236})) < 1e-12);
  const VectorXd far = column({1e308, -1e308});
  CHECK(linalg::wave_values<double>({{{0, 0.25, true}}, view_of(far), 1e-9}, {{2}}, sums[0]).allFinite());
}

TEST_CASE("the NUFFT refuses a grid that is too large, and can be cancelled", "[nufft][F36]") {
  const MatrixXd X = MatrixXd::Zero(1, 3);
  const linalg::NufftPoints<double> points{std::vector<NufftAxis>(3, {0, 1, true}), view_of(X), 1e-6};
  CHECK_ERROR(ResourceError, "large",
              linalg::wave_sums<double>(points, none, {{std::vector<Waves>(3, {1 << 21}), none}}, {}));
  CHECK_ERROR(Cancelled, "summing",
              linalg::wave_sums<double>(points, none, {{waves_for(3), none}}, [](const Progress&) { return false; }));
}

}  // namespace mercer::test::nufft
