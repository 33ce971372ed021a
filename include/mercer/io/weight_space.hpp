// The posterior in weight space, in a file: its sums and coefficients. Its factor is computed again on first use.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/io/kernels.hpp>
#include <mercer/io/solution.hpp>
#include <mercer/solvers/weight_space/posterior.hpp>
#include <utility>

namespace mercer::io {

template <class Scalar>
void transfer(const Entry& entry, weight_space::NormalSums& sums, const weight_space::FeatureModel<Scalar>& model,
              const Context<Scalar>& context) {
  entry["border"].matrix(sums.border, {model.unknowns() + 1, model.trend.size() + 1});
  if (entry.has("dense", sums.dense.size() > 0)) entry["dense"].matrix(sums.dense, {model.modes(), model.modes()});
  entry["moments"].list(sums.moments, [&](const Entry& item, weight_space::Moments& moments) {
    transfer(item["terms"], moments.terms, 0, context);
    item["values"].matrix(moments.values);
    if (!entry.is_reading()) return;
    const Functionals<Scalar> row = value_at<Scalar>(context.probes.row(0).transpose()).with_terms(moments.terms);
    item.require(model.features->has_fast_transform(row), "belongs to no fast transform");
    (void)model.features->structured_normal(moments.terms, moments.values);  // it checks their number
  });
}

inline void transfer(const Entry& entry, weight_space::KeptRows& kept, Index unknowns) {
  using weight_space::Noise;
  using weight_space::RowLabel;
  entry["columns"].matrix(kept.columns, {unknowns + 1, any_size});
  const Index count = kept.columns.cols();
  entry["noise"].members<int>(kept.labels, &RowLabel::noise, count);
  entry["number"].members<Index>(kept.labels, &RowLabel::number, count);
  entry["hash"].members<std::uint64_t>(kept.labels, &RowLabel::functional, count);
  entry["value"].members<double>(kept.labels, &RowLabel::value, count);
  for (const RowLabel& label : kept.labels) {
    entry.require(
        label.noise >= Noise::exact && label.noise <= Noise::own && label.number >= -1 && label.number <= largest_count,
        "has a label out of range");
  }
}

inline void transfer(const Entry& entry, weight_space::Totals& totals) {
  entry["rows"].within(totals.rows, 1, largest_count);
  entry["pooled_rows"].within(totals.pooled_rows, 0, totals.rows);
  entry["rows_with_noise"].within(totals.rows_with_noise, 0, totals.rows);
  entry["weighted_rows"].within(totals.weighted_rows, 0, totals.rows);
  entry["exact_rows"].within(totals.exact_rows, 0, totals.rows);
  entry["log_noise"].finite(totals.log_noise);
  entry["remainder"].within(totals.remainder, 0, infinite);
  entry["transform_error"].within(totals.transform_error, 0, 1);
}

template <class Scalar>
void transfer(const Entry& entry, weight_space::Sums& sums, const weight_space::FeatureModel<Scalar>& model,
              const Context<Scalar>& context) {
  entry["origin"].matrix(sums.origin, {model.unknowns()});
  if (entry.has("pooled", !sums.pooled.empty())) transfer(entry["pooled"], sums.pooled, model, context);
  if (entry.has("own", !sums.own.empty())) transfer(entry["own"], sums.own, model, context);
  if (entry.has("kept", sums.kept.size() > 0)) transfer(entry["kept"], sums.kept, model.unknowns());
  entry["trend_gram"].matrix(sums.trend_gram, {model.trend.size(), model.trend.size()});
  transfer(entry["totals"], sums.totals);
}

template <class Scalar>
void transfer(const Entry& entry, InducingPointer<Scalar>& inducing, const Context<Scalar>& context) {
  Matrix<Scalar> points = inducing ? Matrix<Scalar>(inducing->values().points()) : Matrix<Scalar>();
  Indices listed = inducing ? inducing->listed() : Indices();
  Eigen::MatrixXd L;
  entry["points"].matrix(points, {any_size, context.dimension()});
  entry["factor"].matrix(inducing ? to_write(inducing->factor()) : L, {points.rows(), points.rows()});
  entry["listed"].distinct_indices(listed, points.rows(), points.rows());
  if (inducing) return;
  entry.require(points.rows() > 0, "has no points");
  inducing = std::make_shared<const InducingFeatures<Scalar>>(context.kernel, std::move(points), std::move(L), listed);
  context.kernel->check("load", inducing->values(), 0);
}

/// All but the trend, which the solution has.
template <class Scalar>
void transfer(const Entry& entry, weight_space::FeatureModel<Scalar>& model, Context<Scalar>& context) {
  transfer(entry["settings"], model.settings);
  transfer(entry["reported"], model.reported);
  if (entry.has("inducing", model.inducing != nullptr)) {
    transfer(entry["inducing"], model.inducing, context);
    entry["remainder"].choice(model.remainder, {"ignored", "noise", "penalised"});
  }
  std::shared_ptr<const FeatureSource<Scalar>> features = model.inducing;
  if (!features) features = context.kernel->features(context.dimension());
  entry.require(features != nullptr, "has no features");
  if (entry.is_reading()) model.features = std::move(features);
}

template <class Scalar>
void transfer(const Entry& entry, weight_space::State<Scalar>& state, Context<Scalar>& context) {
  weight_space::FeatureModel<Scalar>& model = state.model;
  transfer(entry, model, context);
  transfer(entry["solution"], state.solution, model.modes(), context);
  if (entry.is_reading()) model.trend = state.solution.trend;
  entry["coefficients"].matrix(state.coefficients, {model.unknowns(), 1});
  entry["factored_modes"].within(state.low, 0, model.modes());

  const Entry filling = entry["filling"];
  filling.optional("noise", state.filling.noise, [](const Entry& item, double& noise) { item.finite(noise, 0); });
  filling["tolerance"].within(state.filling.tolerance, 0, 1);
  filling["orthogonal"].value(state.filling.orthogonal);

  weight_space::Sums sums;
  transfer(entry["sums"], state.sums ? to_write(*state.sums) : sums, model, context);
  if (entry.is_reading()) state.sums = std::make_shared<const weight_space::Sums>(std::move(sums));
  entry.optional("data", state.data, [&](const Entry& item, Observations<Scalar>& data) {
    transfer(item, data, context);
    item.require(data.size() == state.sums->totals.rows, "has the wrong number of rows");
  });
  if (!entry.has("exact", state.exact.size() > 0)) return;
  const Entry exact = entry["exact"];
  exact.require(model.remainder == weight_space::Remainder::noise, "belongs to no Fitc");
  transfer(exact["data"], state.exact.data, context);
  exact["numbers"].indices(state.exact.numbers, state.exact.data.size(), state.sums->totals.rows);
}

template <class Scalar>
PosteriorPointer<Scalar> transfer_posterior(const Entry& entry, const weight_space::WeightPosterior<Scalar>* written,
                                            Context<Scalar>& context) {
  weight_space::State<Scalar> read;
  transfer(entry, written ? to_write(written->state()) : read, context);
  return written ? nullptr : weight_space::posterior_of(std::move(read));
}

}  // namespace mercer::io
