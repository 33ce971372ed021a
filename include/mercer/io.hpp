// Saving and loading models. Needs nlohmann-json, and nanoflann.
#pragma once

#include <filesystem>
#include <istream>
#include <mercer/io/files.hpp>
#include <mercer/io/model.hpp>
#include <mercer/sparse.hpp>
#include <ostream>
#include <utility>

namespace mercer {

/// Any JSON value, kept beside a model for the caller's own use: the names of its columns, for instance.
using Metadata = nlohmann::json;

/// The stream must be in binary mode. Throws ResourceError if it fails.
template <class Scalar>
void save(const Model<Scalar>& model, std::ostream& out, const Metadata& metadata = {}) {
  io::write_model(model, metadata, {out ? out.rdbuf() : nullptr, "the stream"});
}

/// Atomic: after any failure, a file that was there is still whole.
template <class Scalar>
void save(const Model<Scalar>& model, const std::filesystem::path& path, const Metadata& metadata = {}) {
  io::replace_file(path, [&](const io::Sink& sink) { io::write_model(model, metadata, sink); });
}

/// The model in a path or a binary stream. If it holds users' functions, `holders` hand them back: estimators, kernels,
/// Decays, Trends and operators, whose own parameters do not matter. Throws InvalidInput for a file that is truncated,
/// corrupted, foreign, newer or of another scalar, and for a function that is missing or differs.
template <class Scalar = double, class File, class... Holders>
[[nodiscard]] Model<Scalar> load(File&& file, const Holders&... holders) {
  io::UserFunctions<Scalar> functions;
  static_assert((requires { functions.add(holders); } && ...),
                "mercer: hand a function back inside what held it, with the model's scalar: an estimator, a kernel, a "
                "Decay, a Trend or an operator.");
  (functions.add(holders), ...);
  return io::read_from(file, [&](io::Source& source) { return io::read_model<Scalar>(source, std::move(functions)); });
}

/// What `save` was given, from a path or a binary stream, without reading the model. A stream is left after the model.
template <class File>
[[nodiscard]] Metadata load_metadata(File&& file) {
  return io::read_from(file, [](io::Source& source) -> Metadata {
    if (!source.head().contains("metadata")) throw source.damaged("metadata is missing");
    source.seek(source.body_bytes());
    return std::move(source.head()["metadata"]);
  });
}

}  // namespace mercer
