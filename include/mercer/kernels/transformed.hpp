// Kernels made from one other: scaled by a number, restricted to some columns, or weighted by a function.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/algebra.hpp>
#include <mercer/kernels/pulled_back_node.hpp>
#include <mercer/operators/leibniz.hpp>
#include <mercer/operators/user_function.hpp>
#include <utility>
#include <vector>

namespace mercer {
namespace detail {

template <class Scalar>
class ScaledNode final : public PulledBackNode<Scalar> {
 public:
  ScaledNode(KernelPointer<Scalar> inner, double factor) : PulledBackNode<Scalar>(std::move(inner), factor) {
    require_positive("A multiple of a kernel", "the factor, a variance,", factor);
  }

  [[nodiscard]] Description describe() const override {
    return {"scaled", {{"variance", this->factor(), Role::variance}}, {this->inner().describe()}};
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const ScaledNode>(this->inner().rebuilt(description.parts.at(0)),
                                              description["variance"][0]);
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool smoothness, std::span<double> gradient) const override {
    Matrix<Scalar> entries(a.size(), b.size());
    this->tile(a, b, entries);
    gradient[0] += entries.cwiseProduct(W).template cast<double>().sum();
    this->inner().add_gradient(a, b, static_cast<Scalar>(this->factor()) * W, smoothness, gradient.subspan(1));
  }

  void add_point_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                          MatrixRef<double> gradient) const override {
    this->inner().add_point_gradient(a, b, static_cast<Scalar>(this->factor()) * W, gradient);
  }

  [[nodiscard]] KernelPointer<Scalar> power(double beta) const override {
    return std::make_shared<const ScaledNode>(this->inner().power(beta), std::pow(this->factor(), beta));
  }

  [[nodiscard]] std::optional<Eigen::VectorXd> spectral_density(const Eigen::MatrixXd& frequencies) const override {
    std::optional<Eigen::VectorXd> density = this->inner().spectral_density(frequencies);
    if (density) *density *= this->factor();
    return density;
  }
};

template <class Scalar>
class ColumnsNode final : public PulledBackNode<Scalar> {
 public:
  ColumnsNode(KernelPointer<Scalar> inner, Indices columns)
      : PulledBackNode<Scalar>(std::move(inner)), columns_(std::move(columns)) {
    if (columns_.empty()) throw InvalidInput("on_columns: the list of columns is empty.");
    for (const Index column : columns_) {
      require_at_least("on_columns", "a column", column, 0);
      if (std::count(columns_.begin(), columns_.end(), column) == 1) continue;
      throw InvalidInput("on_columns: column ", column, " is listed twice.");
    }
  }

  /// A derivative along another column gives 0, and a Laplacian becomes that of these columns.
  [[nodiscard]] Functionals<Scalar> pulled(const Functionals<Scalar>& rows) const override {
    Matrix<Scalar> points(rows.size(), std::ssize(columns_));
    for (Index k = 0; k < points.cols(); ++k) points.col(k) = rows.points().col(columns_[k]);
    Terms terms;
    for (Term term : rows.terms()) {
      std::vector<int>& axes = term.derivative.axes;
      for (int& axis : axes)
        axis = static_cast<int>(std::find(columns_.begin(), columns_.end(), axis) - columns_.begin());
      std::sort(axes.begin(), axes.end());
      if (axes.empty() || axes.back() < points.cols()) terms.push_back(std::move(term));
    }
    return rows.at(SharedMatrix<Scalar>(std::move(points))).with_terms(std::move(terms));
  }

  [[nodiscard]] Index inner_dimension(Index /*dimension*/) const override { return std::ssize(columns_); }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    const Index last = *std::max_element(columns_.begin(), columns_.end());
    if (last >= rows.dimension()) {
      throw InvalidInput(call, ": on_columns takes column ", last, ", but the points have dimension ", rows.dimension(),
                         ". Columns count from 0.");
    }
    PulledBackNode<Scalar>::check(call, rows, first_row);
  }

  [[nodiscard]] Description describe() const override {
    return {"on_columns", {{"columns", columns_}}, {this->inner().describe()}};
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const ColumnsNode>(this->inner().rebuilt(description.parts.at(0)), columns_);
  }

