// Adds observations to the sums, each block by the cheapest way that is accurate.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/solvers/weight_space/explicit_sums.hpp>
#include <mercer/solvers/weight_space/transform_sums.hpp>
#include <numbers>
#include <utility>
#include <vector>

namespace mercer::weight_space {

/// Identifies the operator and the point of a row.
template <class Scalar>
[[nodiscard]] std::uint64_t functional_hash(const Functionals<Scalar>& rows, Index row) {
  const auto mix = [](std::uint64_t hash, double value) {
    return Random(hash, std::bit_cast<std::uint64_t>(value + 0.0)).bits();  // −0 + 0 is 0
  };
  std::uint64_t hash = 0;
  for (const Term& term : rows.terms()) {
    std::uint64_t part = mix(mix(0, rows.weight(term, row)), term.derivative.symbol(std::numbers::pi));
    for (const int axis : term.derivative.axes) part = mix(part, axis);
    hash += part;
  }
  for (Index axis = 0; axis < rows.dimension(); ++axis) hash = mix(hash, rows.points()(row, axis));
  return hash;
}

/// A constant near the values, about which their sums do not cancel.
struct Level {
  double value = 0;
  double noise = infinite;  ///< The least of the rows that gave it.
};

/// The mean of some of the most precise values: those that a huge noise masks may be anything. 0 unless the trend has
/// a constant.
template <class Scalar>
[[nodiscard]] Level level_of(const TrendBasis& trend, const Observations<Scalar>& data) {
  Level level;
  if (trend.size() == 0 || trend.monomials.empty() || trend.kept[0] != 0) return level;
  for (const ObservedBlock<Scalar>& block : data.blocks()) {
    const double least = block.noise_by_row.cols() > 0 ? block.noise_by_row.view().minCoeff() : block.noise.value_or(0);
    if (!block.functionals.is_value() || !(least < level.noise)) continue;
    level = {0, least};
    for (Index row = 0, count = 0; row < block.size() && count < 1024; ++row) {
      if (block.noise_at(row, 0) > 100 * least) continue;
      level.value += (block.values.view()(row, 0) - level.value) / static_cast<double>(++count);
    }
  }
  return level;
}

/// Sums of no rows, about this constant.
template <class Scalar>
[[nodiscard]] Sums empty_sums(const FeatureModel<Scalar>& model, double level = 0) {
  Sums sums{.origin = Eigen::VectorXd::Zero(model.unknowns()),
            .trend_gram = Eigen::MatrixXd::Zero(model.trend.size(), model.trend.size())};
  if (level != 0) sums.origin(model.modes()) = level;
  return sums;
}

namespace detail {

/// Decides for each block whether its rows are kept as they are, summed by the fast transform, or summed explicitly.
template <class Scalar>
class Filler {
  using Block = ObservedBlock<Scalar>;

 public:
  Filler(const FeatureModel<Scalar>& model, const Filling& filling, Index rows, const Sums& earlier)
      : pass_{model, filling, rows, empty_sums(model)}, earlier_(earlier) {
    pass_.sums.origin = earlier.origin;
  }

  [[nodiscard]] Sums sums() && { return std::move(pass_.sums); }

  void add(const Block& block) {
    if (block.noise_by_row.cols() == 0) {
      const bool exact = (block.is_pooled() ? pass_.filling.noise : block.noise) == 0.0;
      exact ? add_without_noise(block, {}) : add_noisy(block, {}, pass_.model.remainder);
      pass_.sums.totals.pooled_rows += block.is_pooled() ? block.size() : 0;
      pass_.sums.totals.rows_with_noise += block.noise > 0.0 ? block.size() : 0;
    } else {
      const auto [exact, noisy] = split(block);
      if (!exact.empty()) add_without_noise(block.select(exact), exact);
      if (!exact.empty() && !noisy.empty()) add_noisy(block.select(noisy), noisy, pass_.model.remainder);
      if (exact.empty()) add_noisy(block, {}, pass_.model.remainder);
      pass_.sums.totals.rows_with_noise += block.size() - std::ssize(exact);
    }
    pass_.sums.totals.rows += block.size();
  }

 private:
  [[nodiscard]] const Settings& settings() const { return pass_.model.settings; }

  /// The rows with no noise and, if there are any, the others.
  [[nodiscard]] static std::pair<Indices, Indices> split(const Block& block) {
    std::pair<Indices, Indices> parts;
    if (block.noise_by_row.view().minCoeff() > 0) return parts;
    for (Index i = 0; i < block.size(); ++i) (block.noise_at(i, 0) > 0 ? parts.second : parts.first).push_back(i);
    return parts;
  }

