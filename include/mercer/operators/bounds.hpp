// What is known to within limits: lower_i ≤ (L f)(x_i) ≤ upper_i.
#pragma once

#include <algorithm>
#include <mercer/core/checks.hpp>
#include <mercer/operators/observations.hpp>
#include <string_view>
#include <type_traits>
#include <utility>

namespace mercer {

/// Rows are numbered in the order in which bounds and observations were joined.
template <class Scalar_ = double>
class Bounds {
 public:
  using Scalar = Scalar_;

  /// Observations are equalities, or are fitted to within their own noise if they have some.
  Bounds(const Observations<Scalar>& equalities) : rows_(equalities), lower_(equalities.values()), upper_(lower_) {}

  Bounds(std::string_view call, Functionals<Scalar> functionals, Vector<Scalar> lower, Vector<Scalar> upper)
      : lower_(std::move(lower)), upper_(std::move(upper)) {
    Vector<Scalar> inside(lower_.size());
    for (Index i = 0; i < inside.size(); ++i) {
      if (!(lower_(i) <= upper_(i) && lower_(i) < infinite && upper_(i) > -infinite)) {
        throw InvalidInput(call, ": in row ", i, " the lower bound is ", lower_(i), " and the upper bound is ",
                           upper_(i), ". No finite value lies between them.");
      }
      inside(i) = std::clamp(Scalar(0), lower_(i), upper_(i));  // not the middle, as 1e20 may stand for infinity
    }
    rows_ = Observations<Scalar>({std::move(functionals), SharedMatrix<Scalar>(inside)});
  }

  /// The rows, each with some value between its bounds.
  [[nodiscard]] const Observations<Scalar>& rows() const { return rows_; }
  [[nodiscard]] const Vector<Scalar>& lower() const { return lower_; }
  [[nodiscard]] const Vector<Scalar>& upper() const { return upper_; }
  [[nodiscard]] Index size() const { return lower_.size(); }

  friend Bounds operator+(Bounds a, const Bounds& b) {
    a.rows_ += b.rows_;
    a.lower_ = (Vector<Scalar>(a.rows_.size()) << a.lower_, b.lower_).finished();
    a.upper_ = (Vector<Scalar>(a.rows_.size()) << a.upper_, b.upper_).finished();
    return a;
  }

  Bounds& operator+=(const Bounds& more) { return *this = *this + more; }

 private:
  Observations<Scalar> rows_;
  Vector<Scalar> lower_;
  Vector<Scalar> upper_;
};

namespace detail {

/// A number for every row, from one number or a column.
template <class Scalar, class Given>
Vector<Scalar> for_each_row(std::string_view call, std::string_view name, const Given& given, Index rows) {
  if constexpr (std::is_arithmetic_v<Given>) {
    return Vector<Scalar>::Constant(rows, static_cast<Scalar>(given));
  } else {
    require_column(call, name, given, rows, "rows in X");
    return SharedMatrix<Scalar>::of(given).view().reshaped();
  }
}

}  // namespace detail

/// lower ≤ op f ≤ upper at the rows of X. Each bound is a number or a column, and may be infinite. X is borrowed as by
/// `observe`; the bounds are copied.
template <DenseExpression Points, class Lower, class Upper, class Scalar = ScalarOf<Points>>
[[nodiscard]] Bounds<Scalar> between(const Operator& op, Points&& X, const Lower& lower, const Upper& upper) {
  const Functionals<Scalar> rows = place("between", "X", op, SharedMatrix<Scalar>::of(std::forward<Points>(X)));
  return {"between", rows, detail::for_each_row<Scalar>("between", "lower", lower, rows.size()),
          detail::for_each_row<Scalar>("between", "upper", upper, rows.size())};
}

template <DenseExpression Points, class Lower, class Upper>
[[nodiscard]] Bounds<ScalarOf<Points>> between(Points&& X, const Lower& lower, const Upper& upper) {
  return between(identity(), std::forward<Points>(X), lower, upper);
}

/// |op f − y| ≤ epsilon at the rows of X. Epsilon is a number or a column.
template <DenseExpression Points, DenseExpression Values, class Epsilon, class Scalar = ScalarOf<Points>>
[[nodiscard]] Bounds<Scalar> within(const Operator& op, Points&& X, const Values& y, const Epsilon& epsilon) {
  const Functionals<Scalar> rows = place("within", "X", op, SharedMatrix<Scalar>::of(std::forward<Points>(X)));
  const Vector<Scalar> centre = detail::for_each_row<Scalar>("within", "y", y, rows.size());
  const Vector<Scalar> radius = detail::for_each_row<Scalar>("within", "epsilon", epsilon, rows.size());
  require_finite_entries("within", "y", view_of(centre));
  for (Index i = 0; i < radius.size(); ++i) {
    if (radius(i) >= 0) continue;
    throw InvalidInput("within: epsilon is ", radius(i), " in row ", i,
                       ", but a bound on a distance must be at least 0.");
  }
  return {"within", rows, centre - radius, centre + radius};
}

template <DenseExpression Points, DenseExpression Values, class Epsilon>
[[nodiscard]] Bounds<ScalarOf<Points>> within(Points&& X, const Values& y, const Epsilon& epsilon) {
  return within(identity(), std::forward<Points>(X), y, epsilon);
}

}  // namespace mercer
