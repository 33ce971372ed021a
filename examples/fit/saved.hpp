// Saves a model with the meaning of its columns in one file, and loads it again.
#pragma once

#include <algorithm>
#include <mercer/io.hpp>
#include <string>

#include "fit/predictor.hpp"

namespace mercer::examples {

// NOLINTNEXTLINE(readability-identifier-naming, modernize-avoid-c-arrays): the macro's own code
NLOHMANN_JSON_SERIALIZE_ENUM(ColumnKind, {{ColumnKind::number, "number"},
                                          {ColumnKind::date, "date"},
                                          {ColumnKind::utc_date, "utc_date"}})

}  // namespace mercer::examples

namespace mercer::examples::fit {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, name, kind, lower, upper, median, unit, used)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schema, inputs, target, observed, noise_column, log_target, radius)

inline void save_predictor(const Predictor& predictor, const std::string& path) {
  save(predictor.model, path,
       {{"fit", 1}, {"schema", predictor.schema}, {"noise", predictor.noise}, {"summary", predictor.summary}});
}

[[nodiscard]] inline bool is_consistent(const Predictor& predictor) {
  const Schema& schema = predictor.schema;
  const Indices used = schema.used();
  const auto is_sound = [](const Input& input) { return input.lower <= input.upper && input.unit > 0; };
  return schema.dimension() == predictor.model.dimension() && predictor.noise >= 0 &&
         std::all_of(schema.inputs.begin(), schema.inputs.end(), is_sound) &&
         (!schema.is_lonlat() || (used.size() >= 2 && used[1] == 1));
}

[[nodiscard]] inline Predictor load_predictor(const std::string& path) {
  const Metadata notes = load_metadata(path);
  if (!notes.contains("fit")) {
    throw InvalidInput(path, " was saved by another program, so it does not name its columns. Load it in C++.");
  }
  if (notes["fit"] != 1) throw InvalidInput(path, " was saved by a newer mercer-fit. Upgrade this one.");
  try {
    Predictor predictor{notes.at("schema").get<Schema>(), load<double>(path), notes.at("noise").get<double>(),
                        notes.at("summary").get<std::string>()};
    if (!is_consistent(predictor)) throw InvalidInput(path, " is damaged: its columns do not suit its model.");
    std::replace_if(
        predictor.summary.begin(), predictor.summary.end(), [](char c) { return is_control(c) && c != '\n'; }, ' ');
    return predictor;
  } catch (const Metadata::exception& error) {
    throw InvalidInput(path, " is damaged: its columns cannot be read. ", error.what());
  }
}

}  // namespace mercer::examples::fit
