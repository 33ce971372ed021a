// The scores by which parameters can be chosen.
#pragma once

#include <array>
#include <cstddef>
#include <ostream>
#include <string_view>

namespace mercer {

enum class Criterion {
  likelihood,     ///< The marginal likelihood: restricted with a trend, and an approximate estimator's own.
  leave_one_out,  ///< The log density of each row, given all the others.
  gcv,            ///< Generalised cross-validation, over the rows that take the estimator's noise.
};

inline std::ostream& operator<<(std::ostream& out, Criterion criterion) {
  constexpr std::array<std::string_view, 3> names = {"likelihood", "leave_one_out", "gcv"};
  return out << names.at(static_cast<std::size_t>(criterion));
}

}  // namespace mercer
