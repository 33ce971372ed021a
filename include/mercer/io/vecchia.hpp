// Vecchia's posterior in a file. Its orders and factors define the approximation, so they are all kept.
#pragma once

#include <memory>
#include <mercer/io/solution.hpp>
#include <mercer/solvers/vecchia/posterior.hpp>
#include <utility>

namespace mercer::io {

/// A sequence whose rows are known, and its factor.
template <class Scalar>
void transfer(const Entry& entry, Sequence<Scalar>& sequence, linalg::Conditionals& factor) {
  entry["order"].distinct_indices(sequence.order, any_size, sequence.rows.size());
  const Index n = sequence.size();
  entry.require(n > 0, "is empty");
  entry["coordinates"].matrix(sequence.points, {sequence.rows.dimension(), n});
  entry["parents"].matrix(factor.parents, {any_size, n});
  entry["weights"].matrix(factor.weights, {factor.parents.rows(), n});
  entry["variances"].matrix(factor.variances, {n});
  entry.require(factor.parents.rows() > 0 && factor.variances.minCoeff() >= 0, "is no factor");
  for (Index i = 0; i < n; ++i) {
    const auto parents = factor.parents.col(i);
    entry.require(parents.minCoeff() >= 0 && parents.maxCoeff() < std::max<Index>(i, 1), "has a parent out of range");
  }
}

template <class Scalar>
void transfer(const Entry& entry, VecchiaSystem<Scalar>& system, const Context<Scalar>& context) {
  const Index n = system.observed.rows.size();
  transfer(entry["settings"], system.settings);
  entry["neighbours"].within(system.neighbours, 1, n);
  entry["centre"].matrix(system.metric.centre, {context.dimension()});
  entry["lengths"].matrix(system.metric.lengths, {.rows = context.dimension(), .may_be_infinite = true});
  entry.require(system.metric.lengths.minCoeff() > 0, "has a length that is not positive");
  entry["duplicates"].members<Index>(system.duplicates, &Duplicate::row, any_size);
  entry["originals"].members<Index>(system.duplicates, &Duplicate::original, std::ssize(system.duplicates));
  for (const auto& [row, original] : system.duplicates) {
    entry.require(original >= 0 && original < row && row < n, "has a duplicate out of range");
  }
  entry["deviation"].matrix(system.deviation, {n});
  entry["unresolved"].count(system.unresolved);

  transfer(entry["observed"], system.observed, system.observed_factor);
  entry["observed"]["noise"].matrix(system.observed.noise, {n});
  transfer(entry["latent"]["rows"], system.latent.rows, context);
  transfer(entry["latent"], system.latent, system.latent_factor);
  entry["node_of"].indices(system.node_of, system.observed.size(), system.latent.size());
  entry.require(system.observed_factor.parents.rows() == std::min(system.neighbours, system.observed.size()),
                "has the wrong number of neighbours");

  const Index p = system.trend.size();
  if (p == 0) return;
  entry["trend_basis"].matrix(system.trend_basis, {p, p});
  entry["trend_weights"].matrix(system.trend_weights, {p, system.observed.size()});
  entry["trend_field"].matrix(system.trend_field, {p, system.latent.size()});
}

template <class Scalar>
PosteriorPointer<Scalar> transfer_posterior(const Entry& entry, const VecchiaPosterior<Scalar>* written,
                                            Context<Scalar>& context) {
  VecchiaState<Scalar> read;
  VecchiaState<Scalar>& state = written ? to_write(written->state()) : read;
  transfer(entry["data"], state.data, context);
  transfer(entry["solution"], state.solution, state.data.size(), context);
  VecchiaSystem<Scalar> system{.kernel = context.kernel, .trend = read.solution.trend, .observed = {read.data.rows()}};
  transfer(entry["system"], written ? to_write(*state.system) : system, context);
  read.system = std::make_shared<const VecchiaSystem<Scalar>>(std::move(system));
  entry["field"].matrix(state.field, {1, state.system->latent.size()});
  return written ? nullptr : vecchia_posterior(std::move(read));
}

}  // namespace mercer::io
