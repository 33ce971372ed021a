// A basis and a decay as both sources of a solver: Gram tiles and features.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/lazy.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/features/feature_source.hpp>
#include <mercer/kernels/kernel_node.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/spectral/basis.hpp>
#include <mercer/spectral/decay.hpp>
#include <span>
#include <utility>
#include <vector>

namespace mercer {

/// The node of every SpectralKernel.
template <class Scalar>
class SpectralNode : public KernelNode<Scalar>, public FeatureSource<Scalar> {
 public:
  [[nodiscard]] virtual const BasisPointer<Scalar>& basis() const = 0;
  [[nodiscard]] virtual const Decay& decay() const = 0;
  [[nodiscard]] virtual const Spectrum& spectrum() const = 0;
};

namespace detail {

/// The modes with λ > 0. Every SobolevDecay of positive order gives the order of the basis, so that sums over data
/// serve them all; one that underflows drops only the last modes.
[[nodiscard]] inline Spectrum spectrum_of(const Decay& decay, const Eigen::VectorXd& mu) {
  const bool falls = decay.sobolev() && decay.sobolev()->order > 0;
  Eigen::VectorXd lambda(mu.size());
  Spectrum spectrum;
  for (Index i = 0; i < mu.size(); ++i) {
    lambda(i) = decay(i, mu(i));
    if (!(lambda(i) >= 0 && lambda(i) < infinite)) {
      require_non_negative("SpectralKernel", join_text("the decay at mu = ", mu(i)), lambda(i));
    }
    if (falls && i > 0) lambda(i) = std::min(lambda(i), lambda(i - 1));  // pow is monotone only up to rounding
    // A subnormal number has underflowed too: vectorised roots take it for 0, and solvers divide by those.
    if (std::isnormal(lambda(i))) spectrum.modes.push_back(i);
  }
  if (spectrum.modes.empty()) {
    throw InvalidInput("SpectralKernel: the decay is 0 for every mode, from mu = ", mu(0), " to ", mu(mu.size() - 1),
                       ". Give one that is positive for some.");
  }
  if (!falls) {
    std::stable_sort(spectrum.modes.begin(), spectrum.modes.end(),
                     [&](Index i, Index j) { return lambda(i) > lambda(j); });
  }
  spectrum.eigenvalues = lambda(spectrum.modes);
  return spectrum;
}

template <class Scalar>
class DecayOnBasis final : public SpectralNode<Scalar> {
 public:
  DecayOnBasis(BasisPointer<Scalar> basis, Decay decay)
      : basis_(std::move(basis)),
        decay_(std::move(decay)),
        spectrum_(spectrum_of(decay_, basis_->mu())),
        fast_tiles_(basis_->fast_tiles(spectrum_)) {}

  [[nodiscard]] const BasisPointer<Scalar>& basis() const override { return basis_; }
  [[nodiscard]] const Decay& decay() const override { return decay_; }
  [[nodiscard]] const Spectrum& spectrum() const override { return spectrum_; }

  void tile(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    if (fast_tiles_) return fast_tiles_->tile(a, b, out);
    Eigen::MatrixXd sum = Eigen::MatrixXd::Zero(a.size(), b.size());
    for_mode_blocks(a, b, [&](Index, const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
      linalg::add_product<double>(sum, 1, A, B.transpose());
    });
    out = sum.template cast<Scalar>();
  }

  void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    if (fast_tiles_) return fast_tiles_->paired(a, b, out);
    for (Index start = 0; start < a.size(); start += 64) {
      const Index size = std::min<Index>(64, a.size() - start);
      Eigen::VectorXd sum = Eigen::VectorXd::Zero(size);
      for_mode_blocks(a.segment(start, size), b.segment(start, size),
                      [&](Index, const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
                        for (Index i = 0; i < A.cols(); ++i) sum += A.col(i).cwiseProduct(B.col(i));
                      });
      out.middleRows(start, size) = sum.template cast<Scalar>();
    }
  }

  void add_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                    bool /*smoothness*/, std::span<double> gradient) const override {
    if (!decay_.sobolev()) return;
    if (fast_tiles_) return add_fast_gradient(a, b, W, gradient);
    const Eigen::MatrixXd weights = W.template cast<double>();
    const Eigen::MatrixXd slopes = log_eigenvalue_gradient();
    for_mode_blocks(a, b, [&](Index start, const Eigen::MatrixXd& A, const Eigen::MatrixXd& B) {
      const Eigen::MatrixXd WB = linalg::product<double>(weights, B);
      for (Index i = 0; i < A.cols(); ++i) {
        const double share = A.col(i).dot(WB.col(i));
        for (Index p = 0; p < slopes.cols(); ++p) gradient[p] += share * slopes(start + i, p);
      }
    });
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    if (rows.size() == 0) return;
    if (rows.dimension() != basis_->dimension()) {
      throw InvalidInput(call, ": the points have dimension ", rows.dimension(), ", but the kernel's ",
                         basis_->describe().name, " has dimension ", basis_->dimension(),
                         ". Give a point as a row, with a column for each axis.");
    }
    basis_->check(call, rows, first_row);
  }

