// Sums and products of kernels.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/any_kernel.hpp>
#include <mercer/kernels/calculus/closed_form_node.hpp>
#include <mercer/operators/leibniz.hpp>
#include <utility>
#include <vector>

namespace mercer {
namespace detail {

/// Throws InvalidInput if the kernel is only conditionally positive definite, which `use` would not preserve.
template <class Scalar>
void refuse_spline(std::string_view use, const KernelNode<Scalar>& kernel) {
  if (kernel.tail_degree() < 0) return;
  throw InvalidInput(use, ": ", kernel.describe(), " is only conditionally positive definite, so the result would be ",
                     "no kernel. Use Matern in its place.");
}

/// What a sum and a product share.
template <class Scalar>
class CombinedNode : public KernelNode<Scalar> {
 public:
  using Parts = std::vector<KernelPointer<Scalar>>;

  CombinedNode(const char* name, Parts parts)
      : name_(name), parts_(std::move(parts)), tree_(KernelTree::over(parts_)) {}

  [[nodiscard]] const Parts& parts() const { return parts_; }
  [[nodiscard]] KernelTree tree() const override { return tree_; }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    for (const auto& part : parts_) part->check(call, rows, first_row);
  }

  [[nodiscard]] Description describe() const override {
    Description description{name_};
    for (const auto& part : parts_) description.parts.push_back(part->describe());
    return description;
  }

  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    Eigen::VectorXd shortest = Eigen::VectorXd::Constant(dimension, infinite);
    for (const auto& part : parts_) shortest = shortest.cwiseMin(part->length_scales(dimension));
    return shortest;
  }

  [[nodiscard]] double entry_work(Index dimension) const override {
    double work = 0;
    for (const auto& part : parts_) work += part->entry_work(dimension);
    return work;
  }

 protected:
  [[nodiscard]] Parts rebuilt_parts(const Description& description) const {
    Parts parts;
    for (const auto& part : parts_) parts.push_back(part->rebuilt(description.parts.at(parts.size())));
    return parts;
  }

  [[nodiscard]] std::span<double> share_of(std::size_t part, std::span<double> gradient) const {
    const Indices& first = first_parameter_.get([&] {
      Indices sums = {0};
      for (const auto& each : parts_) sums.push_back(sums.back() + each->describe().parameter_count());
      return sums;
    });
    return gradient.subspan(first[part], first[part + 1] - first[part]);
  }

 private:
  const char* name_;
  Parts parts_;
  KernelTree tree_;
  Lazy<Indices> first_parameter_;
};

/// A method that writes entries: KernelNode::tile or KernelNode::paired.
template <class Scalar>
using EntryMethod = decltype(&KernelNode<Scalar>::tile);

template <class Scalar>
class SumNode final : public CombinedNode<Scalar> {
  using Block = Functionals<Scalar>;

 public:
  explicit SumNode(typename CombinedNode<Scalar>::Parts parts) : CombinedNode<Scalar>("+", std::move(parts)) {}

  void tile(const Block& a, const Block& b, MatrixRef<Scalar> out) const override {
    add(&KernelNode<Scalar>::tile, a, b, out);
  }

  void paired(const Block& a, const Block& b, MatrixRef<Scalar> out) const override {
    add(&KernelNode<Scalar>::paired, a, b, out);
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const SumNode>(this->rebuilt_parts(description));
  }

  void add_gradient(const Block& a, const Block& b, const ConstMatrixRef<Scalar>& W, bool smoothness,
                    std::span<double> gradient) const override {
    for (std::size_t k = 0; k < this->parts().size(); ++k) {
      this->parts()[k]->add_gradient(a, b, W, smoothness, this->share_of(k, gradient));
    }
  }

  void add_point_gradient(const Block& a, const Block& b, const ConstMatrixRef<Scalar>& W,
                          MatrixRef<double> gradient) const override {
    for (const auto& part : this->parts()) part->add_point_gradient(a, b, W, gradient);
  }

  [[nodiscard]] int tail_degree() const override {
    int degree = -1;
    for (const auto& part : this->parts()) degree = std::max(degree, part->tail_degree());
    return degree;
  }

  [[nodiscard]] Eigen::VectorXd reach(Index dimension, double tolerance) const override {
    Eigen::VectorXd longest = Eigen::VectorXd::Zero(dimension);
    for (const auto& part : this->parts()) longest = longest.cwiseMax(part->reach(dimension, tolerance));
    return longest;
  }

  [[nodiscard]] std::optional<Eigen::VectorXd> spectral_density(const Eigen::MatrixXd& frequencies) const override {
    Eigen::VectorXd sum = Eigen::VectorXd::Zero(frequencies.rows());
    for (const auto& part : this->parts()) {
      const std::optional<Eigen::VectorXd> density = part->spectral_density(frequencies);
      if (!density) return std::nullopt;
      sum += *density;
    }
    return sum;
  }

 private:
  void add(EntryMethod<Scalar> entries, const Block& a, const Block& b, MatrixRef<Scalar>& out) const {
    (*this->parts()[0].*entries)(a, b, out);
    Matrix<Scalar> more(out.rows(), out.cols());
    for (std::size_t k = 1; k < this->parts().size(); ++k) {
      (*this->parts()[k].*entries)(a, b, more);
      out += more;
    }
  }
};

