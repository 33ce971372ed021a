// Catch2, version 2 or 3, and the checks that every test uses.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <mercer/core/errors.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/random.hpp>
#include <mercer/core/types.hpp>
#include <string>

namespace mercer::test {

/// The largest difference, over the largest expected entry. Infinite if the sizes differ or anything is NaN.
template <DenseExpression Actual, DenseExpression Expected>
double relative_error(const Actual& actual, const Expected& expected) {
  const Eigen::MatrixXd a = actual.matrix().template cast<double>();
  const Eigen::MatrixXd e = expected.matrix().template cast<double>();
  if (a.rows() != e.rows() || a.cols() != e.cols() || a.hasNaN() || e.hasNaN()) return infinite;
  return a == e ? 0 : (a - e).cwiseAbs().maxCoeff() / e.cwiseAbs().maxCoeff();
}

inline double relative_error(double actual, double expected) {
  return actual == expected ? 0 : std::abs(actual - expected) / std::abs(expected);
}

/// A column of values, or of points in one dimension.
template <class Scalar = double>
Vector<Scalar> column(std::initializer_list<double> values) {
  return Eigen::Map<const Eigen::VectorXd>(values.begin(), std::ssize(values)).cast<Scalar>();
}

/// The message of the `Kind` of error that `call` throws.
template <class Kind, class Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const Kind& error) {
    return error.what();
  }
  return {};
}

/// Sets the number of threads while it lives.
class Threads {
 public:
  explicit Threads(Index count) { set(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { set(before_); }

 private:
  static void set([[maybe_unused]] Index count) {
#ifdef _OPENMP
    omp_set_num_threads(static_cast<int>(count));
#endif
  }

  Index before_ = thread_count();
};

}  // namespace mercer::test

/// Checks that an expression throws `Kind`, with `words` in the message.
#define CHECK_ERROR(Kind, words, ...)                                                           \
  do {                                                                                          \
    const std::string message = ::mercer::test::message_of<Kind>([&] { (void)(__VA_ARGS__); }); \
    CAPTURE(message);                                                                           \
    CHECK(message.find(words) != std::string::npos);                                            \
  } while (false)
