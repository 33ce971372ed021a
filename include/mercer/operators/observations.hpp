// What was seen: y_i = (L f)(x_i) + noise, in blocks that each have an operator and perhaps their own noise.
#pragma once

#include <mercer/core/checks.hpp>
#include <mercer/core/shared_matrix.hpp>
#include <mercer/operators/functionals.hpp>
#include <mercer/operators/operator.hpp>
#include <mercer/operators/rows.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace mercer {

template <class Scalar>
struct ObservedBlock {
  Functionals<Scalar> functionals = {};
  SharedMatrix<Scalar> values = {};        ///< One column.
  std::optional<double> noise = {};        ///< The block's own variance, if it is the same in every row.
  SharedMatrix<Scalar> noise_by_row = {};  ///< One column of variances, or none.

  [[nodiscard]] Index size() const { return functionals.size(); }

  /// True if the rows take the estimator's noise, having none of their own.
  [[nodiscard]] bool is_pooled() const { return !noise && noise_by_row.cols() == 0; }

  /// The noise variance of a row, where the estimator's is `pooled`.
  [[nodiscard]] double noise_at(Index row, double pooled) const {
    return noise_by_row.cols() > 0 ? noise_by_row.view()(row, 0) : noise.value_or(pooled);
  }

  [[nodiscard]] ObservedBlock segment(Index start, Index count) const {
    return {functionals.segment(start, count), values.segment(start, count), noise, noise_by_row.segment(start, count)};
  }

  [[nodiscard]] ObservedBlock select(std::span<const Index> rows) const {
    return {functionals.select(rows), values.select(rows), noise, noise_by_row.select(rows)};
  }

  [[nodiscard]] ObservedBlock owned() const {
    return {functionals.owned(), values.owned(), noise, noise_by_row.owned()};
  }
};

/// Rows are numbered through the blocks in the order in which they were joined.
template <class Scalar_ = double>
class Observations {
 public:
  using Scalar = Scalar_;
  using Block = ObservedBlock<Scalar>;

  Observations() = default;
  explicit Observations(Block block) { append(std::move(block)); }

  /// Every row gets this noise variance in place of the estimator's.
  [[nodiscard]] Observations with_noise(double variance) const {
    require_non_negative("with_noise", "the noise variance", variance);
    return transformed([&](const Block& block, Index) { return Block{block.functionals, block.values, variance}; });
  }

  /// Row i gets the noise variance variances(i), which may be zero. The variances are copied.
  template <DenseExpression Variances>
  [[nodiscard]] Observations with_noise(const Variances& variances) const {
    require_column("with_noise", "the vector of noise variances", variances, size(), "rows");
    const SharedMatrix<Scalar> all = SharedMatrix<Scalar>::of(variances).owned();
    for (Index i = 0; i < all.rows(); ++i) {
      const double variance = all.view()(i, 0);
      if (variance >= 0 && variance < infinite) continue;
      require_non_negative("with_noise", join_text("the noise variance of row ", i), variance);
    }
    return transformed([&](const Block& block, Index start) {
      return Block{block.functionals, block.values, {}, all.segment(start, block.size())};
    });
  }

  /// Every row must be met exactly.
  [[nodiscard]] Observations exact() const { return with_noise(0.0); }

  Observations& operator+=(const Observations& more) {
    for (const Block& block : std::vector<Block>(more.blocks_)) append(block);
    return *this;
  }

  friend Observations operator+(Observations a, const Observations& b) { return a += b; }

  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  [[nodiscard]] Index dimension() const { return blocks_.empty() ? 0 : blocks_.front().functionals.dimension(); }

  [[nodiscard]] Index size() const {
    Index count = 0;
    for (const Block& block : blocks_) count += block.size();
    return count;
  }

  /// How many rows take the estimator's noise.
  [[nodiscard]] Index pooled_size() const {
    Index count = 0;
    for (const Block& block : blocks_) count += block.is_pooled() ? block.size() : 0;
    return count;
  }

