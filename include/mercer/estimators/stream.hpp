// What lies behind Accumulator: sums in weight space, with a trend that follows the data.
#pragma once

#include <ios>
#include <mercer/core/precompiled.hpp>
#include <mercer/estimators/estimator.hpp>
#include <mercer/operators/moving_trend.hpp>
#include <mercer/solvers/automatic.hpp>
#include <string>
#include <utility>

namespace mercer {

template <class Scalar>
struct Stream {
  Plan<Scalar> plan;
  /// It has all the terms of the trend. A kernel's own features wait for the first rows to give the dimension.
  weight_space::FeatureModel<Scalar> model = {};
  Index dimension = 0;
  weight_space::Sums sums = {};
  weight_space::Level level = {};             ///< The origin of the sums.
  BoundingBox box = {};                       ///< Only if the trend has terms.
  Rows<Scalar> witnesses = {};                ///< A few rows that see as much of the trend as all do.
  weight_space::ExactRows<Scalar> held = {};  ///< Summed only in a fit, as another stream may repeat them.

  [[nodiscard]] bool has_trend() const { return plan.trend.degree >= 0 || plan.trend.terms; }

  /// Whether γ is zero is all that a ridge's sums need to know of it.
  [[nodiscard]] weight_space::Filling filling() const {
    return {plan.noise, weight_space::streaming_tolerance(model.settings)};
  }
};

/// The numbers that streams must share to be added.
template <class Scalar>
[[nodiscard]] std::string signature_of(const Stream<Scalar>& stream) {
  const Plan<Scalar>& plan = stream.plan;
  const Eigen::IOFormat exactly(Eigen::FullPrecision);
  const auto& inducing = stream.model.inducing;
  return join_text(std::hexfloat, plan.estimator, plan.kernel, plan.noise.value_or(-1), plan.trend.degree,
                   plan.trend.mean, static_cast<bool>(plan.trend.terms), plan.trend.has_known_mean(),
                   (inducing ? Matrix<Scalar>(inducing->values().points()) : Matrix<Scalar>()).format(exactly));
}
MERCER_PRECOMPILE(signature_of);

/// Readies a stream for rows of this dimension within `box`, and rewrites its sums if that moves the trend's terms.
template <class Scalar>
void make_room(Stream<Scalar>& stream, std::string_view call, Index dimension, const BoundingBox& box) {
  auto& model = stream.model;
  if (stream.dimension != 0 && stream.dimension != dimension) {
    throw InvalidInput(call, ": the points have dimension ", dimension, ", but the ",
                       model.inducing ? "inducing points" : "earlier ones", " have dimension ", stream.dimension, ".");
  }
  if (!model.features) model.features = stream.plan.kernel.node().features(dimension);
  if (!model.features) {
    throw InvalidInput(call, ": ", stream.plan.kernel,
                       " is not a finite sum of features, so its data cannot be summed. ",
                       "Use a SpectralKernel, or Vfe with inducing_points.");
  }
  stream.dimension = dimension;
  const bool is_first = stream.sums.totals.rows == 0;
  if (stream.has_trend()) {
    BoundingBox grown = box;
    if (!is_first) grown.include(stream.box);
    TrendBasis trend = all_trend_terms<Scalar>(stream.plan.trend, -1, grown);
    if (!is_first && (trend.centre != model.trend.centre || trend.scale != model.trend.scale)) {
      // The origin is a constant, which is the same term about every box.
      weight_space::change_trend<double>(stream.sums, change_of_terms<double>(model.trend, trend),
                                         stream.sums.origin.tail(trend.all));
    }
    model.trend = std::move(trend);
    stream.box = std::move(grown);
  }
}
MERCER_PRECOMPILE(make_room);

/// Readies the sums for rows about this level. It becomes their origin if its rows are far more precise than the last.
template <class Scalar>
void take_level(Stream<Scalar>& stream, weight_space::Level level) {
  const bool is_first = stream.sums.totals.rows == 0;
  if (!is_first && !(level.noise < 1e-8 * stream.level.noise)) return;
  stream.level = level;
  weight_space::Sums empty = weight_space::empty_sums(stream.model, level.value);
  const Index terms = stream.model.trend.size();
  if (is_first) {
    stream.sums = std::move(empty);
  } else {
    weight_space::change_trend<double>(stream.sums, Eigen::MatrixXd::Identity(terms, terms), empty.origin.tail(terms));
  }
}

template <class Scalar>
void add_to_stream(Stream<Scalar>& stream, const Observations<Scalar>& chunk) {
  if (chunk.size() == 0) return;
  const Plan<Scalar>& plan = stream.plan;
  const std::string call = "Accumulator::add";
  (void)plan.pooled_noise(chunk.pooled_size());
  if (stream.dimension == 0 || stream.dimension == chunk.dimension())
    check_observations(call, plan.kernel.node(), chunk);
  const Rows<Scalar> rows = chunk.rows();
  make_room(stream, call, chunk.dimension(), stream.has_trend() ? bounding_box(rows) : BoundingBox());
  const Observations<Scalar> data = less_known_mean(plan.trend, chunk);
  take_level(stream, weight_space::level_of(stream.model.trend, data));
  Rows<Scalar> witnesses = trend_witnesses(stream.model.trend, stream.witnesses, rows);
  const auto exact = weight_space::exact_rows_of(stream.model, data, plan.noise);
  const Index first = stream.sums.totals.rows;
  weight_space::add_observations(stream.model, stream.filling(),
                                 exact.size() > 0 ? data.select(indices_except(data.size(), exact.numbers)) : data,
                                 stream.sums);
  weight_space::count_repeats(stream.sums.totals, exact.size());
  stream.held.append(exact, first);
  stream.witnesses = std::move(witnesses);
}
MERCER_PRECOMPILE(add_to_stream);

template <class Scalar>
void merge_streams(Stream<Scalar>& stream, Stream<Scalar> other) {
  const std::string call = "Accumulator::operator+=";
  const auto& features = stream.model.features;
  const bool are_comparable = features && other.model.features && stream.dimension == other.dimension;
  if (signature_of(stream) != signature_of(other) ||
      (are_comparable &&
       (features->size() != other.model.modes() || features->eigenvalues() != other.model.features->eigenvalues()))) {
    throw InvalidInput(call, ": the sums come from different estimators. Take both accumulators from one, so that the ",
                       "kernel, noise, trend and inducing points agree.");
  }
  if (other.sums.totals.rows == 0) return;
  make_room(stream, call, other.dimension, other.box);
  make_room(other, call, stream.dimension, stream.box);
  const Index terms = stream.model.trend.all;
  stream.witnesses = trend_witnesses(stream.model.trend, stream.witnesses, other.witnesses);
  stream.held.append(other.held, stream.sums.totals.rows);
  take_level(stream, other.level);
  weight_space::change_trend<double>(other.sums, Eigen::MatrixXd::Identity(terms, terms),
                                     stream.sums.origin.tail(terms));
  weight_space::add_sums<double>(stream.sums, std::move(other.sums));
  weight_space::limit_kept_rows<double>(stream.sums);
}
MERCER_PRECOMPILE(merge_streams);

template <class Scalar>
[[nodiscard]] Model<Scalar> fit_stream(const Stream<Scalar>& stream) {
  const Clock::time_point start = Clock::now();
  const std::string& call = stream.plan.settings.call;
  if (stream.sums.totals.rows == 0) throw InvalidInput(call, ": the sums are empty. Add at least one row.");
  weight_space::FeatureModel<Scalar> model = stream.model;
  weight_space::Sums sums = stream.sums;
  model.trend = seen_trend(call, model.trend, stream.witnesses);
  if (model.trend.size() < model.trend.all) {
    const Eigen::MatrixXd kept =
        gather_rows<double>(Eigen::MatrixXd::Identity(model.trend.all, model.trend.all), model.trend.kept);
    weight_space::change_trend<double>(sums, kept.transpose(),
                                       gather_rows<double>(sums.origin.tail(model.trend.all), model.trend.kept));
  }
  if (!model.inducing) {
    model.reported = reported_solver(model.settings, !sums.pooled.moments.empty() || !sums.own.moments.empty());
  }
  weight_space::Filling filling = stream.filling();
  filling.noise = stream.plan.pooled_noise(sums.totals.pooled_rows);
  weight_space::ExactRows<Scalar> exact{merge_blocks(stream.held.data), stream.held.numbers};
  weight_space::add_held_rows(model, filling, exact, sums);
  weight_space::Fitted<Scalar> fitted = weight_space::fit_sums(model, filling, std::move(sums), filling.noise);
  fitted.state.exact = std::move(exact);
  return model_of<Scalar>(stream.plan, stream.dimension,
                          weight_space::posterior_of(std::move(fitted.state), fitted.factor), start);
}
MERCER_PRECOMPILE(fit_stream);

}  // namespace mercer
