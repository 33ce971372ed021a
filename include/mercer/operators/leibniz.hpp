// The product rule: an operator applied to f g is Σ (∂^α f) (R_α g).
#pragma once

#include <algorithm>
#include <mercer/operators/functionals.hpp>
#include <utility>
#include <vector>

namespace mercer {

struct LeibnizPart {
  Derivative first;  ///< ∂^α, without a coefficient.
  Terms second;      ///< R_α, which has the operator's coefficients.
};

/// One part for each α that occurs. The terms must not be spectral.
[[nodiscard]] inline std::vector<LeibnizPart> leibniz_parts(const Terms& terms, Index dimension) {
  std::vector<LeibnizPart> parts;
  for (const Term& term : expand_laplacians(terms, dimension)) {
    // Each partial derivative goes to one factor or the other. Expanding again adds up equal terms to binomials.
    const std::vector<int>& axes = term.derivative.axes;
    for (unsigned to_first = 0; to_first < 1U << axes.size(); ++to_first) {
      Derivative first;
      Term second{.scale = term.scale, .coefficient = term.coefficient};
      for (std::size_t k = 0; k < axes.size(); ++k)
        ((to_first >> k) % 2 == 1 ? first : second.derivative).axes.push_back(axes[k]);
      auto part = std::find_if(parts.begin(), parts.end(), [&](const LeibnizPart& p) { return p.first == first; });
      if (part == parts.end()) part = parts.insert(part, {std::move(first), {}});
      require_few_terms(parts.size(), "under the product rule");
      part->second.push_back(std::move(second));
    }
  }
  for (LeibnizPart& part : parts) part.second = expand_laplacians(std::move(part.second), dimension);
  return parts;
}

}  // namespace mercer
