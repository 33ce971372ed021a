// Eigenfunctions learnt from points, as the basis of a SpectralKernel.
#pragma once

#include <algorithm>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/linalg/products.hpp>
#include <mercer/spectral/basis.hpp>
#include <utility>

namespace mercer {

/// All that empirical_spectrum learns: ψ_i(x) = Σ_j coefficients(j, i) kernel(x, landmarks_j).
template <class Scalar>
struct EmpiricalState {
  KernelPointer<Scalar> kernel = {};
  Matrix<Scalar> points = {};  ///< The ψ_i are orthonormal over these.
  Matrix<Scalar> landmarks = {};
  Eigen::MatrixXd coefficients = {};
  Eigen::VectorXd eigenvalues = {};  ///< Decreasing.
};

/// There is no Laplacian to order the modes, so μ_i = λ_1/λ_i − 1 stands in for its eigenvalues. A SobolevDecay of
/// order 1 and variance λ_1 then gives the λ_i, and its powers and its tuning are those of any spectral kernel.
template <class Scalar>
class EmpiricalBasis : public Basis<Scalar> {
 public:
  [[nodiscard]] virtual const EmpiricalState<Scalar>& state() const = 0;
};

namespace detail {

/// The same description with nothing left to tune.
// NOLINTNEXTLINE(misc-no-recursion): a description is a tree.
[[nodiscard]] inline Description frozen(Description description) {
  for (Field& field : description.fields) field.role = Role::structure;
  for (Description& part : description.parts) part = frozen(std::move(part));
  return description;
}

template <class Scalar>
class LearntBasis final : public EmpiricalBasis<Scalar> {
 public:
  explicit LearntBasis(EmpiricalState<Scalar> state)
      : state_(std::move(state)),
        landmarks_(SharedMatrix<Scalar>(Matrix<Scalar>(state_.landmarks))),
        mu_(state_.eigenvalues(0) / state_.eigenvalues.array() - 1) {}

  [[nodiscard]] const EmpiricalState<Scalar>& state() const override { return state_; }
  [[nodiscard]] const Eigen::VectorXd& mu() const override { return mu_; }
  [[nodiscard]] Index dimension() const override { return state_.points.cols(); }

  [[nodiscard]] Description describe() const override {
    return {"EmpiricalBasis",
            {{"rank", mu_.size()}, {"landmarks", landmarks_.size()}},
            {frozen(state_.kernel->describe())}};
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index first_row) const override {
    if (rows.is_spectral()) {
      throw InvalidInput(call,
                         ": a spectral operator needs eigenfunctions of the Laplacian, and those of an empirical ",
                         "spectrum are not. Use an operator made of derivatives.");
    }
    state_.kernel->check(call, rows, first_row);
  }

  void fill(const Functionals<Scalar>& rows, std::span<const Index> modes, MatrixRef<double> Psi) const override {
    const Index count = std::ssize(modes);
    const bool run = std::is_sorted(modes.begin(), modes.end()) && modes.back() - modes.front() == count - 1;
    Eigen::MatrixXd chosen(landmarks_.size(), run ? 0 : count);
    for (Index i = 0; i < chosen.cols(); ++i) chosen.col(i) = state_.coefficients.col(modes[i]);
    const auto B =
        run ? state_.coefficients.middleCols(modes.front(), count) : std::as_const(chosen).middleCols(0, count);
    Psi.setZero();
    const double work = linalg::product_work(rows.size(), landmarks_.size(), count + 30);
    parallel_blocks(rows.size(), tile_size / 2, work, [&](Index start, Index size) {
      const Matrix<Scalar> K = gram_matrix<Scalar>(*state_.kernel, rows.segment(start, size), landmarks_);
      const ConstMatrixRef<double> wide = K.template cast<double>();
      linalg::add_product<double>(Psi.middleRows(start, size), 1, wide, B);
    });
  }

  [[nodiscard]] Eigen::VectorXd symbol(const Terms& terms, std::span<const Index> modes) const override {
    for (const Term& term : terms) {
      if (term.derivative != Derivative{}) throw Basis<Scalar>::no_symbol();
    }
    return Basis<Scalar>::symbol(terms, modes);
  }

  [[nodiscard]] Quadrature quadrature(int /*level*/) const override {
    const Index count = state_.points.rows();
    return {state_.points.template cast<double>(), Eigen::VectorXd::Constant(count, 1 / static_cast<double>(count))};
  }

  /// A tile computes the features of its rows and columns first.
  [[nodiscard]] double entry_work(Index mode_count) const override {
    return linalg::product_work(1, mode_count + 30, tile_size + 2 * landmarks_.size()) / tile_size;
  }

 private:
  EmpiricalState<Scalar> state_;
  Functionals<Scalar> landmarks_;
  Eigen::VectorXd mu_;
};

}  // namespace detail

template <class Scalar>
[[nodiscard]] BasisPointer<Scalar> empirical_basis(EmpiricalState<Scalar> state) {
  return std::make_shared<const detail::LearntBasis<Scalar>>(std::move(state));
}
MERCER_PRECOMPILE(empirical_basis);

}  // namespace mercer
