// Sums over data that arrive in chunks, or on several threads, and need not fit in memory.
#pragma once

#include <mercer/estimators/stream.hpp>
#include <utility>

namespace mercer {

/// From an estimator's `accumulator()`. A value, whose size does not grow with the noisy rows added; exact rows are
/// kept. A call that throws leaves it with the rows it had. Give each thread its own, and add them at the end.
template <class Scalar_ = double>
class Accumulator {
 public:
  using Scalar = Scalar_;

  explicit Accumulator(Stream<Scalar> stream) : stream_(std::move(stream)) {}

  /// Borrows nothing from the chunk.
  Accumulator& add(const Observations<Scalar>& chunk) {
    add_to_stream(stream_, chunk);
    return *this;
  }

  /// Adds the rows of another accumulator from the same estimator.
  Accumulator& operator+=(const Accumulator& other) {
    merge_streams(stream_, other.stream_);
    return *this;
  }

  friend Accumulator operator+(Accumulator a, const Accumulator& b) { return a += b; }

  /// The model of all the rows so far. More can be added afterwards.
  [[nodiscard]] Model<Scalar> fit() const { return fit_stream(stream_); }

  /// The number of rows so far.
  [[nodiscard]] Index size() const { return stream_.sums.totals.rows; }

  [[nodiscard]] const Stream<Scalar>& stream() const { return stream_; }

 private:
  Stream<Scalar> stream_;
};

}  // namespace mercer
