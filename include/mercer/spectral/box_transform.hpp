// The fast transforms of a box's modes, under any operator with constant coefficients.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/feature_source.hpp>
#include <mercer/linalg/nufft.hpp>
#include <mercer/linalg/toeplitz.hpp>
#include <mercer/spectral/basis.hpp>
#include <mercer/spectral/box.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer::detail {

/// The sparse matrix S with Ψ = (products of waves) S. It has an entry a mode for each of the operator's actions.
class ModesAsWaves {
 public:
  struct Action {
    Eigen::VectorXd factors;
    std::vector<linalg::WaveGram::Product> products;
    Indices slots;
  };

  ModesAsWaves(const BoxModes& basis, const Terms& terms, std::span<const Index> modes) : size_(std::ssize(modes)) {
    std::vector<WaveAction> actions = basis.actions(terms, modes);
    const Box& box = basis.box();
    for (Index a = 0; a < box.dimension(); ++a) {
      const bool all = box.is_periodic() || actions.empty() || basis.highest()[a] == 0;
      linalg::Waves waves{basis.highest()[a], all, all};
      for (const WaveAction& action : actions) {
        (action.odd[a] == (box.boundary() == Boundary::dirichlet) ? waves.cosines : waves.sines) = true;
      }
      waves_.push_back(waves);
    }
    for (WaveAction& action : actions) {
      Action placed{std::move(action.factors), std::vector<linalg::WaveGram::Product>(size_), Indices(size_)};
      for (Index a = 0, stride = 1; a < box.dimension(); stride *= waves_[a++].count()) {
        for (Index i = 0; i < size_; ++i) {
          // The derivative of a constant has the factor 0, but must still name a wave that the axis has.
          const int wave = basis.wave(a, modes[i], action.odd[a]);
          placed.products[i][a] = wave == 0 && !waves_[a].cosines ? -1 : wave;
          placed.slots[i] += stride * waves_[a].slot(placed.products[i][a]);
        }
      }
      actions_.push_back(std::move(placed));
    }
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] const std::vector<linalg::Waves>& waves() const { return waves_; }
  [[nodiscard]] const std::vector<Action>& actions() const { return actions_; }

  /// S C.
  [[nodiscard]] Eigen::MatrixXd to_waves(const ConstMatrixRef<double>& C) const {
    Eigen::MatrixXd tensors = Eigen::MatrixXd::Zero(linalg::tensor_size(waves_), C.cols());
    for (Index j = 0; j < C.cols(); ++j) {
      for (const Action& action : actions_) {
        for (Index i = 0; i < size_; ++i) tensors(action.slots[i], j) += action.factors(i) * C(i, j);
      }
    }
    return tensors;
  }

  /// Writes Sᵀ tensors.
  void to_modes(const ConstMatrixRef<double>& tensors, MatrixRef<double> C) const {
    C.setZero();
    for (Index j = 0; j < C.cols(); ++j) {
      for (const Action& action : actions_) {
        for (Index i = 0; i < size_; ++i) C(i, j) += action.factors(i) * tensors(action.slots[i], j);
      }
    }
  }

 private:
  Index size_;
  std::vector<linalg::Waves> waves_;
  std::vector<Action> actions_;
};

/// ΨᵀWΨ = Sᵀ A S, where A is the Gram matrix of the waves.
template <class Real>
class BoxNormal final : public StructuredNormal {
 public:
  BoxNormal(std::shared_ptr<const ModesAsWaves> map, Eigen::VectorXd moments)
      : map_(std::move(map)), gram_(map_->waves(), std::move(moments)) {}

  [[nodiscard]] Eigen::MatrixXd multiply(const Eigen::MatrixXd& V) const override {
    Eigen::MatrixXd result(V.rows(), V.cols());
    const Index block = std::clamp<Index>(2048 / map_->size(), 1, 16);  // so that a thread's grid stays in its cache
    parallel_blocks(V.cols(), block, product_work() * static_cast<double>(V.cols()), [&](Index start, Index size) {
      map_->to_modes(gram_.multiply(map_->to_waves(V.middleCols(start, size))), result.middleCols(start, size));
    });
    return result;
  }

