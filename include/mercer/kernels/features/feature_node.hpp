// The kernel variance · Σ φ_m(x) φ_m(x') of finitely many features, as both sources of a solver.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/by_dimension.hpp>
#include <mercer/kernels/calculus/closed_form_node.hpp>
#include <mercer/kernels/calculus/formula.hpp>
#include <mercer/linalg/products.hpp>
#include <string>
#include <utility>
#include <vector>

namespace mercer::detail {

/// The features for points of one dimension, with equal eigenvalues.
template <class Scalar>
class FeatureSet : public FeatureSource<Scalar> {
 public:
  FeatureSet(Index count, double eigenvalue) : eigenvalues_(Eigen::VectorXd::Constant(count, eigenvalue)) {}

  [[nodiscard]] const Eigen::VectorXd& eigenvalues() const final { return eigenvalues_; }

  void fill(const Functionals<Scalar>& rows, MatrixRef<double> Psi) const final {
    parallel_blocks(rows.size(), 256, feature_work() * static_cast<double>(Psi.size()), [&](Index start, Index size) {
      fill_columns(rows.segment(start, size), 0, Psi.middleRows(start, size));
    });
  }

  /// Writes the features from `first` on: all of them, or up to batch_size(). There is at least one row.
  virtual void fill_columns(const Functionals<Scalar>& rows, Index first, MatrixRef<double> Psi) const = 0;

  /// How many features to ask for at a time.
  [[nodiscard]] virtual Index batch_size() const { return this->size(); }

  /// About how many operations one feature costs at one point.
  [[nodiscard]] virtual double feature_work() const { return 50; }

  /// Throws InvalidInput for an operator that the features are too rough for.
  virtual void check_order(std::string_view /*call*/, int /*order*/) const {}

 private:
  Eigen::VectorXd eigenvalues_;
};

template <class Scalar>
using FeatureSetPointer = std::shared_ptr<const FeatureSet<Scalar>>;

/// Makes the features that a description names, for points like the one given.
template <class Scalar>
using FeatureMaker = std::function<FeatureSetPointer<Scalar>(const Description&, const Eigen::VectorXd&)>;

/// A field with the role of a length means that the features are functions of (x − centre) / length_scale.
template <class Scalar>
class FeatureNode final : public KernelNode<Scalar> {
 public:
  FeatureNode(Description description, FeatureMaker<Scalar> make)
      : description_(std::move(description)), make_(std::move(make)) {
    Description tunable = description_;
    std::erase_if(tunable.fields, [](const Field& field) { return field.role == Role::structure; });
    check_fields(tunable);
    if (!is_scaled()) return;
    require_at_least(description_.name, "the size of centre", description_["centre"].size(), 1);
    for (const double value : description_["centre"].values()) require_finite(description_.name, "centre", value);
  }

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(a.size(), b.size());
    for_batches(a, b, [&](const auto& features, double eigenvalue) {
      const Eigen::MatrixXd B = features(b);
      linalg::add_product<double>(sum, eigenvalue, features(a), B.transpose());
    });
    out = sum.template cast<Scalar>();
  }

