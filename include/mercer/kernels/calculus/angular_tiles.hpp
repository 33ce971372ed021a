// Entries of a kernel that depends on the angle between its points: the sphere's, and those of wide networks.
#pragma once

#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/calculus/angular_calculus.hpp>
#include <span>
#include <vector>

namespace mercer::detail {

/// The functionals in a form that the calculus takes.
template <class Scalar>
[[nodiscard]] Functionals<Scalar> angular_form(const AngularKernel& kernel, const Functionals<Scalar>& rows) {
  return kernel.is_isotropic() ? rows : with_partials_only(rows);
}

template <class Scalar>
[[gnu::flatten]] void fill_angular_values(const AngularKernel& kernel, const Eigen::MatrixXd& X,
                                          const Eigen::MatrixXd& Y, MatrixRef<Scalar>& out) {
  const Index dimension = X.cols() - 1;
  const auto pack = [&](Index row, Chunk<double>* columns) { pack_rows(view_of(X), row, columns); };
  for_each_panel<double>(X.rows(), X.cols(), pack, [&](Index start, Index chunks, const Chunk<double>* panel) {
    std::array<Angles, panel_chunks> angles;  // a whole column first, so that its square roots overlap
    for (Index j = 0; j < Y.rows(); ++j) {
      for (Index c = 0; c < chunks; ++c) angles[c] = Angles::between(panel + c * X.cols(), Y.row(j), dimension);
      for (Index c = 0; c < chunks; ++c) {
        Chunk<double> value;
        kernel.profile(angles[c], 0, &value);
        value *= panel[c * X.cols() + dimension] * Y(j, dimension);
        write_chunk<Scalar>(value.cast<Scalar>(), out, start + c * chunk_size, j);
      }
    }
  });
}

/// As KernelNode::tile.
template <class Scalar>
void angular_tile(const AngularKernel& kernel, const Functionals<Scalar>& a, const Functionals<Scalar>& b,
                  MatrixRef<Scalar> out) {
  if (out.size() == 0) return;
  if (a.is_value() && b.is_value()) {
    return fill_angular_values<Scalar>(kernel, kernel.directions(a.points(), 0), kernel.directions(b.points(), 0), out);
  }
  using Calculus = AngularCalculus<Scalar>;
  const Functionals<Scalar> left = angular_form(kernel, a);
  const Functionals<Scalar> right = angular_form(kernel, b);
  const Calculus calculus(kernel, left, right, Calculus::Use::tile);
  const FormulaTile<Scalar, Calculus> work(left, right, calculus);
  work.fill(work.formula([&](const auto& one, const auto& other) { return calculus.entry(one, other); }), out);
}
MERCER_PRECOMPILE(angular_tile);

/// As KernelNode::paired: for each of b's terms, one column whose partner changes with the row.
template <class Scalar>
void angular_pairs(const AngularKernel& kernel, const Functionals<Scalar>& a, const Functionals<Scalar>& b,
                   MatrixRef<Scalar> out) {
  if (out.size() == 0) return;
  using Calculus = AngularCalculus<Scalar>;
  const Functionals<Scalar> left = angular_form(kernel, a);
  const Functionals<Scalar> right = angular_form(kernel, b);
  const Calculus calculus(kernel, left, right, Calculus::Use::pairs);
  Vector<Scalar> column(a.size());
  out.setZero();
  for (const Term& term : right.terms()) {
    const Functionals<Scalar> partner = right.segment(0, 1).with_terms({Term{.derivative = term.derivative}});
    const FormulaTile<Scalar, Calculus> work(left, partner, calculus);
    work.fill(work.formula([&](const auto& one, const auto& other) { return calculus.entry(one, other); }), column);
    for (Index i = 0; i < a.size(); ++i) out(i, 0) += static_cast<Scalar>(right.weight(term, i) * column(i));
  }
}
MERCER_PRECOMPILE(angular_pairs);

/// As KernelNode::add_gradient, for each length scale and then for a factor of the whole kernel.
template <class Scalar>
void add_angular_gradient(const AngularKernel& kernel, const Functionals<Scalar>& a, const Functionals<Scalar>& b,
                          const ConstMatrixRef<Scalar>& W, std::span<double> gradient) {
  if (W.size() == 0) return;
  using Calculus = AngularCalculus<Scalar>;
  const Functionals<Scalar> left = angular_form(kernel, a);
  const Functionals<Scalar> right = angular_form(kernel, b);
  const Calculus calculus(kernel, left, right, Calculus::Use::length_gradient);
  const FormulaTile<Scalar, Calculus> work(left, right, calculus);
  const auto axes = static_cast<int>(kernel.lengths.value_or(PerAxis()).size());
  std::vector<Formula> slopes(axes + 1);
  for (int p = 0; p <= axes; ++p) {
    slopes[p] = work.formula([&](const Derivative& one, const Derivative& other) {
      return p < axes ? calculus.length_slope(one, other, p) : calculus.entry(one, other);
    });
  }
  work.contract(slopes, W, gradient);
}
MERCER_PRECOMPILE(add_angular_gradient);

}  // namespace mercer::detail
