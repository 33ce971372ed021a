// Blocks of functionals, numbered as one sequence: the rows, or the columns, of a Gram matrix.
#pragma once

#include <algorithm>
#include <mercer/core/types.hpp>
#include <mercer/operators/functionals.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer {

template <class Scalar>
class Rows {
 public:
  struct Block {
    Index start;
    Functionals<Scalar> functionals;
  };

  Rows() = default;
  Rows(Functionals<Scalar> block) { append(std::move(block)); }

  void append(Functionals<Scalar> block) {
    if (block.size() > 0) blocks_.push_back({size(), std::move(block)});
  }

  void append(const Rows& more) {
    for (const Block& block : more) append(block.functionals);
  }

  [[nodiscard]] Index size() const {
    return blocks_.empty() ? 0 : blocks_.back().start + blocks_.back().functionals.size();
  }
  [[nodiscard]] Index dimension() const { return blocks_.empty() ? 0 : blocks_.front().functionals.dimension(); }
  [[nodiscard]] auto begin() const { return blocks_.begin(); }
  [[nodiscard]] auto end() const { return blocks_.end(); }

  [[nodiscard]] const Block& block_of(Index row) const {
    return *(std::upper_bound(begin(), end(), row, [](Index i, const Block& block) { return i < block.start; }) - 1);
  }

  [[nodiscard]] Rows segment(Index first, Index count) const {
    Rows result;
    for (const auto& [start, block] : blocks_) {
      const Index from = std::max(first, start);
      const Index to = std::min(first + count, start + block.size());
      if (from < to) result.append(block.segment(from - start, to - from));
    }
    return result;
  }

  /// The listed rows in the listed order. Each change of block starts a new one, so sorted lists are the fastest.
  [[nodiscard]] Rows select(std::span<const Index> rows) const {
    Rows result;
    Indices run;
    for (auto row = rows.begin(); row != rows.end(); run.clear()) {
      const auto& [start, block] = block_of(*row);
      for (; row != rows.end() && *row >= start && *row < start + block.size(); ++row) run.push_back(*row - start);
      result.append(block.select(run));
    }
    return result;
  }

  /// A copy of all the points.
  [[nodiscard]] Matrix<Scalar> points() const {
    Matrix<Scalar> X(size(), dimension());
    for (const auto& [start, block] : blocks_) X.middleRows(start, block.size()) = block.points();
    return X;
  }

 private:
  std::vector<Block> blocks_;
};

}  // namespace mercer