  /// `places` are those of the rows in the caller's block, if they are not all of it.
  void add_without_noise(Block block, const Indices& places) {
    if (pass_.model.remainder == Remainder::ignored) return keep_exact(block, places);
    Matrix<Scalar> left = remainders(*pass_.model.inducing, block.functionals).template cast<Scalar>();
    if (left.maxCoeff() > 0 && pass_.model.remainder == Remainder::penalised) pass_.sums.totals.remainder = infinite;
    if (left.maxCoeff() == 0 || pass_.model.remainder == Remainder::penalised) return keep_exact(block, places);
    block.noise_by_row = SharedMatrix<Scalar>(std::move(left));
    const auto [exact, noisy] = split(block);
    const auto in_caller = [&](Indices rows) {
      for (Index& row : rows) row = places.empty() ? row : places[row];
      return rows;
    };
    if (exact.empty()) return add_noisy(block, places, Remainder::ignored);
    keep_exact(block.select(exact), in_caller(exact));
    add_noisy(block.select(noisy), in_caller(noisy), Remainder::ignored);
  }

  void keep_exact(const Block& block, const Indices& places) {
    const Index count = earlier_.totals.exact_rows + pass_.sums.totals.exact_rows + block.size();
    // Rows beyond the unknowns can only repeat what the others say, and are checked only while that is quick.
    if (count >= pass_.width() && matrix_bytes<double>(count, pass_.width()) > 0x1p28) {
      throw InvalidInput(settings().call, ": there are more exact conditions (", count, ") than modes (", pass_.modes(),
                         "). Take more modes, or allow for noise.");
    }
    keep(block, places, Noise::exact, Remainder::ignored);
    pass_.sums.totals.exact_rows += block.size();
  }

  void add_noisy(const Block& block, const Indices& places, Remainder remainder) {
    const Noise noise = block.is_pooled() && remainder != Remainder::noise ? Noise::pooled : Noise::own;
    NormalSums& normal = noise == Noise::pooled ? pass_.sums.pooled : pass_.sums.own;
    if (noise == Noise::own) pass_.sums.totals.weighted_rows += block.size();
    const double explicit_work = linalg::product_work(block.size(), pass_.modes(), pass_.modes() + 100) / 2;
    const bool fast = !pass_.filling.orthogonal &&
                      (pass_.modes() > 256 || (pass_.modes() > 8 && explicit_work > 2e7)) &&
                      pass_.model.features->has_fast_transform(block.functionals);
    if (pass_.filling.orthogonal ? block.size() <= pass_.width() : is_worth_keeping(block, fast)) {
      keep(block, places, noise, remainder);
    } else if (fast) {
      add_by_transform(pass_, block, normal);
    } else {
      add_explicitly(pass_, block, noise, remainder, normal);
    }
  }

  /// A kept block is part of the preconditioner however much it says, and may be any number of times more precise than
  /// the other rows.
  [[nodiscard]] bool is_worth_keeping(const Block& block, bool fast) const {
    const Index count = earlier_.kept.noisy_size() + pass_.sums.kept.noisy_size() + block.size();
    if (count > most_kept_rows(pass_.modes())) return false;
    if (!fast) return block.is_pooled() ? pass_.modes() > 512 && 4 * count <= pass_.modes() : true;
    const bool stands_out = block.is_pooled() ? pass_.modes() > 1024 && 16 * block.size() <= pass_.rows : count <= 2048;
    return stands_out && kept_bytes(block) <= allowed_memory(settings().memory_limit) / 2;
  }

  /// The rows, and their copies while they are factored.
  [[nodiscard]] double kept_bytes(const Block& block) const {
    return 4 * matrix_bytes<double>(earlier_.kept.size() + pass_.sums.kept.size() + block.size(), pass_.width());
  }

  void keep(const Block& block, const Indices& places, Noise noise, Remainder remainder) {
    require_memory(settings().call, "the matrix of the exact or precise rows", kept_bytes(block),
                   settings().memory_limit, "Take fewer modes or fewer such rows, or use Solver::dense.");
    Share share;
    Eigen::MatrixXd rows;
    fill_rows(pass_, block, noise, remainder, rows, share);
    std::vector<RowLabel> labels(block.size());
    for (Index i = 0; i < block.size(); ++i) {
      labels[i] = {noise, pass_.sums.totals.rows + (places.empty() ? i : places[i]),
                   functional_hash(block.functionals, i), block.values.view()(i, 0)};
    }
    keep_rows<double>(pass_.sums.kept, rows.transpose(), labels);
    pass_.add_totals(share);
  }

  Pass<Scalar> pass_;
  const Sums& earlier_;  // what the pass will be added to
};

}  // namespace detail

/// Adds checked observations, less any known mean. If it throws, the sums are as they were.
template <class Scalar>
void add_observations(const FeatureModel<Scalar>& model, const Filling& filling, const Observations<Scalar>& data,
                      Sums& sums) {
  detail::Filler<Scalar> filler(model, filling, data.size(), sums);
  for (const ObservedBlock<Scalar>& block : data.blocks()) filler.add(block);
  add_sums<double>(sums, std::move(filler).sums());
}
MERCER_PRECOMPILE(add_observations);

}  // namespace mercer::weight_space