  [[nodiscard]] Eigen::VectorXd diagonal() const override {
    Eigen::VectorXd entries = Eigen::VectorXd::Zero(map_->size());
    for (const auto& left : map_->actions()) {
      for (const auto& right : map_->actions()) {
        for (Index i = 0; i < entries.size(); ++i) {
          entries(i) += left.factors(i) * right.factors(i) * gram_.entry(left.products[i], right.products[i]);
        }
      }
    }
    return entries.cwiseMax(0);
  }

  void add_lower_block(std::span<const Index> modes, double scale, MatrixRef<double> out) const override {
    const Index size = std::ssize(modes);
    for (const auto& left : map_->actions()) {
      std::vector<linalg::WaveGram::Product> rows;
      linalg::WaveGram::Product highest = {};
      for (const Index mode : modes) {
        rows.push_back(left.products[mode]);
        for (int a = 0; a < 3; ++a) highest[a] = std::max(highest[a], std::abs(rows.back()[a]));
      }
      const Eigen::VectorXd factors = scale * left.factors(Indices(modes.begin(), modes.end()));
      parallel_for(size, 50 * static_cast<double>(size * size), [&](Index j) {
        for (const auto& right : map_->actions()) {
          const double factor = right.factors(modes[j]);
          gram_.for_column(rows, j, highest, right.products[modes[j]],
                           [&](Index i, double entry) { out(i, j) += factor * factors(i) * entry; });
        }
      });
    }
  }

  [[nodiscard]] const Eigen::VectorXd& moments() const override { return gram_.moments(); }
  [[nodiscard]] double product_work() const override { return gram_.product_work(); }

 private:
  std::shared_ptr<const ModesAsWaves> map_;
  linalg::WaveGram gram_;
};

template <class Scalar>
class BoxTransform final : public FastTransform<Scalar> {
 public:
  BoxTransform(const BoxModes& basis, const Terms& terms, std::span<const Index> modes)
      : map_(std::make_shared<const ModesAsWaves>(basis, terms, modes)) {
    const Box& box = basis.box();
    for (Index a = 0; a < box.dimension(); ++a) axes_.push_back({box.lower()[a], box.side(a), box.is_periodic()});
  }

  [[nodiscard]] Matrix<Scalar> evaluate(const View<Scalar>& X, const Eigen::MatrixXd& C,
                                        double tolerance) const override {
    if (X.rows() == 0) return Matrix<Scalar>(0, C.cols());
    return linalg::wave_values<Scalar>({axes_, X, tolerance}, map_->waves(), map_->to_waves(C));
  }

  [[nodiscard]] FastSums sums(const FastSumsRequest<Scalar>& request) const override {
    std::vector<linalg::WaveSum<Scalar>> wanted = {
        {linalg::WaveGram::moment_waves(map_->waves()), SharedMatrix<Scalar>().view()},
        {map_->waves(), request.values.view()}};
    const View<Scalar> extra = request.extra.view();
    for (Index j = 0; j < extra.cols(); ++j) wanted.push_back({map_->waves(), view_of(extra.col(j))});
    std::vector<Eigen::VectorXd> tensors = linalg::wave_sums<Scalar>({axes_, request.rows.points(), request.tolerance},
                                                                     request.weights.view(), wanted, request.progress);
    FastSums result{std::move(tensors[0]), Eigen::MatrixXd(map_->size(), 1 + extra.cols())};
    for (Index j = 0; j <= extra.cols(); ++j) map_->to_modes(tensors[1 + j], result.projections.col(j));
    return result;
  }

  [[nodiscard]] std::shared_ptr<const StructuredNormal> normal(Eigen::VectorXd moments) const override {
    const Index expected = linalg::tensor_size(linalg::WaveGram::moment_waves(map_->waves()));
    if (moments.size() != expected) {
      throw InvalidInput("The sums have ", moments.size(), " moments, but this kernel and operator need ", expected,
                         ". Take them again with the same domain and modes.");
    }
    return std::make_shared<const BoxNormal<double>>(map_, std::move(moments));
  }

 private:
  std::shared_ptr<const ModesAsWaves> map_;
  std::vector<linalg::NufftAxis> axes_;
};

template <class Scalar>
[[nodiscard]] std::unique_ptr<const FastTransform<Scalar>> box_transform(const BoxModes& basis, const Terms& terms,
                                                                         std::span<const Index> modes) {
  return std::make_unique<const BoxTransform<Scalar>>(basis, terms, modes);
}
MERCER_PRECOMPILE(box_transform);

}  // namespace mercer::detail
