// What closed-form kernels share: a description that is checked once, and a fast diagonal for the stationary ones.
#pragma once

#include <mercer/core/checks.hpp>
#include <mercer/kernels/kernel_node.hpp>
#include <string_view>
#include <utility>

namespace mercer::detail {

/// Throws InvalidInput for a spectral operator, which `kernel` cannot take.
template <class Scalar>
void refuse_spectral(std::string_view call, const KernelNode<Scalar>& kernel, const Functionals<Scalar>& rows) {
  if (rows.is_spectral()) {
    throw InvalidInput(call, ": a spectral operator acts on modes, and ", kernel.describe(),
                       " has none. Use a SpectralKernel, or an operator made of derivatives.");
  }
}

/// Lengths and periods may be given for each axis.
[[nodiscard]] inline bool is_per_axis(const Field& field) {
  return field.name == "length_scale" || field.role == Role::period;
}

/// The whole number in a field, which must lie between `least` and `most`.
[[nodiscard]] inline int whole_number(const Description& description, std::string_view field, int least, int most) {
  const double value = description[field][0];
  if (!(value >= least && value <= most && value == std::floor(value))) {
    throw InvalidInput(description.name, ": ", field, " is ", value, ", but it must be a whole number from ", least,
                       " to ", most, ".");
  }
  return static_cast<int>(value);
}

/// Throws InvalidInput unless each field has the right count of numbers, and those that can be tuned are positive.
inline void check_fields(const Description& description) {
  for (const Field& field : description.fields) {
    if (field.value.size() == 0 || (field.value.size() > 1 && !is_per_axis(field))) {
      throw InvalidInput(description.name, ": ", field.name, " has ", field.value.size(), " entries. Give one number",
                         is_per_axis(field) ? ", or one for each axis." : ".");
    }
    if (field.role == Role::structure) continue;
    for (const double value : field.value.values()) require_positive(description.name, field.name, value);
  }
}

template <class Scalar>
class ClosedFormNode : public KernelNode<Scalar> {
 public:
  explicit ClosedFormNode(Description description) : description_(std::move(description)) {
    check_fields(description_);
  }

  void check(std::string_view call, const Functionals<Scalar>& rows, Index /*first_row*/) const override {
    refuse_spectral(call, *this, rows);
    for (const Field& field : description_.fields) field.value.require_dimension(call, field.name, rows.dimension());
  }

  [[nodiscard]] Description describe() const override { return description_; }

 protected:
  [[nodiscard]] const Description& description() const { return description_; }

 private:
  Description description_;
};

/// A kernel that depends on x − x' alone.
template <class Scalar>
class StationaryNode : public ClosedFormNode<Scalar> {
 public:
  using ClosedFormNode<Scalar>::ClosedFormNode;

  /// Moves each pair so that b's point is the origin, which makes the diagonal one column of a tile.
  void paired(const Functionals<Scalar>& a, const Functionals<Scalar>& b, MatrixRef<Scalar> out) const override {
    if (a.size() == 0) return;
    const bool constant = a.has_constant_coefficients() && b.has_constant_coefficients();
    if (constant && (view_is_same(a.points(), b.points()) || a.points() == b.points())) {
      this->tile(a.segment(0, 1), b.segment(0, 1), out.topRows(1));
      out.setConstant(Scalar(out(0, 0)));
      return;
    }
    const Functionals<Scalar> moved = a.at(SharedMatrix<Scalar>(Matrix<Scalar>(a.points() - b.points())));
    const SharedMatrix<Scalar> origin(Matrix<Scalar>(Matrix<Scalar>::Zero(1, a.dimension())));
    Vector<Scalar> column(a.size());
    out.setZero();
    for (const Term& term : b.terms()) {
      this->tile(moved, Functionals<Scalar>({Term{.derivative = term.derivative}}, origin), column);
      for (Index i = 0; i < a.size(); ++i) out(i, 0) += static_cast<Scalar>(b.weight(term, i) * column(i));
    }
  }

 private:
  static bool view_is_same(const View<Scalar>& X, const View<Scalar>& Y) {
    return X.data() == Y.data() && X.innerStride() == Y.innerStride() && X.outerStride() == Y.outerStride();
  }
};

}  // namespace mercer::detail
