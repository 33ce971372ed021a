// Exact rows that repeat an earlier one: the same operator at the same point, in any block.
#pragma once

#include <algorithm>
#include <mercer/core/errors.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/operators/rows.hpp>
#include <string_view>
#include <vector>

namespace mercer {

struct Duplicate {
  Index row;
  Index original;  ///< The first row that it repeats.
};

/// The repeats among the rows whose `noise` is zero. Costs a sort.
template <class Scalar>
[[nodiscard]] std::vector<Duplicate> find_duplicates(const Rows<Scalar>& rows, const Vector<Scalar>& noise) {
  std::vector<std::pair<std::vector<double>, Index>> keys;  // what defines the functional, and its row
  std::vector<const Terms*> kinds;
  for (const auto& block : rows) {
    const Functionals<Scalar>& functionals = block.functionals;
    const auto kind = std::find_if(kinds.begin(), kinds.end(),
                                   [&](const Terms* terms) {
                                     return std::is_permutation(terms->begin(), terms->end(),
                                                                functionals.terms().begin(), functionals.terms().end());
                                   }) -
                      kinds.begin();
    if (kind == std::ssize(kinds)) kinds.push_back(&functionals.terms());
    for (Index i = 0; i < functionals.size(); ++i) {
      if (noise(block.start + i) != 0) continue;
      std::vector<double> key(1 + functionals.dimension() + functionals.coefficients().cols());
      auto entry = key.begin();
      *entry++ = static_cast<double>(kind);
      for (Index j = 0; j < functionals.dimension(); ++j) *entry++ = functionals.points()(i, j);
      for (Index j = 0; entry != key.end(); ++j) *entry++ = functionals.coefficients()(i, j);
      keys.emplace_back(std::move(key), block.start + i);
    }
  }
  std::sort(keys.begin(), keys.end());
  std::vector<Duplicate> duplicates;
  for (std::size_t i = 1, first = 0; i < keys.size(); ++i) {
    if (keys[i].first != keys[first].first) first = i;
    if (first != i) duplicates.push_back({keys[i].second, keys[first].second});
  }
  return duplicates;
}
MERCER_PRECOMPILE(find_duplicates);

[[nodiscard]] inline InvalidInput contradiction(std::string_view call, Duplicate rows, double value, double original) {
  return InvalidInput(call, ": rows ", rows.original, " and ", rows.row,
                      " are duplicates, the same operator at the same ", "point, but y is ", original, " and ", value,
                      ". No function passes through both; allow for noise, ", "with SobolevRidge or GaussianProcess.");
}

[[nodiscard]] inline InvalidInput unreachable_row(std::string_view call, Index row, double value) {
  return InvalidInput(call, ": exact row ", row, " asks for ", value, ", but every function of this kernel gives 0 ",
                      "there, as on the edge of a DirichletBox. Take a larger box, and observe the boundary.");
}

/// Throws InvalidInput if a repeat's value differs from its original's by more than allowed(row).
template <class Scalar, class Allowed>
void require_consistent(std::string_view call, const std::vector<Duplicate>& duplicates, const Vector<Scalar>& y,
                        const Allowed& allowed) {
  for (const auto& [row, original] : duplicates) {
    if (std::abs(y(row) - y(original)) <= allowed(row)) continue;
    throw contradiction(call, {row, original}, y(row), y(original));
  }
}

}  // namespace mercer
