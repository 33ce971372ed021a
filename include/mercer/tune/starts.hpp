// Where searches begin: a ladder from long and noisy to short and exact, in the units of the data.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/selection/gram_gradient.hpp>
#include <mercer/tune/periodogram.hpp>
#include <mercer/tune/search_space.hpp>
#include <utility>
#include <vector>

namespace mercer::detail {

template <class Scalar>
class Starts {
 public:
  Starts(const SearchSpace<Scalar>& space, const Observations<Scalar>& data)
      : space_(space), list_(space.list()), data_(data) {}

  /// The estimator's own values, with a guess at the noise if it has none.
  [[nodiscard]] Eigen::VectorXd current() const {
    const Eigen::VectorXd values = list_.values();
    return space_.within_bounds(values(list_.noise()) > 0 ? values : with_noise(values, 0.1));
  }

  [[nodiscard]] std::vector<Eigen::VectorXd> from_data(Index count) const {
    std::vector<Eigen::VectorXd> starts = ladder(count, false);
    const auto is_crowded = [&](Index p) { return list_[p].role == Role::length && crowding(list_[p]) < 0.1; };
    if (std::any_of(space_.moving().begin(), space_.moving().end(), is_crowded)) {
      const std::vector<Eigen::VectorXd> closer = ladder(count, true);
      starts.insert(starts.begin(), closer.begin(), closer.end());
    }
    // The terms of a composite kernel are often given sensible lengths, but no variances.
    if (count > 0 && list_.part_count() > 1)
      starts.push_back(space_.within_bounds(with_noise(balanced(current()), 0.01)));
    return starts;
  }

  /// Values for which the Gram matrix is further from singular.
  [[nodiscard]] Eigen::VectorXd safer(Eigen::VectorXd values) const {
    const bool has_noise = !space_.is_fixed(list_.noise());
    for (const Index p : space_.moving()) {
      if (list_[p].role == Role::length) values(p) *= has_noise ? 0.9 : 0.7;
    }
    if (has_noise) values(list_.noise()) *= 4;
    return space_.within_bounds(std::move(values));
  }

 private:
  /// If `is_close`, on the scale of the crowd of points, which outliers or wide gaps may hide.
  [[nodiscard]] std::vector<Eigen::VectorXd> ladder(Index count, bool is_close) const {
    std::vector<Eigen::VectorXd> starts(count, list_.values());
    for (const Index p : space_.moving()) {
      const Slot& slot = list_[p];
      if (slot.role == Role::period) spread_periods(p, starts);
      for (Index k = 0; k < count && slot.role == Role::length; ++k) {
        starts[k](p) = length(slot, rung(k, count)) * (is_close ? crowding(slot) : 1);
      }
      for (Index k = 0; k < count && slot.field == "offset"; ++k) starts[k](p) = space_.typical(slot);
    }
    for (Index k = 0; k < count; ++k) {
      starts[k] = space_.within_bounds(with_noise(balanced(starts[k]), 0.2 * std::pow(0.02, rung(k, count))));
    }
    return starts;
  }

  /// The deviation that the points would have without outliers and wide gaps, over that which they have.
  [[nodiscard]] double crowding(const Slot& slot) const {
    return diagonal_of(space_.scales().occupied, slot.columns) / std::sqrt(12) / space_.typical(slot);
  }

  /// From 0 for the first start to 1 for the last.
  static double rung(Index k, Index count) {
    return count > 1 ? static_cast<double>(k) / static_cast<double>(count - 1) : 0.3;
  }

  /// From the typical distance between points down to a few times that between neighbours. Kernels with the same
  /// length would stay alike, so those that share an axis are spaced out, in the order of their current lengths.
  [[nodiscard]] double length(const Slot& slot, double rung) const {
    double axes = 0;
    double rank = 0;
    for (Index p = 0; p < list_.noise(); ++p) {
      const Slot& other = list_[p];
      if (other.role != Role::length) continue;
      if (other.part == slot.part) {
        axes += static_cast<double>(other.columns.size());
      } else if (other.columns == slot.columns) {
        rank += std::pair(slot.value, other.part) > std::pair(other.value, slot.part) ? 0.5 : -0.5;
      }
    }
    const auto rows = static_cast<double>(std::min<Index>(space_.scales().rows, 1000));
    const double shortest = std::min(0.3, 4 * std::pow(rows, -1 / axes));
    return space_.typical(slot) * std::sqrt(axes / static_cast<double>(slot.columns.size())) *
           std::pow(shortest, rung) * std::pow(6, rank);
  }

  /// The highest peak twice, the current period, and the second peak, in turn.
  void spread_periods(Index p, std::vector<Eigen::VectorXd>& starts) const {
    std::vector<double> peaks = likely_periods(data_, list_[p].columns[0], 4);
    if (peaks.empty()) peaks.push_back(space_.typical(list_[p]));
    Index earlier = 0;  // each periodic kernel takes its own peak
    for (Index q = 0; q < p; ++q) {
      if (list_[q].role == Role::period && list_[q].columns == list_[p].columns) ++earlier;
    }
    for (Index k = 0; k < std::ssize(starts); ++k) {
      if (k % 4 != 1) starts[k](p) = peaks[(earlier + k / 4 + (k % 4 == 3 ? 1 : 0)) % peaks.size()];
    }
  }

  /// Sets the variances so that each term of the kernel explains an equal share of the data.
  [[nodiscard]] Eigen::VectorXd balanced(Eigen::VectorXd values) const {
    Indices variances;
    Eigen::VectorXd rest = values;
    for (Index p = 0; p < list_.noise(); ++p) {
      if (list_[p].role != Role::variance || space_.is_fixed(p)) continue;
      variances.push_back(p);
      rest(p) *= 1e-20;
    }
    if (variances.empty()) return values;
    const double total = space_.is_relative() ? space_.prior_variance(rest, false) : space_.scales().signal;
    const Rows<Scalar> rows = space_.probe().rows();
    const auto m = static_cast<Scalar>(rows.size());
    // Half of the weight is off the diagonal, where a spline has all its size.
    Matrix<Scalar> W = Matrix<Scalar>::Constant(rows.size(), rows.size(), 1 / (2 * m * m));
    W.diagonal().array() += 1 / (2 * m);
    for (const Index p : variances) {
      Evaluation sizes{.kernel = Eigen::VectorXd::Zero(list_.noise())};
      add_gram_gradient<Scalar>(space_.trial(values), rows, rows, W, sizes.kernel);
      const double factor = total / static_cast<double>(variances.size()) / std::abs(space_.gradient(sizes)(p));
      if (factor > 0 && factor < infinite) values(p) *= std::pow(factor, 1 / list_[p].power);
    }
    return values;
  }

  /// Gives the noise a share of the variation in the data.
  [[nodiscard]] Eigen::VectorXd with_noise(Eigen::VectorXd values, double share) const {
    if (space_.is_fixed(list_.noise())) return values;
    const DataScales& scales = space_.scales();
    const double unit = space_.is_relative() ? space_.prior_variance(values, true) / scales.signal : 1;
    values(list_.noise()) = space_.noise_value(share * scales.variation * unit);
    return values;
  }

  const SearchSpace<Scalar>& space_;
  const ParameterList& list_;
  const Observations<Scalar>& data_;
};

}  // namespace mercer::detail
