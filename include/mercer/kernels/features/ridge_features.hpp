// Features σ(w·(x − centre) + b) under any operator: a hidden layer whose weights are fixed.
#pragma once

#include <algorithm>
#include <mercer/kernels/chunks/chunk.hpp>
#include <mercer/kernels/features/feature_node.hpp>
#include <string>
#include <utility>
#include <vector>

namespace mercer::detail {

/// A row of `units` is a feature's w, before it is divided by the length scales, and then its b. An Activation has
/// operator()(z, order), which is that derivative of σ, and check_order(call, order).
template <class Scalar, class Activation>
class RidgeFeatures final : public FeatureSet<Scalar> {
 public:
  /// The kernel is 2 · variance times the mean of the features' products.
  RidgeFeatures(const Description& description, const Eigen::MatrixXd& units, Activation activation)
      : FeatureSet<Scalar>(units.rows(), 2 * description["variance"][0] / static_cast<double>(units.rows())),
        name_(description.name),
        centre_(description["centre"]),
        weights_(units.leftCols(units.cols() - 1).transpose()),
        biases_(units.rightCols(1)),
        activation_(activation) {
    for (Index axis = 0; axis < weights_.rows(); ++axis) weights_.row(axis) /= description["length_scale"][axis];
  }

  void fill_columns(const Functionals<Scalar>& rows, Index first, MatrixRef<double> Psi) const override {
    const Index dimension = rows.dimension();
    const std::vector<Group> groups = groups_of(rows.terms(), first, Psi.cols());
    const Index width = dimension + rows.coefficients().cols();
    const auto pack = [&](Index row, Chunk<double>* columns) {
      pack_rows(rows.points(), row, columns);
      pack_rows(rows.coefficients(), row, columns + dimension);
      for (Index axis = 0; axis < dimension; ++axis) columns[axis] -= centre_[axis];
    };
    Chunk<double> size = Chunk<double>::Zero();
    for_each_panel<double>(rows.size(), width, pack, [&](Index start, Index chunks, const Chunk<double>* panel) {
      for (Index m = 0; m < Psi.cols(); ++m) {
        for (Index c = 0; c < chunks; ++c) {
          const Chunk<double> values = feature(panel + c * width, groups, first, m);
          size += values.square();
          write_chunk<double>(values, Psi, start + c * chunk_size, m);
        }
      }
    });
    if ((size < std::numeric_limits<Scalar>::max()).all()) return;
    throw InvalidInput(name_, ": the points are too large, and their features overflow. Set centre and length_scale.");
  }

  [[nodiscard]] Index batch_size() const override { return 256; }
  [[nodiscard]] double feature_work() const override { return 20 + 2 * static_cast<double>(weights_.rows()); }
  void check_order(std::string_view call, int order) const override { activation_.check_order(call, order); }

 private:
  /// Terms of one order and one coefficient. Together they map feature m to factors(m) σ^(order).
  struct Group {
    int order;
    Index coefficient;
    Eigen::ArrayXd factors;
  };

  [[nodiscard]] std::vector<Group> groups_of(const Terms& terms, Index first, Index count) const {
    const auto w = weights_.middleCols(first, count);
    std::vector<Group> groups;
    for (const Term& term : terms) {
      Eigen::ArrayXd factors = Eigen::ArrayXd::Constant(count, term.scale);
      for (const int axis : term.derivative.axes) factors *= w.row(axis).transpose().array();
      for (int i = 0; i < term.derivative.laplacians; ++i) factors *= w.colwise().squaredNorm().transpose().array();
      const auto alike = std::find_if(groups.begin(), groups.end(), [&](const Group& group) {
        return group.order == term.derivative.order() && group.coefficient == term.coefficient;
      });
      if (alike == groups.end()) {
        groups.push_back({term.derivative.order(), term.coefficient, std::move(factors)});
      } else {
        alike->factors += factors;
      }
    }
    return groups;
  }

  /// Feature first + m, where x holds the centred coordinates and then the operator's coefficients.
  [[nodiscard, gnu::flatten]] Chunk<double> feature(const Chunk<double>* x, const std::vector<Group>& groups,
                                                    Index first, Index m) const {
    Chunk<double> z = Chunk<double>::Constant(biases_(first + m));
    for (Index axis = 0; axis < weights_.rows(); ++axis) z += weights_(axis, first + m) * x[axis];
    Chunk<double> sum = Chunk<double>::Zero();
    for (const Group& group : groups) {
      Chunk<double> term = group.factors(m) * activation_(z, group.order);
      if (group.coefficient >= 0) term *= x[weights_.rows() + group.coefficient];
      sum += term;
    }
    return sum;
  }

  std::string name_;
  PerAxis centre_;
  Eigen::MatrixXd weights_;  // a column a feature
  Eigen::VectorXd biases_;
  Activation activation_;
};

}  // namespace mercer::detail
