// A user's function of a point, with its type erased, and what operators make of it.
#pragma once

#include <functional>
#include <mercer/core/errors.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/taylor.hpp>
#include <mercer/core/types.hpp>
#include <mercer/operators/functionals.hpp>
#include <string_view>
#include <type_traits>
#include <vector>

namespace mercer {

/// Takes the point as an Eigen vector, and returns a number, or several as an Eigen vector, std::vector or std::array.
/// A generic lambda can be differentiated; any other callable gives only values.
class UserFunction {
 public:
  template <class Number>
  using Call = std::function<Vector<Number>(const Vector<Number>&)>;

  UserFunction() = default;

  template <class Function>
  requires(!std::is_same_v<Function, UserFunction>) explicit UserFunction(Function function)
      : values_(erased<double>(function)) {
    constexpr bool has_one_signature = std::is_pointer_v<Function> || requires { &Function::operator(); };
    if constexpr (!has_one_signature) series_ = erased<Taylor>(function);
  }

  explicit operator bool() const { return static_cast<bool>(values_); }

  [[nodiscard]] const Call<double>& values() const { return values_; }

  /// Empty if the function cannot be differentiated.
  [[nodiscard]] const Call<Taylor>& series() const { return series_; }

 private:
  template <class Number, class Function>
  static Call<Number> erased(Function function) {
    return [function](const Vector<Number>& x) -> Vector<Number> {
      const auto& result = function(x);
      if constexpr (DenseExpression<decltype(result)>) {
        return result.matrix().template cast<Number>();
      } else if constexpr (requires { result.size(); }) {
        Vector<Number> copy(std::ssize(result));
        for (Index i = 0; i < copy.size(); ++i) copy(i) = result[i];
        return copy;
      } else {
        return Vector<Number>::Constant(1, Number(result));
      }
    };
  }

  Call<double> values_;
  Call<Taylor> series_;
};

namespace detail {

/// One partial derivative of a user's function, at point after point.
class PartialOfFunction {
 public:
  explicit PartialOfFunction(const std::vector<int>& axes) : shape_(count_orders(axes, variables_)) {}

  [[nodiscard]] Eigen::VectorXd at(const UserFunction& function, const Eigen::VectorXd& point) const {
    if (variables_.empty()) return function.values()(point);
    Vector<Taylor> x = point.cast<Taylor>();
    for (int v = 0; v < std::ssize(variables_); ++v) x(variables_[v]) = Taylor(point(variables_[v]), shape_, v);
    return function.series()(x).unaryExpr([](const Taylor& series) { return series.derivative(); });
  }

 private:
  static std::vector<int> count_orders(const std::vector<int>& axes, std::vector<int>& variables) {
    std::vector<int> orders;
    for (const int axis : axes) {
      if (variables.empty() || variables.back() != axis) {
        variables.push_back(axis);
        orders.push_back(0);
      }
      ++orders.back();
    }
    return orders;
  }

  std::vector<int> variables_;  // the axes that occur
  TaylorShape shape_;
};

}  // namespace detail

/// The functionals applied to each output of the function: a row for each functional, a column for each output. There
/// must be a row. Messages call the function `name`.
template <class Scalar>
[[nodiscard]] Eigen::MatrixXd apply_functionals(std::string_view name, const UserFunction& function,
                                                const Functionals<Scalar>& rows) {
  if (rows.is_spectral()) {
    throw InvalidInput(name, ": a spectral operator acts on modes, and has no meaning for a user's function.");
  }
  if (rows.order() > 0 && !function.series()) {
    throw InvalidInput(name, ": the operator needs derivatives of the function. Make it a generic lambda, ",
                       "[](const auto& x) { ... }.");
  }
  Eigen::VectorXd point = rows.points().row(0).transpose().template cast<double>();
  Eigen::MatrixXd result = Eigen::MatrixXd::Zero(rows.size(), function.values()(point).size());
  for (const Term& term : expand_laplacians(rows.terms(), rows.dimension())) {
    const detail::PartialOfFunction derivative(term.derivative.axes);
    for (Index i = 0; i < rows.size(); ++i) {
      point = rows.points().row(i).transpose().template cast<double>();
      const Eigen::VectorXd outputs = derivative.at(function, point);
      if (outputs.size() != result.cols()) {
        throw InvalidInput(name, ": the size of the function's result is ", result.cols(), " at one point and ",
                           outputs.size(), " at another.");
      }
      if (!outputs.allFinite()) {
        throw InvalidInput(name, ": the function's derivative of order ", term.derivative.order(),
                           " is not finite at the point (", point.transpose(), ").");
      }
      result.row(i) += rows.weight(term, i) * outputs.transpose();
    }
  }
  return result;
}
MERCER_PRECOMPILE(apply_functionals);

}  // namespace mercer
