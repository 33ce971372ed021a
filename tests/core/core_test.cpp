#include <atomic>
#include <mercer/core/memory.hpp>
#include <mercer/core/per_axis.hpp>
#include <mercer/core/shared_matrix.hpp>
#include <mercer/core/taylor.hpp>

#include "support/test.hpp"

namespace mercer::test::core {

TEST_CASE("parallel_for runs each task once and passes on the first exception", "[core]") {
  const Threads threads(GENERATE(1, 2));
  std::atomic<Index> sum = 0;
  parallel_blocks(1001, 7, infinite, [&](Index start, Index size) { sum += size * (2 * start + size - 1) / 2; });
  CHECK(sum == 1000 * 1001 / 2);
  CHECK_ERROR(InvalidInput, "task 40", parallel_for(100, infinite, [](Index task) {
                if (task >= 40) throw InvalidInput("task ", task);
              }));
}

TEST_CASE("small work and nested calls start no threads", "[core]") {
  const Threads threads(2);
  CHECK(thread_count(1000) == 1);
  std::atomic<Index> inner = 0;
  parallel_for(2, infinite, [&](Index) { inner += thread_count(); });
  CHECK(inner == 2);
}

TEST_CASE("random numbers have the right moments and follow the seed", "[core][F35]") {
  const Eigen::ArrayXd z = random_normal(40000, 1, 7);
  CHECK(std::abs(z.mean()) < 4 / 200.0);  // four standard errors
  CHECK(std::abs(z.square().mean() - 1) < 4 * std::sqrt(2) / 200);
  CHECK(std::abs(z.square().square().mean() - 3) < 4 * std::sqrt(96) / 200);
  CHECK(random_uniform(5, 2, 7) == random_uniform(5, 2, 7));
  CHECK(random_uniform(5, 2, 7) != random_uniform(5, 2, 8));
}

TEST_CASE("a shared matrix borrows lvalues in any layout and owns the rest", "[core][F34]") {
  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> X = random_uniform(5, 3, 1);
  const Eigen::MatrixXd before = X;
  const auto borrowed = SharedMatrix<double>::of(X.rightCols(2));
  const auto computed = SharedMatrix<double>::of(2 * X);
  const auto copied = borrowed.owned();
  X(4, 2) = -1;
  CHECK(borrowed.segment(3, 2).view()(1, 1) == -1);
  CHECK(computed.view() == 2 * before);
  CHECK(copied.view() == before.rightCols(2));
  CHECK_ERROR(InvalidInput, "X(4, 1) is NaN", X(4, 1) = std::nan(""), require_finite_entries("f", "X", view_of(X)));
}

TEST_CASE("PerAxis reads braces as numbers", "[core]") {
  CHECK(PerAxis{2, 2}.values() == std::vector<double>{2, 2});
  CHECK(PerAxis(3)[5] == 3);
  CHECK(PerAxis(column({1, 2.5})) == PerAxis{1, 2.5});
  CHECK_ERROR(InvalidInput, "dimension", PerAxis{1, 2}.require_dimension("f", "length_scale", 3));
}

TEST_CASE("sizes past 64 bits are refused", "[core][F36]") {
  CHECK_ERROR(ResourceError, "large", require_memory("f", "it", matrix_bytes<double>(1LL << 40, 1LL << 40), 0, ""));
}

TEST_CASE("the Taylor number differentiates each elementary function", "[core]") {
  // The third derivative of f is the slope of its second, so differences check each order against the one before.
  const auto check = [](const auto& f) {
    const auto derivative = [&](int order, double x) {
      if (order == 0) return f(x);
      const std::array orders{order};
      const TaylorShape shape(orders);
      return f(Taylor(x, shape, 0)).derivative();
    };
    const double h = 1e-5;
    for (int order = 1; order <= 4; ++order) {
      const double slope = (derivative(order - 1, 0.4 + h) - derivative(order - 1, 0.4 - h)) / (2 * h);
      CHECK(relative_error(derivative(order, 0.4), slope) < 1e-7);  // h² times a ratio of derivatives
    }
  };
  using std::acos, std::asin, std::atan, std::cos, std::cosh, std::exp, std::expm1, std::log, std::log1p, std::pow,
      std::sin, std::sinh, std::sqrt, std::tan, std::tanh;
  check([](auto x) { return sin(2 * x) * cos(x) + tan(x); });
  check([](auto x) { return exp(-x * x) / (1 + x) + log(x) + log1p(x) * expm1(x); });
  check([](auto x) { return sqrt(x) + pow(x, 3) + pow(x, x); });
  check([](auto x) { return sinh(x) + 2 * cosh(x) * tanh(3 * x); });
  check([](auto x) { return atan(2 * x) + 3 * asin(x) + acos(x); });
}

}  // namespace mercer::test::core
