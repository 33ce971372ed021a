// The public data sets, for tests that skip visibly without them.
#pragma once

#include <optional>
#include <string>

#include "../../examples/support/data.hpp"
#include "support/test.hpp"

namespace mercer::test {

using examples::Table;

/// Use as `const auto meuse = load_or_skip("meuse"); if (!meuse) return;`.
inline std::optional<Table> load_or_skip(const std::string& name) {
  if (examples::find_data(name)) return examples::load_data(name);
  WARN("Skipped. " << examples::how_to_get_data(name));
  return std::nullopt;
}

}  // namespace mercer::test