/// Of two parts.
template <class Scalar>
class ProductNode final : public CombinedNode<Scalar> {
  using Block = Functionals<Scalar>;
  using Pair = std::array<Block, 2>;  // what falls on each part

 public:
  explicit ProductNode(typename CombinedNode<Scalar>::Parts parts) : CombinedNode<Scalar>("*", std::move(parts)) {
    for (const auto& part : this->parts()) refuse_spline("A product of kernels", *part);
  }

  void tile(const Block& a, const Block& b, MatrixRef<Scalar> out) const override {
    multiply(&KernelNode<Scalar>::tile, a, b, out);
  }

  void paired(const Block& a, const Block& b, MatrixRef<Scalar> out) const override {
    multiply(&KernelNode<Scalar>::paired, a, b, out);
  }

  void check(std::string_view call, const Block& rows, Index first_row) const override {
    refuse_spectral(call, *this, rows);
    CombinedNode<Scalar>::check(call, rows, first_row);
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const ProductNode>(this->rebuilt_parts(description));
  }

  void add_gradient(const Block& a, const Block& b, const ConstMatrixRef<Scalar>& W, bool smoothness,
                    std::span<double> gradient) const override {
    weigh_by_other(a, b, W, [&](std::size_t k, const Block& left, const Block& right, const Matrix<Scalar>& weights) {
      this->parts()[k]->add_gradient(left, right, weights, smoothness, this->share_of(k, gradient));
    });
  }

  void add_point_gradient(const Block& a, const Block& b, const ConstMatrixRef<Scalar>& W,
                          MatrixRef<double> gradient) const override {
    weigh_by_other(a, b, W, [&](std::size_t k, const Block& left, const Block& right, const Matrix<Scalar>& weights) {
      this->parts()[k]->add_point_gradient(left, right, weights, gradient);
    });
  }

  [[nodiscard]] Eigen::VectorXd reach(Index dimension, double tolerance) const override {
    return this->parts()[0]->reach(dimension, tolerance).cwiseMin(this->parts()[1]->reach(dimension, tolerance));
  }

 private:
  static std::vector<Pair> split(const Block& rows) {
    if (rows.is_value()) return {{rows, rows}};
    std::vector<Pair> pairs;
    for (const auto& [first, second] : leibniz_parts(rows.terms(), rows.dimension())) {
      pairs.push_back({rows.with_terms({{.derivative = first}}), rows.with_terms(second)});
    }
    return pairs;
  }

  template <class Use>
  static void for_each_split(const Block& a, const Block& b, const Use& use) {
    const std::vector<Pair> rights = split(b);
    for (const Pair& left : split(a)) {
      for (const Pair& right : rights) use(left, right);
    }
  }

  void multiply(EntryMethod<Scalar> entries, const Block& a, const Block& b, MatrixRef<Scalar>& out) const {
    Matrix<Scalar> first(out.rows(), out.cols());
    Matrix<Scalar> second(out.rows(), out.cols());
    out.setZero();
    for_each_split(a, b, [&](const Pair& left, const Pair& right) {
      (*this->parts()[0].*entries)(left[0], right[0], first);
      (*this->parts()[1].*entries)(left[1], right[1], second);
      out += first.cwiseProduct(second);
    });
  }

  /// Calls use(part, its left rows, its right rows, W times the other part's entries).
  template <class Use>
  void weigh_by_other(const Block& a, const Block& b, const ConstMatrixRef<Scalar>& W, const Use& use) const {
    Matrix<Scalar> weights(W.rows(), W.cols());
    for_each_split(a, b, [&](const Pair& left, const Pair& right) {
      for (std::size_t k = 0; k < 2; ++k) {
        this->parts()[1 - k]->tile(left[1 - k], right[1 - k], weights);
        weights.array() *= W.array();
        use(k, left[k], right[k], weights);
      }
    });
  }
};

/// A sum within the sum gives up its own parts.
template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> sum_node(const std::vector<KernelPointer<Scalar>>& parts) {
  std::vector<KernelPointer<Scalar>> flat;
  for (const auto& part : parts) {
    const auto* sum = dynamic_cast<const SumNode<Scalar>*>(part.get());
    if (sum == nullptr) flat.push_back(part);
    if (sum != nullptr) flat.insert(flat.end(), sum->parts().begin(), sum->parts().end());
  }
  return std::make_shared<const SumNode<Scalar>>(std::move(flat));
}
MERCER_PRECOMPILE(sum_node);

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> product_node(const KernelPointer<Scalar>& a, const KernelPointer<Scalar>& b) {
  return std::make_shared<const ProductNode<Scalar>>(std::vector{a, b});
}
MERCER_PRECOMPILE(product_node);

}  // namespace detail

/// The kernel of a sum of independent functions.
template <class Scalar>
[[nodiscard]] AnyKernel<Scalar> operator+(const AnyKernel<Scalar>& a, const AnyKernel<Scalar>& b) {
  return AnyKernel<Scalar>(detail::sum_node<Scalar>({a.pointer(), b.pointer()}));
}

/// The kernel of their product.
template <class Scalar>
[[nodiscard]] AnyKernel<Scalar> operator*(const AnyKernel<Scalar>& a, const AnyKernel<Scalar>& b) {
  return AnyKernel<Scalar>(detail::product_node<Scalar>(a.pointer(), b.pointer()));
}

}  // namespace mercer