  void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    for (Index start = 0; start < a.size(); start += 128) {
      const Index size = std::min<Index>(128, a.size() - start);
      Eigen::VectorXd sum = Eigen::VectorXd::Zero(size);
      for_batches(a, b, [&](const auto& features, double eigenvalue) {
        const Eigen::MatrixXd A = features(a.segment(start, size));
        const Eigen::MatrixXd B = features(b.segment(start, size));
        for (Index m = 0; m < A.cols(); ++m) sum += eigenvalue * A.col(m).cwiseProduct(B.col(m));
      });
      out.middleRows(start, size) = sum.template cast<Scalar>();
    }
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool /*smoothness*/, std::span<double> gradient) const override {
    if (!is_scaled()) return;
    const Eigen::MatrixXd weights = W.template cast<double>();
    const Index lengths = description_["length_scale"].size();
    for_batches(a, b, [&](const auto& features, double eigenvalue) {
      const Eigen::MatrixXd A = features(a);
      const Eigen::MatrixXd WB = linalg::product<double>(weights, features(b));
      const Eigen::MatrixXd WA = linalg::product<double>(weights.transpose(), A);
      for (Index axis = 0; axis < a.dimension(); ++axis) {
        const double both = features(length_slope(a, axis)).cwiseProduct(WB).sum() +
                            features(length_slope(b, axis)).cwiseProduct(WA).sum();
        gradient[lengths == 1 ? 0 : axis] += eigenvalue * both;
      }
      gradient[lengths] += eigenvalue * A.cwiseProduct(WB).sum();
    });
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index /*first_row*/) const override {
    refuse_spectral(call, *this, rows);
    if (rows.size() == 0) return;
    if (is_scaled()) {
      for (const char* name : {"length_scale", "centre"})
        description_[name].require_dimension(call, name, rows.dimension());
    }
    features_for(rows).check_order(call, rows.order());
  }

  [[nodiscard]] Description describe() const override { return description_; }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const FeatureNode>(description, make_);
  }

  [[nodiscard]] std::shared_ptr<const FeatureSource<Scalar>> features(Index dimension) const override {
    return sets_.get(dimension, [&] { return make_(description_, Eigen::VectorXd::Zero(dimension)); });
  }

  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    return lengths_by_axis(description_.name, is_scaled() ? description_["length_scale"] : 1, dimension);
  }

  [[nodiscard]] double entry_work(Index dimension) const override {
    return 60 + (dimension > 0 ? 3 * static_cast<double>(features(dimension)->size()) : 0);
  }

 private:
  [[nodiscard]] bool is_scaled() const { return description_.parameter_count() > 0; }

  [[nodiscard]] const FeatureSet<Scalar>& features_for(const Functionals<Scalar>& rows) const {
    return *sets_.get(rows.dimension(),
                      [&] { return make_(description_, rows.points().row(0).transpose().template cast<double>()); });
  }

  /// Calls use(features, eigenvalue) for each batch, where features(rows) returns that batch's columns.
  template <class Use>
  void for_batches(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const Use& use) const {
    if (a.size() == 0 || b.size() == 0) return;
    const FeatureSet<Scalar>& set = features_for(a);
    for (Index first = 0; first < set.size(); first += set.batch_size()) {
      const auto features = [&](const Functionals<Scalar>& rows) {
        Eigen::MatrixXd Psi(rows.size(), std::min(set.batch_size(), set.size() - first));
        set.fill_columns(rows, first, Psi);
        return Psi;
      };
      use(features, set.eigenvalues()(0));
    }
  }

  /// The functionals that give ∂/∂log ℓ_i of these: ∂^α becomes −α_i ∂^α − (x_i − centre_i) ∂_i ∂^α.
  [[nodiscard]] Functionals<Scalar> length_slope(const Functionals<Scalar>& rows, Index axis) const {
    const Derivative along{.axes = {static_cast<int>(axis)}};
    const Index old = rows.coefficients().cols();
    Matrix<Scalar> coefficients(rows.size(), 2 * old + 1);  // the old ones, the offset, and their products
    coefficients.col(old) = rows.points().col(axis).array() - static_cast<Scalar>(description_["centre"][axis]);
    for (Index k = 0; k < old; ++k) {
      coefficients.col(k) = rows.coefficients().col(k);
      coefficients.col(old + 1 + k) = coefficients.col(k).cwiseProduct(coefficients.col(old));
    }
    Terms terms;
    for (const auto& [scale, derivative, coefficient] : expand_laplacians(rows.terms(), rows.dimension())) {
      terms.push_back({-scale, derivative * along, old + 1 + coefficient});
      const int order = order_along(derivative, {}, along.axes[0]);
      if (order > 0) terms.push_back({-scale * order, derivative, coefficient});
    }
    return {std::move(terms), SharedMatrix<Scalar>(Matrix<Scalar>(rows.points())),
            SharedMatrix<Scalar>(std::move(coefficients))};
  }

  Description description_;
  FeatureMaker<Scalar> make_;
  ByDimension<FeatureSetPointer<Scalar>> sets_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> feature_node(const Description& description, FeatureMaker<Scalar> make) {
  return std::make_shared<const FeatureNode<Scalar>>(description, std::move(make));
}
MERCER_PRECOMPILE(feature_node);

/// The description of ready-made features: their own fields, then their centre, length scale and variance.
template <class Options>
[[nodiscard]] Description feature_description(std::string name, std::vector<Field> fields, const Options& options) {
  fields.push_back({"centre", options.centre});
  fields.push_back({"length_scale", options.length_scale, Role::length});
  fields.push_back({"variance", options.variance, Role::variance});
  return {.name = std::move(name), .fields = std::move(fields)};
}

}  // namespace mercer::detail
