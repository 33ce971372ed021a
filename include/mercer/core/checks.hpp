// Checks on arguments. Each is written so that NaN fails it, and `call` names the user's call in the message.
#pragma once

#include <cmath>
#include <mercer/core/errors.hpp>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/types.hpp>
#include <string_view>

namespace mercer {

inline void require_finite(std::string_view call, std::string_view name, double value) {
  if (!std::isfinite(value)) throw InvalidInput(call, ": ", name, " is ", value, ", but it must be finite.");
}

inline void require_positive(std::string_view call, std::string_view name, double value) {
  if (!(value > 0 && value < infinite)) {
    throw InvalidInput(call, ": ", name, " is ", value, ", but it must be positive and finite.");
  }
}

inline void require_non_negative(std::string_view call, std::string_view name, double value) {
  if (!(value >= 0 && value < infinite)) {
    throw InvalidInput(call, ": ", name, " is ", value, ", but it must be finite and not negative.");
  }
}

inline void require_at_least(std::string_view call, std::string_view name, Index value, Index least) {
  if (value < least) throw InvalidInput(call, ": ", name, " is ", value, ", but it must be at least ", least, ".");
}

inline void require_within(std::string_view call, std::string_view name, Index value, Index least, Index most) {
  require_at_least(call, name, value, least);
  if (value > most) throw InvalidInput(call, ": ", name, " is ", value, ", but it must be at most ", most, ".");
}

/// Requires a column with one entry for each of `size` things, which `things` names.
template <DenseExpression T>
void require_column(std::string_view call, std::string_view name, const T& values, Index size,
                    std::string_view things = "points") {
  if (values.rows() != size || (values.cols() != 1 && size != 0)) {
    throw InvalidInput(call, ": ", name, " has size ", values.rows(), " x ", values.cols(), ", but there are ", size,
                       " ", things, ". Give one column with an entry for each.");
  }
}

/// A view of a matrix, map or block as it lies in memory.
template <DenseExpression T>
[[nodiscard]] View<ScalarOf<T>> view_of(const T& values) {
  return {values.data(), values.rows(), values.cols(), {values.colStride(), values.rowStride()}};
}

/// Throws InvalidInput, naming the first row, unless every entry is finite. Runs at the speed of memory.
template <class Scalar>
void require_finite_entries(std::string_view call, std::string_view name, const View<Scalar>& values) {
  // 0·x is NaN exactly when x is not finite, and a sum vectorises where a test would not.
  const auto finite = [](const Scalar* first, Index size) {
    return (Eigen::Map<const Vector<Scalar>>(first, size) * Scalar(0)).sum() == 0;
  };
  const Index columns = values.cols();
  parallel_blocks(values.rows(), Index{1} << 16, 4 * static_cast<double>(values.size()), [&](Index start, Index size) {
    const Scalar* first = values.data() + start * values.innerStride();
    bool cleared = values.innerStride() == 1;
    for (Index j = 0; j < columns && cleared; ++j) cleared = finite(first + j * values.outerStride(), size);
    if (values.outerStride() == 1 && values.innerStride() == columns) cleared = finite(first, size * columns);
    for (Index i = start; i < start + size && !cleared; ++i) {
      for (Index j = 0; j < columns; ++j) {
        if (std::isfinite(values(i, j))) continue;
        throw InvalidInput(call, ": ", name, "(", i, columns > 1 ? join_text(", ", j) : "", ") is ",
                           std::isnan(values(i, j)) ? "NaN" : "infinite", ". Remove row ", i,
                           ", or give it a finite value.");
      }
    }
  });
}
MERCER_PRECOMPILE(require_finite_entries);

}  // namespace mercer
