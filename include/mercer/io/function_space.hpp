// Posteriors that keep their rows, in a file: the dense, iterative and compact ones, and the fit between bounds.
#pragma once

#include <memory>
#include <mercer/io/solution.hpp>
#include <mercer/solvers/bounded_posterior.hpp>
#include <mercer/solvers/gram/compact.hpp>
#include <mercer/solvers/gram/iterative.hpp>
#include <optional>
#include <string>
#include <utility>

namespace mercer::io {

/// The choices that an update inherits are kept. The rest of the system follows from them and the rows.
template <class Scalar>
SystemPointer<Scalar> transfer_system(const Entry& entry, SystemPointer<Scalar> written,
                                      const Observations<Scalar>& data, const Solution<Scalar>& solution,
                                      const Context<Scalar>& context) {
  GramSystem<Scalar> read{.rows = data.rows()};
  GramSystem<Scalar>& system = written ? to_write(*written) : read;
  const Index p = solution.trend.size();
  transfer(entry["settings"], system.settings);
  entry["deviation"].matrix(system.deviation, {data.size()});
  entry["anchors"].distinct_indices(system.anchors, p, data.size());
  entry["anchor_inverse"].matrix(system.anchor_inverse, {p, p});
  entry["active"].indices(system.active, any_size, data.size());
  entry["unit"].matrix(system.unit, {std::ssize(system.active)});
  if (written) return written;
  entry.require(data.size() > 0 && read.deviation.minCoeff() >= 0, "has no rows, or a negative deviation");
  const Problem<Scalar> problem{context.kernel, data, solution.noise, solution.trend, read.settings};
  auto rebuilt = std::make_shared<GramSystem<Scalar>>(*gram_system(problem, solution.noise, &read));
  entry.require(rebuilt->active == read.active, "does not match the rows");
  rebuilt->unit = std::move(read.unit);
  return rebuilt;
}

template <class Scalar>
InversePointer<Scalar> transfer_dense(const Entry& entry, const DenseInverse<Scalar>* written,
                                      SystemPointer<Scalar> system) {
  const Index n = system->contrasts.size();
  Matrix<Scalar> L;
  std::optional<Indices> pivots = written ? written->pivots() : std::nullopt;
  entry.optional("pivots", pivots, [&](const Entry& item, Indices& list) { item.distinct_indices(list, any_size, n); });
  entry["factor"].matrix(written ? written->factor() : linalg::GrowingFactor<Scalar>().matrix(), L,
                         {.rows = pivots ? std::ssize(*pivots) : n, .is_triangle = true});
  if (written) return nullptr;
  return std::make_shared<DenseInverse<Scalar>>(std::move(system), linalg::GrowingFactor(std::move(L)),
                                                std::move(pivots));
}

/// Like each of its kind, this writes `written`, or reads a posterior if that is null.
template <class Scalar>
PosteriorPointer<Scalar> transfer_posterior(const Entry& entry, const GramPosterior<Scalar>* written,
                                            Context<Scalar>& context) {
  enum class Inverse { dense, iterative, compact, unknown };
  const GramInverse<Scalar>* own = written ? &written->inverse() : nullptr;
  const auto* dense = dynamic_cast<const DenseInverse<Scalar>*>(own);
  Inverse kind = dense ? Inverse::dense : Inverse::unknown;
  if (dynamic_cast<const IterativeInverse<Scalar>*>(own)) kind = Inverse::iterative;
  if (dynamic_cast<const CompactInverse<Scalar>*>(own)) kind = Inverse::compact;
  entry["inverse"].choice(kind, {"dense", "iterative", "compact"});

  Observations<Scalar> data = written ? *written->data() : Observations<Scalar>();
  Solution<Scalar> read;
  Solution<Scalar>& solution = written ? to_write(written->solution()) : read;
  transfer(entry["data"], data, context);
  transfer(entry["solution"], solution, data.size(), context);
  const auto system =
      transfer_system<Scalar>(entry["system"], own ? own->system_pointer() : nullptr, data, solution, context);
  InversePointer<Scalar> inverse = kind == Inverse::dense ? transfer_dense(entry, dense, system) : nullptr;
  if (written) return nullptr;
  if (kind == Inverse::iterative) inverse = std::make_shared<IterativeInverse<Scalar>>(system);
  if (kind == Inverse::compact) inverse = std::make_shared<CompactInverse<Scalar>>(system);
  return std::make_shared<GramPosterior<Scalar>>(std::move(inverse), std::move(data), std::move(read));
}

template <class Scalar>
PosteriorPointer<Scalar> transfer_posterior(const Entry& entry, const BoundedPosterior<Scalar>* written,
                                            Context<Scalar>& context) {
  BoundedFit<Scalar> read{context.kernel};
  BoundedFit<Scalar>& fit = written ? to_write(written->fit()) : read;
  transfer(entry["settings"], fit.settings);
  transfer(entry["data"], fit.active, context);
  entry["widths"].matrix(fit.widths, {.rows = fit.active.size(), .may_be_infinite = true});
  transfer(entry["solution"], fit.solution, fit.active.size(), context);
  return written ? nullptr : bounded_posterior(std::move(read));
}

}  // namespace mercer::io