  void add_point_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                          MatrixRef<double> gradient) const override {
    Eigen::MatrixXd own = Eigen::MatrixXd::Zero(b.size(), std::ssize(columns_));
    this->inner().add_point_gradient(pulled(a), pulled(b), W, own);
    for (Index k = 0; k < own.cols(); ++k) gradient.col(columns_[k]) += own.col(k);
  }

  [[nodiscard]] KernelPointer<Scalar> power(double beta) const override {
    return std::make_shared<const ColumnsNode>(this->inner().power(beta), columns_);
  }

  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    return spread(this->inner().length_scales(std::ssize(columns_)), dimension);
  }

  [[nodiscard]] Eigen::VectorXd reach(Index dimension, double tolerance) const override {
    return spread(this->inner().reach(std::ssize(columns_), tolerance), dimension);
  }

 private:
  [[nodiscard]] Eigen::VectorXd spread(const Eigen::VectorXd& own, Index dimension) const {
    Eigen::VectorXd all = Eigen::VectorXd::Constant(dimension, infinite);
    for (Index k = 0; k < own.size(); ++k) all(columns_[k]) = own(k);
    return all;
  }

  Indices columns_;
};

template <class Scalar>
class WeightedNode final : public PulledBackNode<Scalar> {
 public:
  WeightedNode(KernelPointer<Scalar> inner, UserFunction weight)
      : PulledBackNode<Scalar>(std::move(inner)), weight_(std::move(weight)) {
    refuse_spline("weighted", this->inner());
  }

  [[nodiscard]] const UserFunction& weight() const { return weight_; }

  /// L(w f) = Σ (R_α w) ∂^α f: an operator on f with variable coefficients.
  [[nodiscard]] Functionals<Scalar> pulled(const Functionals<Scalar>& rows) const override {
    const std::vector<LeibnizPart> parts = leibniz_parts(rows.terms(), rows.dimension());
    Matrix<Scalar> coefficients(rows.size(), std::ssize(parts));
    Terms terms;
    for (Index k = 0; k < coefficients.cols() && rows.size() > 0; ++k) {
      const Eigen::MatrixXd values = apply_functionals("weighted", weight_, rows.with_terms(parts[k].second));
      if (values.cols() != 1) {
        throw InvalidInput("weighted: the function's result has size ", values.cols(), ", but a weight is one number.");
      }
      coefficients.col(k) = values.cast<Scalar>();
      terms.push_back({1, parts[k].first, k});
    }
    return {std::move(terms), SharedMatrix<Scalar>(rows.points()), SharedMatrix<Scalar>(std::move(coefficients))};
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    refuse_spectral(call, *this, rows);
    this->inner().check(call, rows, first_row);
  }

  [[nodiscard]] Description describe() const override { return {"weighted", {}, {this->inner().describe()}, true}; }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const WeightedNode>(this->inner().rebuilt(description.parts.at(0)), weight_);
  }

 private:
  UserFunction weight_;
};

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> scaled_node(const KernelPointer<Scalar>& inner, double factor) {
  return std::make_shared<const ScaledNode<Scalar>>(inner, factor);
}
MERCER_PRECOMPILE(scaled_node);

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> columns_node(const KernelPointer<Scalar>& inner, const Indices& columns) {
  return std::make_shared<const ColumnsNode<Scalar>>(inner, columns);
}
MERCER_PRECOMPILE(columns_node);

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> weighted_node(const KernelPointer<Scalar>& inner, const UserFunction& weight) {
  return std::make_shared<const WeightedNode<Scalar>>(inner, weight);
}
MERCER_PRECOMPILE(weighted_node);

}  // namespace detail

template <class Scalar>
[[nodiscard]] AnyKernel<Scalar> operator*(double factor, const AnyKernel<Scalar>& kernel) {
  return AnyKernel<Scalar>(detail::scaled_node<Scalar>(kernel.pointer(), factor));
}

template <class Scalar>
[[nodiscard]] AnyKernel<Scalar> operator*(const AnyKernel<Scalar>& kernel, double factor) {
  return factor * kernel;
}

/// The kernel of the listed coordinates alone, which count from 0.
template <class Scalar>
[[nodiscard]] AnyKernel<Scalar> on_columns(const AnyKernel<Scalar>& kernel, const Indices& columns) {
  return AnyKernel<Scalar>(detail::columns_node<Scalar>(kernel.pointer(), columns));
}

/// w(x) k(x, x') w(x'). Every function of it vanishes where w does, which builds in a boundary condition.
template <class Scalar, class Weight>
[[nodiscard]] AnyKernel<Scalar> weighted(const AnyKernel<Scalar>& kernel, Weight w) {
  return AnyKernel<Scalar>(detail::weighted_node<Scalar>(kernel.pointer(), UserFunction(std::move(w))));
}

}  // namespace mercer