  /// True if some row has a noise variance of its own above zero.
  [[nodiscard]] bool has_own_noise() const {
    return std::any_of(blocks_.begin(), blocks_.end(), [](const Block& block) {
      return block.noise.value_or(0) > 0 || (block.noise_by_row.view().array() > 0).any();
    });
  }

  [[nodiscard]] Rows<Scalar> rows() const {
    Rows<Scalar> result;
    for (const Block& block : blocks_) result.append(block.functionals);
    return result;
  }

  /// A copy of all the values.
  [[nodiscard]] Vector<Scalar> values() const {
    return by_row([](const Block& block, Index row) { return block.values.view()(row, 0); });
  }

  /// The noise variance of every row, where the estimator's is `pooled`.
  [[nodiscard]] Vector<Scalar> noise(double pooled) const {
    return by_row([&](const Block& block, Index row) { return block.noise_at(row, pooled); });
  }

  /// 1 for each row that takes the estimator's noise, and 0 for the others.
  [[nodiscard]] Vector<Scalar> pooled_indicator() const {
    return by_row([](const Block& block, Index) { return block.is_pooled(); });
  }

  /// The same rows with other values.
  [[nodiscard]] Observations with_values(const SharedMatrix<Scalar>& y) const {
    return transformed([&](Block block, Index start) {
      block.values = y.segment(start, block.size());
      return block;
    });
  }

  /// The listed rows, which must be in increasing order.
  [[nodiscard]] Observations select(std::span<const Index> sorted_rows) const {
    return transformed([&](const Block& block, Index start) {
      Indices within(std::lower_bound(sorted_rows.begin(), sorted_rows.end(), start),
                     std::lower_bound(sorted_rows.begin(), sorted_rows.end(), start + block.size()));
      for (Index& row : within) row -= start;
      return block.select(within);
    });
  }

  /// A copy that borrows nothing.
  [[nodiscard]] Observations owned() const {
    return transformed([](const Block& block, Index) { return block.owned(); });
  }

  /// The blocks change(block, number of its first row).
  template <class Change>
  [[nodiscard]] Observations transformed(const Change& change) const {
    Observations result;
    Index start = 0;
    for (const Block& block : blocks_) {
      result.append(change(block, start));
      start += block.size();
    }
    return result;
  }

  /// The vector of entry(block, row within it).
  template <class Entry>
  [[nodiscard]] Vector<Scalar> by_row(const Entry& entry) const {
    Vector<Scalar> result(size());
    Index i = 0;
    for (const Block& block : blocks_) {
      for (Index row = 0; row < block.size(); ++row) result(i++) = static_cast<Scalar>(entry(block, row));
    }
    return result;
  }

 private:
  void append(Block block) {
    if (block.size() == 0) return;
    if (!blocks_.empty() && block.functionals.dimension() != dimension()) {
      throw InvalidInput("Observations: a block of dimension ", block.functionals.dimension(),
                         " cannot join blocks of dimension ", dimension(), ".");
    }
    blocks_.push_back(std::move(block));
  }

  std::vector<Block> blocks_;
};

/// Observes y(i) = (op f)(row i of X). Lvalues and views of them are borrowed, and must outlive the result; anything
/// else is owned.
template <DenseExpression Points, DenseExpression Values>
[[nodiscard]] Observations<ScalarOf<Points>> observe(const Operator& op, Points&& X, Values&& y) {
  using Shared = SharedMatrix<ScalarOf<Points>>;
  const Shared points = Shared::of(std::forward<Points>(X));
  const Shared values = Shared::of(std::forward<Values>(y));
  require_column("observe", "y", values.view(), points.rows(), "rows in X");
  require_finite_entries("observe", "y", values.view());
  return Observations<ScalarOf<Points>>({.functionals = place("observe", "X", op, points), .values = values});
}

/// Observes y(i) = f(row i of X).
template <DenseExpression Points, DenseExpression Values>
[[nodiscard]] Observations<ScalarOf<Points>> observe(Points&& X, Values&& y) {
  return observe(identity(), std::forward<Points>(X), std::forward<Values>(y));
}

}  // namespace mercer
