// FITC sums an exact row as if k − q were its noise, so it would take a repeat for a new, independent observation. Its
// exact rows are therefore kept beside the sums, to be compared.
#pragma once

#include <cmath>
#include <cstdint>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/duplicates.hpp>
#include <mercer/operators/merge_blocks.hpp>
#include <mercer/solvers/weight_space/accumulate.hpp>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace mercer::weight_space {

template <class Scalar>
struct ExactRows {
  Observations<Scalar> data = {};  ///< They borrow nothing.
  Indices numbers = {};            ///< Among all rows; increasing.

  [[nodiscard]] Index size() const { return std::ssize(numbers); }

  /// `first` is added to the numbers of the new rows.
  void append(const ExactRows& more, Index first) {
    data += more.data;
    for (const Index number : more.numbers) numbers.push_back(first + number);
  }
};

/// Those that need comparing, if `pooled` is the estimator's noise. Only FITC has any.
template <class Scalar>
[[nodiscard]] ExactRows<Scalar> exact_rows_of(const FeatureModel<Scalar>& model, const Observations<Scalar>& data,
                                              std::optional<double> pooled) {
  ExactRows<Scalar> exact;
  if (model.remainder != Remainder::noise) return exact;
  const Vector<Scalar> noise = data.noise(pooled.value_or(0));
  for (Index row = 0; row < noise.size(); ++row) {
    if (noise(row) == 0) exact.numbers.push_back(row);
  }
  if (exact.size() > 0) exact.data = merge_blocks(data.select(exact.numbers).exact());
  return exact;
}
MERCER_PRECOMPILE(exact_rows_of);

/// The places of the rows that repeat an earlier one. Throws InvalidInput if their values differ.
template <class Scalar>
[[nodiscard]] Indices consistent_repeats(const FeatureModel<Scalar>& model, const ExactRows<Scalar>& exact) {
  const Rows<Scalar> rows = exact.data.rows();
  const std::vector<Duplicate> repeats = find_duplicates<Scalar>(rows, Vector<Scalar>::Zero(exact.size()));
  if (repeats.empty()) return {};
  const Vector<Scalar> y = exact.data.values();
  const Vector<Scalar> unit = gram_diagonal(model.inducing->kernel(), rows).cwiseSqrt();
  const auto size = [&](const Vector<Scalar>& v) {
    return (unit.array() > 0).select(v.array().abs() / unit.array(), 0).maxCoeff();
  };
  const double level = level_of(model.trend, exact.data).value;
  const double scale =
      exact_row_scale<Scalar>(size(y), size(exact.data.by_row([&](const ObservedBlock<Scalar>& block, Index row) {
                                return block.values.view()(row, 0) - (block.functionals.is_value() ? level : 0);
                              })));
  Indices places;
  for (const auto& [row, original] : repeats) {
    if (std::abs(y(row) - y(original)) > exact_row_tolerance<Scalar> * scale * unit(row)) {
      throw contradiction(model.settings.call, {exact.numbers[row], exact.numbers[original]}, y(row), y(original));
    }
    places.push_back(row);
  }
  return places;
}
MERCER_PRECOMPILE(consistent_repeats);

/// The hashes of the functionals that are observed more than once.
template <class Scalar>
[[nodiscard]] std::set<std::uint64_t> repeated_functionals(const FeatureModel<Scalar>& model,
                                                           const ExactRows<Scalar>& exact) {
  std::set<std::uint64_t> hashes;
  const Rows<Scalar> rows = exact.data.rows();
  for (const Index place : consistent_repeats(model, exact)) {
    const auto& [start, block] = rows.block_of(place);
    hashes.insert(functional_hash(block, place - start));
  }
  return hashes;
}

/// Counts rows that are exact and say nothing new, as those that a factor drops are counted.
inline void count_repeats(Totals& totals, Index count) {
  totals.rows += count;
  totals.exact_rows += count;
}

/// `more` less its repeats, of its own rows or of those `seen`, which gain its exact rows. It begins at row `first`.
template <class Scalar>
[[nodiscard]] Observations<Scalar> without_repeats(const FeatureModel<Scalar>& model, const Observations<Scalar>& more,
                                                   std::optional<double> pooled, Index first, ExactRows<Scalar>& seen) {
  const ExactRows<Scalar> exact = exact_rows_of(model, more, pooled);
  if (exact.size() == 0) return more;
  seen.append(exact, first);
  seen.data = merge_blocks(seen.data);
  Indices repeats;
  for (const Index place : consistent_repeats(model, seen)) {
    if (seen.numbers[place] >= first) repeats.push_back(seen.numbers[place] - first);
  }
  return more.select(indices_except(more.size(), repeats));
}
MERCER_PRECOMPILE(without_repeats);

/// Adds rows that were held back until all were known, and so far only counted as repeats.
template <class Scalar>
void add_held_rows(const FeatureModel<Scalar>& model, const Filling& filling, const ExactRows<Scalar>& held,
                   Sums& sums) {
  if (held.size() == 0) return;
  const Indices distinct = indices_except(held.size(), consistent_repeats(model, held));
  count_repeats(sums.totals, -std::ssize(distinct));
  const Index first_row = sums.totals.rows;
  const Index first_kept = sums.kept.size();
  add_observations(model, filling, held.data.select(distinct), sums);
  for (RowLabel& label : std::span(sums.kept.labels).subspan(first_kept)) {
    label.number = held.numbers[distinct[label.number - first_row]];
  }
}
MERCER_PRECOMPILE(add_held_rows);

}  // namespace mercer::weight_space
