// A stationary kernel as a finite Fourier series on a torus around the data: the equispaced Fourier features of
// Greengard, Rachh and Barnett.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/pulled_back_node.hpp>
#include <mercer/operators/bounding_box.hpp>
#include <mercer/spectral/box_basis.hpp>
#include <mercer/spectral/spectral_node.hpp>
#include <numbers>
#include <optional>
#include <utility>

namespace mercer {

/// The torus reaches as far beyond the data on every side as the kernel does. So inside it no periodic image of the
/// data is felt, and outside it the data are not felt at all.
struct FourierGrid {
  BoundingBox data = {};
  Eigen::VectorXd reach = {};
  Eigen::VectorXd modes = {};  ///< The highest index on each axis.

  [[nodiscard]] double size() const { return (2 * modes.array() + 1).prod(); }

  /// True if a point is no further from the data's box than `share` of the reach.
  template <class Point>
  [[nodiscard]] bool holds(const Point& x, double share) const {
    for (Index axis = 0; axis < reach.size(); ++axis) {
      const double beyond = std::max(data.lower(axis) - x(axis), x(axis) - data.upper(axis));
      if (beyond > share * reach(axis)) return false;
    }
    return true;
  }

  template <class Scalar>
  [[nodiscard]] bool holds_all(const Functionals<Scalar>& rows, double share) const {
    const BoundingBox box = bounding_box<Scalar>(rows);
    return rows.size() == 0 || (holds(box.lower, share) && holds(box.upper, share));
  }
};

/// What a grid must be fine enough for.
struct GridDemand {
  BoundingBox data = {};
  Index rows = 0;
  int order = 0;           ///< Of the observed operators.
  double noise_share = 0;  ///< The least noise variance of a row over its prior variance.
  double tolerance = 0;
};

/// Nothing if the kernel has no known spectral density.
///
/// Weights are about as large as residual / noise, with random signs, so the frequencies that are left out move the
/// mean by √(density of rows / noise) times their part of the kernel's L² norm. That is held to the tolerance, with the
/// slack of 5 that a residual of that size would have too. Where the posterior is a tiny share of the prior, as under a
/// term with a huge variance, that is not enough: what is left out must also lie far below the noise.
template <class Scalar>
[[nodiscard]] std::optional<FourierGrid> fourier_grid(const KernelNode<Scalar>& kernel, const GridDemand& demand) {
  const Index d = demand.data.dimension();
  if (!kernel.spectral_density(Eigen::MatrixXd::Zero(1, d))) return std::nullopt;
  // A derivative of the kernel falls off a little more slowly than the kernel.
  FourierGrid grid{demand.data, kernel.reach(d, demand.tolerance / std::pow(30, 1 + demand.order)), Eigen::VectorXd(d)};
  const Eigen::VectorXd lengths = kernel.length_scales(d);
  const double rows_a_cell =
      static_cast<double>(demand.rows) / (1 + demand.data.extent().array() / lengths.array()).prod();
  const double resolved = demand.noise_share / rows_a_cell;  // the least share of the density that the data see
  const double allowed =
      std::pow(demand.tolerance * std::min(5 * std::sqrt(std::min(resolved, 1e-4)), 1e4 * resolved), 2);

  // By Parseval, that norm is an integral of the squared density over shells, here along each axis's own ray.
  constexpr Index steps = 1200;
  const Eigen::ArrayXd radii = Eigen::ArrayXd::LinSpaced(steps, -12, 18).exp();
  for (Index axis = 0; axis < d; ++axis) {
    Eigen::MatrixXd ray = Eigen::MatrixXd::Zero(steps, d);
    ray.col(axis) = radii / lengths(axis);
    Eigen::ArrayXd density =
        kernel.spectral_density(ray).value_or(Eigen::VectorXd()).array() * radii.pow(2 * demand.order);
    density /= density.maxCoeff();
    const Eigen::ArrayXd shells = density.square() * radii.pow(static_cast<double>(d));
    Index last = steps - 1;
    for (double tail = 0; last > 0 && (tail += shells(last)) <= allowed * shells.sum();) --last;
    const double side = demand.data.extent()(axis) + 2 * grid.reach(axis);
    grid.modes(axis) = std::ceil(ray(std::min(last + 1, steps - 1), axis) * side / (2 * std::numbers::pi));
  }
  return grid;
}
MERCER_PRECOMPILE(fourier_grid);

namespace detail {

/// The Fourier series inside the torus, and 0 outside it.
template <class Scalar>
class WindowedNode final : public PulledBackNode<Scalar> {
 public:
  WindowedNode(KernelPointer<Scalar> series, FourierGrid grid)
      : PulledBackNode<Scalar>(std::move(series)), grid_(std::move(grid)) {}

  [[nodiscard]] Functionals<Scalar> pulled(const Functionals<Scalar>& rows) const override {
    if (grid_.holds_all(rows, 1)) return rows;
    const Index last = rows.coefficients().cols();
    Matrix<Scalar> coefficients = Matrix<Scalar>::Ones(rows.size(), last + 1);
    if (last > 0) coefficients.leftCols(last) = rows.coefficients();
    for (Index i = 0; i < rows.size(); ++i) {
      if (!grid_.holds(rows.points().row(i), 1)) coefficients.row(i).setZero();
    }
    Terms terms = rows.terms();
    for (Term& term : terms) term.coefficient = term.coefficient < 0 ? last : term.coefficient;
    return {std::move(terms), SharedMatrix<Scalar>(rows.points()), SharedMatrix<Scalar>(std::move(coefficients))};
  }

  [[nodiscard]] Description describe() const override { return {"periodised", {{"modes", grid_.modes}}}; }
  [[nodiscard]] KernelPointer<Scalar> rebuilt(const Description& /*description*/) const override {
    return this->shared_from_this();
  }

 private:
  FourierGrid grid_;
};

}  // namespace detail

/// The kernel on the grid. By Poisson's summation formula its eigenvalues are the spectral density over the volume.
template <class Scalar>
[[nodiscard]] KernelPointer<Scalar> periodised(const KernelNode<Scalar>& kernel, const FourierGrid& grid) {
  const Box torus(Boundary::periodic, grid.data.lower - grid.reach, grid.data.upper + grid.reach);
  const BoxModes modes(torus, grid.modes);
  Eigen::MatrixXd frequencies(modes.mu().size(), torus.dimension());
  double volume = 1;
  for (Index axis = 0; axis < torus.dimension(); ++axis) {
    volume *= torus.side(axis);
    for (Index i = 0; i < frequencies.rows(); ++i) frequencies(i, axis) = modes.frequency(axis, modes.wave(axis, i));
  }
  Eigen::ArrayXd eigenvalues = kernel.spectral_density(frequencies).value_or(Eigen::VectorXd()) / volume;
  // The corners of the box of modes lie outside the ball that was asked for.
  const Eigen::RowVectorXd highest = frequencies.colwise().maxCoeff();
  eigenvalues *= ((frequencies.array().rowwise() / highest.array()).square().rowwise().sum() < 1.01).cast<double>();
  const KernelPointer<Scalar> series =
      spectral_node<Scalar>(box_basis<Scalar>(torus, grid.modes), Decay::listed(eigenvalues));
  return std::make_shared<const detail::WindowedNode<Scalar>>(series, grid);
}
MERCER_PRECOMPILE(periodised);

}  // namespace mercer
