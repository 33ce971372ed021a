// A whole model in a file.
#pragma once

#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/estimators/model.hpp>
#include <mercer/io/function_space.hpp>
#include <mercer/io/kernels.hpp>
#include <mercer/io/vecchia.hpp>
#include <mercer/io/weight_space.hpp>
#include <mercer/io/wrapped.hpp>
#include <string>
#include <utility>

namespace mercer::io {

template <class Scalar>
inline constexpr std::string_view scalar_name = std::is_same_v<Scalar, float> ? "float" : "double";

/// Moves points of the unit cube into a kernel's box or onto its sphere. False if it has neither.
// NOLINTNEXTLINE(misc-no-recursion): a description is a tree.
inline bool move_into_domain(const Description& kernel, Eigen::MatrixXd& points) {
  if (kernel.name == "on_columns") return false;
  if (kernel.name == "Sphere") {
    points.rowwise().normalize();
    return true;
  }
  if (kernel.fields.empty() || kernel.fields[0].name != "lower") {
    return std::any_of(kernel.parts.begin(), kernel.parts.end(),
                       [&](const Description& part) { return move_into_domain(part, points); });
  }
  for (Index axis = 0; axis < points.cols(); ++axis) {
    const double lower = kernel["lower"][axis];
    points.col(axis) = lower + (kernel["upper"][axis] - lower) * points.col(axis).array();
  }
  return true;
}

/// Points at which users' functions should have a meaning: some of the rows or, if none was kept, a guess.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd probes_for(const ModelState<Scalar>& model) {
  const Solution<Scalar>& solution = model.solution();
  const auto* bounded = dynamic_cast<const BoundedPosterior<Scalar>*>(model.posterior.get());
  const Observations<Scalar>* data = bounded ? &bounded->fit().active : model.posterior->data();
  const Rows<Scalar> rows =
      data ? data->rows() : Functionals<Scalar>(SharedMatrix<Scalar>(view_of(solution.inducing_points)));
  if (rows.size() > 0) return rows.select(spread_indices(rows.size())).points().template cast<double>();
  Eigen::MatrixXd points = random_uniform<double>(probe_count, model.dimension, 0);
  if (const auto* stationary = dynamic_cast<const StationaryPosterior<Scalar>*>(model.posterior.get())) {
    const BoundingBox& box = stationary->fit().grid.data;
    return (points * box.extent().asDiagonal()).rowwise() + box.lower.transpose();
  }
  if (move_into_domain(model.kernel.describe(), points) || solution.trend.centre.size() == 0) return points;
  return ((2 * points.array() - 1).matrix() * solution.trend.scale.asDiagonal()).rowwise() +
         solution.trend.centre.transpose();
}

/// Writes the posterior if it is a `Kind`, or reads it if the file's is called `name`. False if it is not.
template <class Kind, class Scalar>
bool transfer_as(const Entry& entry, const std::string& name, PosteriorPointer<Scalar>& posterior,
                 Context<Scalar>& context) {
  const auto* written = dynamic_cast<const Kind*>(posterior.get());
  if (!entry.has(name, written != nullptr)) return false;
  PosteriorPointer<Scalar> read = transfer_posterior(entry[name], written, context);
  if (read) posterior = std::move(read);
  return true;
}

template <class Scalar>
void transfer(const Entry& entry, ModelState<Scalar>& model, Context<Scalar> context) {
  constexpr FunctionKind mean{"the mean of Trend::known", "Trend::known(function)"};
  entry["estimator"].value(model.estimator);
  entry["is_penalised"].value(model.is_penalised);
  entry["has_noise"].value(model.has_noise);
  transfer(entry["report"], model.report);
  entry["probes"].matrix(context.probes);
  entry["probes"].require(context.probes.size() > 0 && context.probes.rows() <= probe_count, "has the wrong size");
  model.dimension = context.dimension();

  context.kernel = KernelTransfer<Scalar>(entry["kernel"], context, context.probes, model.kernel.pointer()).run();
  model.kernel = AnyKernel<Scalar>(context.kernel);
  entry["known_mean"].finite(model.trend.mean);
  transfer_function<Scalar>(entry, "known_function", mean, model.trend.mean_function, context.functions.trend_means,
                            context.probes);

  const Entry posterior = entry["posterior"];
  posterior.require(
      transfer_as<GramPosterior<Scalar>>(posterior, "gram", model.posterior, context) ||
          transfer_as<weight_space::WeightPosterior<Scalar>>(posterior, "weights", model.posterior, context) ||
          transfer_as<VariationalPosterior<Scalar>>(posterior, "variational", model.posterior, context) ||
          transfer_as<StationaryPosterior<Scalar>>(posterior, "stationary", model.posterior, context) ||
          transfer_as<VecchiaPosterior<Scalar>>(posterior, "vecchia", model.posterior, context) ||
          transfer_as<BoundedPosterior<Scalar>>(posterior, "bounded", model.posterior, context),
      "is of no known kind");
}

template <class Scalar>
void write_model(const Model<Scalar>& model, const Json& metadata, const Sink& sink) {
  const Context<Scalar> context{.probes = probes_for(model.state())};
  const auto run = [&](Pass& pass) {
    Json head = {{"scalar", scalar_name<Scalar>}, {"metadata", metadata}};
    ModelState<Scalar> state = model.state();
    transfer(Entry(pass, head)["model"], state, context);
    return head;
  };
  Pass describing;
  const Json head = run(describing);
  sink.write_head(head, describing.bytes);
  Pass writing{.sink = &sink};
  run(writing);
  if (sink.stream->pubsync() != 0) throw sink.failure();
}
MERCER_PRECOMPILE(write_model);

/// Leaves the stream just after the model.
template <class Scalar>
[[nodiscard]] Model<Scalar> read_model(Source& source, UserFunctions<Scalar> functions) {
  Pass pass{.source = &source};
  const Entry head(pass, source.head());
  std::string scalar;
  head["scalar"].value(scalar);
  head["scalar"].require(scalar == scalar_name<float> || scalar == scalar_name<double>, "is not float or double");
  if (scalar != scalar_name<Scalar>) {
    throw Refusal("load: the model in ", source.name(), " has the scalar ", scalar, ", not ", scalar_name<Scalar>,
                  ". Call load<", scalar, ">.");
  }
  source.require_room("the model in", static_cast<double>(source.body_bytes()));
  ModelState<Scalar> model{{}, AnyKernel<Scalar>(nullptr)};
  try {
    transfer(head["model"], model, Context<Scalar>{std::move(functions)});
  } catch (const Refusal&) {
    throw;
  } catch (const ResourceError&) {
    throw;
  } catch (const Error& error) {
    throw source.damaged(join_text("what it describes is refused (", error.what(), ")"));
  }
  source.seek(source.body_bytes());
  return Model<Scalar>(std::make_shared<const ModelState<Scalar>>(std::move(model)));
}
MERCER_PRECOMPILE(read_model);

}  // namespace mercer::io
