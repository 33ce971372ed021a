// Posteriors that are built around one in weight space, in a file: Svgp's, and that of a closed-form kernel's series.
#pragma once

#include <mercer/io/weight_space.hpp>
#include <mercer/solvers/stationary/fit.hpp>
#include <mercer/solvers/variational.hpp>
#include <utility>

namespace mercer::io {

template <class Scalar>
void transfer_inner(const Entry& entry, PosteriorPointer<Scalar>& inner, Context<Scalar>& context) {
  const auto* written = dynamic_cast<const weight_space::WeightPosterior<Scalar>*>(inner.get());
  entry.require(entry.is_reading() || written != nullptr, "is not in weight space");
  PosteriorPointer<Scalar> read = transfer_posterior(entry, written, context);
  if (read) inner = std::move(read);
}

template <class Scalar>
PosteriorPointer<Scalar> transfer_posterior(const Entry& entry, const VariationalPosterior<Scalar>* written,
                                            Context<Scalar>& context) {
  VariationalFit<Scalar> fit = written ? written->fit() : VariationalFit<Scalar>();
  transfer_inner(entry["sites"], fit.gaussian, context);
  entry["bound"].value(fit.bound);
  entry["divergence"].value(fit.divergence);
  transfer(entry["report"], fit.report);
  return written ? nullptr : variational_posterior(std::move(fit));
}

inline void transfer(const Entry& entry, FourierGrid& grid, Index dimension) {
  entry["lower"].matrix(grid.data.lower, {dimension});
  entry["upper"].matrix(grid.data.upper, {dimension});
  entry["reach"].matrix(grid.reach, {dimension});
  entry["modes"].matrix(grid.modes, {dimension});
}

/// The series' eigenvalues vouch for the size of the grid, before anything is allocated, and for the modes it keeps.
template <class Scalar>
PosteriorPointer<Scalar> transfer_posterior(const Entry& entry, const StationaryPosterior<Scalar>* written,
                                            Context<Scalar>& context) {
  const Index d = context.dimension();
  StationaryFit<Scalar> fit = written ? written->fit() : StationaryFit<Scalar>{context.kernel};
  transfer(entry["settings"], fit.settings);
  entry["order"].within(fit.order, 0, max_operator_order);
  transfer(entry["grid"], fit.grid, d);
  Eigen::VectorXd eigenvalues = written ? fit.series->features(d)->eigenvalues() : Eigen::VectorXd();
  entry["eigenvalues"].matrix(eigenvalues);
  if (!written) {
    // The modes fill a ball within the grid, less any whose eigenvalue underflows.
    entry.require(fit.grid.size() <= 4096 * static_cast<double>(eigenvalues.size()), "has too large a grid");
    entry.require(fit.kernel->spectral_density(Eigen::MatrixXd::Zero(1, d)).has_value(), "has no spectrum");
    fit.series = periodised(*fit.kernel, fit.grid);
    const Eigen::VectorXd found = fit.series->features(d)->eigenvalues();
    entry.require(found.size() == eigenvalues.size() && found.isApprox(eigenvalues, 1e-9), "does not give its series");
  }
  entry.optional("data", fit.data,
                 [&](const Entry& item, Observations<Scalar>& data) { transfer(item, data, context); });
  context.kernel = fit.series;
  transfer_inner(entry["series"], fit.of_series, context);
  return written ? nullptr : stationary_posterior(std::move(fit));
}

}  // namespace mercer::io
