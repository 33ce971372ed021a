// The public data sets of docs/data.md, from the folder that MERCER_DATA names.
#pragma once

#include <cstdlib>
#include <fstream>
#include <mercer/core/errors.hpp>
#include <optional>
#include <string>

#include "support/read_table.hpp"

namespace mercer::examples {

/// The path of a data set such as "meuse", if it is there.
[[nodiscard]] inline std::optional<std::string> find_data(const std::string& name) {
  const char* folder = std::getenv("MERCER_DATA");
  if (folder == nullptr) return std::nullopt;
  const std::string path = join_text(folder, "/", name, ".csv");
  return std::ifstream(path) ? std::optional(path) : std::nullopt;
}

[[nodiscard]] inline std::string how_to_get_data(const std::string& name) {
  return join_text("The data set ", name, ".csv is not in the folder that MERCER_DATA names. ",
                   "docs/data.md gives its source and columns: put it in a folder, and set MERCER_DATA to that.");
}

/// All the columns of a data set.
[[nodiscard]] inline Table load_data(const std::string& name) {
  if (const auto path = find_data(name)) return read_table(*path);
  throw ResourceError(how_to_get_data(name));
}

}  // namespace mercer::examples