  [[nodiscard]] Description describe() const override {
    return {.name = "SpectralKernel", .parts = {basis_->describe(), decay_.describe()}};
  }

  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& description) const override {
    return std::make_shared<const DecayOnBasis>(basis_, decay_.rebuilt(description.parts.at(1)));
  }

  [[nodiscard]] KernelPointer<Scalar> power(double beta) const override {
    return std::make_shared<const DecayOnBasis>(basis_, decay_.power(beta));
  }

  [[nodiscard]] std::shared_ptr<const FeatureSource<Scalar>> features(Index /*dimension*/) const override {
    return {this->shared_from_this(), this};
  }

  [[nodiscard]] double entry_work(Index /*dimension*/) const override {
    return fast_tiles_ ? fast_tiles_->entry_work() : basis_->entry_work(this->size());
  }

  [[nodiscard]] const Eigen::VectorXd& eigenvalues() const override { return spectrum_.eigenvalues; }

  [[nodiscard]] Eigen::MatrixXd log_eigenvalue_gradient() const {
    return decay_.log_gradient(basis_->mu()(spectrum_.modes));
  }

  void fill(const Functionals<Scalar>& rows, MatrixRef<double> Psi) const override {
    if (rows.size() > 0) basis_->fill(rows, spectrum_.modes, Psi);
  }

  [[nodiscard]] PointSeries<Scalar> point_series(const Eigen::VectorXd& c) const override {
    return basis_->point_series(spectrum_.modes, c);
  }

  [[nodiscard]] bool has_fast_transform(const Functionals<Scalar>& rows) const override {
    return basis_->has_fast_transform() && rows.has_constant_coefficients();
  }

  [[nodiscard]] Matrix<Scalar> fast_evaluate(const Functionals<Scalar>& rows, const Eigen::MatrixXd& C,
                                             double tolerance) const override {
    return basis_->fast_transform(rows.terms(), spectrum_.modes)->evaluate(rows.points(), C, tolerance);
  }

  [[nodiscard]] FastSums fast_sums(const FastSumsRequest<Scalar>& request) const override {
    return basis_->fast_transform(request.rows.terms(), spectrum_.modes)->sums(request);
  }

  [[nodiscard]] std::shared_ptr<const StructuredNormal> structured_normal(const Terms& terms,
                                                                          Eigen::VectorXd moments) const override {
    return basis_->fast_transform(terms, spectrum_.modes)->normal(std::move(moments));
  }

 private:
  using Tiles = std::unique_ptr<const FastTiles<Scalar>>;

  /// Each ∂k/∂log θ is a sum over the same modes, with the derivatives of the λ_i.
  void add_fast_gradient(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const ConstMatrixRef<Scalar>& W,
                         std::span<double> gradient) const {
    const std::vector<Tiles>& slopes = fast_slopes_.get([&] {
      const Eigen::MatrixXd logarithmic = log_eigenvalue_gradient();
      std::vector<Tiles> tiles(logarithmic.cols());
      for (Index p = 0; p < logarithmic.cols(); ++p) {
        tiles[p] = basis_->fast_tiles({spectrum_.modes, spectrum_.eigenvalues.cwiseProduct(logarithmic.col(p))});
      }
      return tiles;
    });
    Matrix<Scalar> slope(a.size(), b.size());
    for (std::size_t p = 0; p < slopes.size(); ++p) {
      slopes[p]->tile(a, b, slope);
      gradient[p] += slope.cwiseProduct(W).template cast<double>().sum();
    }
  }

  /// Calls use(first mode, Ψ_a, Ψ_b Λ) on a few modes at a time, so that the features stay in the cache.
  template <class Use>
  void for_mode_blocks(const Functionals<Scalar>& a, const Functionals<Scalar>& b, const Use& use) const {
    if (a.size() == 0 || b.size() == 0) return;
    const auto block = std::max<Index>({512, 131072 / (a.size() + b.size()), this->size() / 32});
    Eigen::MatrixXd A;
    Eigen::MatrixXd B;
    for (Index start = 0; start < this->size(); start += block) {
      const Index count = std::min(block, this->size() - start);
      const auto modes = std::span(spectrum_.modes).subspan(start, count);
      A.resize(a.size(), count);
      B.resize(b.size(), count);
      basis_->fill(a, modes, A);
      basis_->fill(b, modes, B);
      for (Index i = 0; i < count; ++i) B.col(i) *= spectrum_.eigenvalues(start + i);
      use(start, A, B);
    }
  }

  BasisPointer<Scalar> basis_;
  Decay decay_;
  Spectrum spectrum_;
  Tiles fast_tiles_;
  Lazy<std::vector<Tiles>> fast_slopes_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> spectral_node(BasisPointer<Scalar> basis, const Decay& decay) {
  return std::make_shared<const detail::DecayOnBasis<Scalar>>(std::move(basis), decay);
}
MERCER_PRECOMPILE(spectral_node);

}  // namespace mercer
