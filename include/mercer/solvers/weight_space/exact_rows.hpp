// Checks a solution against the exact rows, those dropped as dependent included, and says why one is missed.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/precompiled.hpp>
#include <mercer/operators/duplicates.hpp>
#include <mercer/solvers/weight_space/system.hpp>
#include <unordered_map>

namespace mercer::weight_space {

namespace detail {

/// The size of the values less those of the function u, in units of their prior deviations: `unit`, for exact rows.
template <class Real>
[[nodiscard]] double amplitude_beside(const System<Real>& system, const Vector<Real>& u, const Vector<Real>& unit) {
  const auto left = [&](const Indices& rows, const Matrix<Real>& columns) -> Vector<Real> {
    return gather_rows<Real>(system.kept_values(), rows) - linalg::product<Real>(columns.transpose(), u);
  };
  const Matrix<Real> kept = system.kept_columns(system.noisy_rows);
  const auto ratio = [](double squares, double variances) {
    return squares > 0 && variances > 0 ? std::sqrt(squares / variances) : 0;
  };
  double amplitude = std::max(
      ratio(left(system.noisy_rows, kept).squaredNorm(), kept.topRows(system.modes()).squaredNorm()),
      left(system.exact_rows, system.kept_columns(system.exact_rows)).cwiseAbs().cwiseQuotient(unit).maxCoeff());
  for (const NormalMatrix<Real>* normal : {&system.pooled, &system.own}) {
    const double trace = normal->diagonal().head(system.modes()).sum();
    amplitude = std::max(amplitude, ratio(normal->squared_residual(u), trace));
  }
  return amplitude;
}

}  // namespace detail

/// The largest miss of an exact row by the solution u, relative to the scale of the data. Throws if it is too large.
template <class Real>
[[nodiscard]] double check_exact_rows(const System<Real>& system, const Vector<Real>& u) {
  const Index count = std::ssize(system.exact_rows);
  if (count == 0) return 0;
  const std::string& call = system.settings.call;
  const auto label = [&](Index i) -> const RowLabel& { return system.sums->kept.labels[system.exact_rows[i]]; };
  const Matrix<Real> columns = system.kept_columns(system.exact_rows);
  const Vector<Real> deviation = columns.topRows(system.modes()).colwise().norm().transpose();
  const Vector<Real> unit = (deviation.array() > 0).select(deviation, system.scale.head(system.modes()).norm());
  Vector<Real> reference = -system.origin();  // the zero function, then the fitted trend
  const double raw = detail::amplitude_beside(system, reference, unit);
  const Index terms = system.sums->trend_size();
  reference.tail(terms) = u.tail(terms);
  const double amplitude = terms == 0 ? raw : system.scale_of(raw, detail::amplitude_beside(system, reference, unit));
  const Vector<Real> miss =
      gather_rows<Real>(system.kept_values(), system.exact_rows) - linalg::product<Real>(columns.transpose(), u);
  Index worst = 0;
  const double largest = miss.cwiseAbs().cwiseQuotient(unit).maxCoeff(&worst);
  if (largest <= system.miss_tolerance * amplitude) return largest > 0 ? largest / amplitude : 0;

  std::unordered_map<std::uint64_t, Index> first_seen;
  for (Index i = 0; i < count; ++i) {
    const double allowed = system.miss_tolerance * amplitude * unit(i);
    const RowLabel& original = label(first_seen.emplace(label(i).functional, i).first->second);
    if (std::abs(label(i).value - original.value) > allowed) {
      throw contradiction(call, {label(i).number, original.number}, label(i).value, original.value);
    }
    if (deviation(i) == 0 && std::abs(miss(i)) > allowed) throw unreachable_row(call, label(i).number, label(i).value);
  }
  const std::string missed = join_text("exact row ", label(worst).number, " has the value ", label(worst).value,
                                       ", and the fit misses it by ", std::abs(miss(worst)), ". ");
  if (std::ssize(first_seen) > system.size()) {
    throw InvalidInput(call, ": there are more exact conditions (", first_seen.size(), ") than modes (", system.modes(),
                       "), and the system is singular: ", missed, "Take more modes, or allow for noise.");
  }
  throw NumericalError(
      call, ": ", missed, "The system is singular, or its condition too poor: the exact rows have the rank ",
      system.exact.rank(), " of ", count, ". Allow for noise, or take more modes or a rougher kernel.");
}
MERCER_PRECOMPILE_DOUBLE(check_exact_rows);

}  // namespace mercer::weight_space
