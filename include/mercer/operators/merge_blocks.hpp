// Joins neighbouring blocks of one kind, so that rows added one at a time do not make tiles of one row.
#pragma once

#include <mercer/core/precompiled.hpp>
#include <mercer/operators/observations.hpp>
#include <utility>

namespace mercer {

/// The same rows in the same order, borrowing nothing.
template <class Scalar>
[[nodiscard]] Observations<Scalar> merge_blocks(const Observations<Scalar>& data) {
  using Block = ObservedBlock<Scalar>;
  const auto& blocks = data.blocks();
  Observations<Scalar> merged;
  for (auto first = blocks.begin(); first != blocks.end();) {
    const auto last = std::find_if(first + 1, blocks.end(), [&](const Block& block) {
      return block.functionals.terms() != first->functionals.terms() || block.noise != first->noise ||
             block.is_pooled() != first->is_pooled();
    });
    const auto stacked = [&](const auto& part) {
      Index rows = 0;
      for (auto block = first; block != last; ++block) rows += part(*block).rows();
      Matrix<Scalar> all(rows, part(*first).cols());
      rows = 0;
      for (auto block = first; block != last; rows += part(*block++).rows()) {
        all.middleRows(rows, part(*block).rows()) = part(*block);
      }
      return SharedMatrix<Scalar>(std::move(all));
    };
    merged += Observations<Scalar>(
        last == first + 1
            ? first->owned()
            : Block{{first->functionals.terms(), stacked([](const Block& b) { return b.functionals.points(); }),
                     stacked([](const Block& b) { return b.functionals.coefficients(); })},
                    stacked([](const Block& b) { return b.values.view(); }),
                    first->noise,
                    stacked([](const Block& b) { return b.noise_by_row.view(); })});
    first = last;
  }
  return merged;
}
MERCER_PRECOMPILE(merge_blocks);

}  // namespace mercer
