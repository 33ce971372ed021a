// Turns a formula such as `d(t) - 0.1 * laplacian(x, y)` into an operator.
#pragma once

#include <algorithm>
#include <cstddef>
#include <mercer/operators/operator.hpp>
#include <string>
#include <string_view>

#include "fit/formula.hpp"
#include "fit/schema.hpp"

namespace mercer::examples::fit {

/// The columns that a formula takes its variable coefficients from.
[[nodiscard]] inline Names coefficient_columns(const Formula& formula) {
  if (formula.is("column") && formula.parts.size() == 1) return {formula.parts.front().name};
  Names result;
  for (const Formula& part : formula.parts) {
    const Names inner = coefficient_columns(part);
    result.insert(result.end(), inner.begin(), inner.end());
  }
  return result;
}

class OperatorBuilder {
  using Kind = Formula::Kind;

 public:
  /// `table` has the rows at which the operator will act.
  OperatorBuilder(const Schema& schema, const Table& table) : schema_(schema), table_(table) {}

  [[nodiscard]] Operator build(const Formula& formula) const {
    if (formula.kind == Kind::number) return formula.number * identity();
    if (formula.kind == Kind::negation) return -build(formula.parts.front());
    if (formula.kind == Kind::name) return named(formula);
    if (formula.kind != Kind::sum && formula.kind != Kind::product) fail("~ and {} have no meaning here.");
    Operator result = build(formula.parts.front());
    for (std::size_t k = 1; k < formula.parts.size(); ++k) {
      const Operator next = build(formula.parts[k]);
      result = formula.kind == Kind::sum ? result + next : result * next;
      constexpr std::size_t most = 100;
      if (result.summands().size() > most) fail("it expands to more than ", most, " terms.");
    }
    return result;
  }

 private:
  template <class... Parts>
  [[noreturn]] static void fail(const Parts&... parts) {
    throw InvalidInput("operator: ", parts...);
  }

  static const std::string& column_name(const Formula& call, const Formula& argument) {
    if (argument.kind != Kind::name || !argument.parts.empty() || !argument.key.empty()) {
      fail(call.name, " takes names of columns, as in ", call.name, "(x).");
    }
    return argument.name;
  }

  [[nodiscard]] Operator derivative(const Formula& call, const Formula& argument) const {
    const std::string& name = column_name(call, argument);
    const Indices axes = schema_.axes_of("operator", name);
    if (axes.size() > 1) fail("--lonlat allows no derivative along ", shown(name), ".");
    return partial(axes.front()) / schema_.inputs[schema_.input_named("operator", name)].unit;
  }

  [[nodiscard]] Operator named(const Formula& call) const {
    const std::size_t count = call.parts.size();
    if ((call.is("f") || call.is("identity")) && count == 0) return identity();
    if (call.is("column") && count == 1) return coefficient(table_.column(column_name(call, call.parts.front())));
    if ((call.is("d") || call.is("partial")) && count > 0) {
      Operator result = identity();
      for (const Formula& part : call.parts) result = result * derivative(call, part);
      return result;
    }
    if (call.is("laplacian") && count > 0) {
      Operator result;
      for (const Formula& part : call.parts) result = result + derivative(call, part) * derivative(call, part);
      return result;
    }
    const bool is_fractional = call.is("fractional_laplacian") && count == 1;
    if (!is_fractional && !call.is("laplacian")) {
      fail(shown(call.name), " with ", count, " arguments is not known. Use numbers, f, d(x), d(x, y), laplacian, ",
           "laplacian(x, y), fractional_laplacian(s) and column(name), joined by +, - and *.");
    }
    const auto is_rescaled = [](const Input& input) { return input.unit != 1; };
    if (schema_.radius > 1 || std::any_of(schema_.inputs.begin(), schema_.inputs.end(), is_rescaled)) {
      fail(call.name, " over all inputs has no meaning with --lonlat or --standardise. Name the inputs in it.");
    }
    return is_fractional ? fractional_laplacian(number_in("operator: the power", call.parts.front())) : laplacian();
  }

  const Schema& schema_;
  const Table& table_;
};

[[nodiscard]] inline Operator operator_from(std::string_view text, const Schema& schema, const Table& table) {
  Operator result = OperatorBuilder(schema, table).build(parse_formula("operator", text));
  if (result.summands().empty()) throw InvalidInput("operator: ", shown(text), " is zero.");
  return result;
}

/// Whether two formulas differ only in spaces and letter case.
[[nodiscard]] inline bool is_same_operator(std::string_view a, std::string_view b) {
  const auto plain = [](std::string_view text) { return folded(text) == "identity" ? "f" : folded(text); };
  return plain(a) == plain(b);
}

}  // namespace mercer::examples::fit
