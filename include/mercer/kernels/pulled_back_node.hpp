// A kernel whose functions are T f, for the functions f of another. A functional of T f is then some functional of f.
#pragma once

#include <array>
#include <memory>
#include <mercer/kernels/kernel_node.hpp>
#include <utility>

namespace mercer::detail {

template <class Scalar>
class PulledBackNode : public KernelNode<Scalar> {
 public:
  /// The kernel is also multiplied by `factor`.
  explicit PulledBackNode(KernelPointer<Scalar> inner, double factor = 1)
      : inner_(std::move(inner)), factor_(factor), tree_(KernelTree::over(std::array{inner_})) {}

  [[nodiscard]] const KernelNode<Scalar>& inner() const { return *inner_; }
  [[nodiscard]] double factor() const { return factor_; }
  [[nodiscard]] KernelTree tree() const override { return tree_; }

  /// The functionals of f that equal these of T f. They may borrow from them.
  [[nodiscard]] virtual Functionals<Scalar> pulled(const Functionals<Scalar>& rows) const { return rows; }
  [[nodiscard]] virtual Index inner_dimension(Index dimension) const { return dimension; }

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    inner_->tile(pulled(a), pulled(b), out);
    if (factor_ != 1) out *= static_cast<Scalar>(factor_);
  }

  void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    inner_->paired(pulled(a), pulled(b), out);
    if (factor_ != 1) out *= static_cast<Scalar>(factor_);
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    inner_->check(call, pulled(rows), first_row);
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool smoothness, std::span<double> gradient) const override {
    inner_->add_gradient(pulled(a), pulled(b), W, smoothness, gradient);
  }

  [[nodiscard]] std::shared_ptr<const FeatureSource<Scalar>> features(Index dimension) const override {
    auto source = inner_->features(inner_dimension(dimension));
    if (!source) return nullptr;
    return std::make_shared<const Features>(std::static_pointer_cast<const PulledBackNode>(this->shared_from_this()),
                                            std::move(source));
  }

  [[nodiscard]] int tail_degree() const override { return inner_->tail_degree(); }
  [[nodiscard]] Eigen::VectorXd length_scales(Index dimension) const override {
    return inner_->length_scales(dimension);
  }

  [[nodiscard]] Eigen::VectorXd reach(Index dimension, double tolerance) const override {
    return inner_->reach(dimension, tolerance);
  }

  [[nodiscard]] double entry_work(Index dimension) const override {
    return inner_->entry_work(inner_dimension(dimension));
  }

 private:
  /// The features T ψ_i. They keep a fast transform if T leaves the operator as it is.
  class Features final : public FeatureSource<Scalar> {
   public:
    Features(std::shared_ptr<const PulledBackNode> node, std::shared_ptr<const FeatureSource<Scalar>> source)
        : node_(std::move(node)), source_(std::move(source)), eigenvalues_(node_->factor() * source_->eigenvalues()) {}

    [[nodiscard]] const Eigen::VectorXd& eigenvalues() const override { return eigenvalues_; }

    void fill(const Functionals<Scalar>& rows, MatrixRef<double> Psi) const override {
      source_->fill(node_->pulled(rows), Psi);
    }

    [[nodiscard]] bool has_fast_transform(const Functionals<Scalar>& rows) const override {
      const Functionals<Scalar> sample = node_->pulled(rows.segment(0, std::min<Index>(rows.size(), 1)));
      return sample.terms() == rows.terms() && sample.has_constant_coefficients() &&
             source_->has_fast_transform(sample);
    }

    [[nodiscard]] Matrix<Scalar> fast_evaluate(const Functionals<Scalar>& rows, const Eigen::MatrixXd& C,
                                               double tolerance) const override {
      return source_->fast_evaluate(node_->pulled(rows), C, tolerance);
    }

    [[nodiscard]] FastSums fast_sums(const FastSumsRequest<Scalar>& request) const override {
      FastSumsRequest<Scalar> inner = request;
      inner.rows = node_->pulled(request.rows);
      return source_->fast_sums(inner);
    }

    [[nodiscard]] std::shared_ptr<const StructuredNormal> structured_normal(const Terms& terms,
                                                                            Eigen::VectorXd moments) const override {
      return source_->structured_normal(terms, std::move(moments));
    }

   private:
    std::shared_ptr<const PulledBackNode> node_;
    std::shared_ptr<const FeatureSource<Scalar>> source_;
    Eigen::VectorXd eigenvalues_;
  };

  KernelPointer<Scalar> inner_;
  double factor_;
  KernelTree tree_;
};

}  // namespace mercer::detail
