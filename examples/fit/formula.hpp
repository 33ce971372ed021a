// The small language in which kernels and operators are written on the command line.
//
//   sum     = product {("+" | "-") product}        factor   = "-" factor | "~" [number] | number | "(" sum ")"
//   product = factor {"*" factor}                           | "{" arguments "}" | name ["(" arguments ")"]
//   arguments = [[name "="] sum {"," [name "="] sum}]
#pragma once

#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <mercer/core/errors.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/text.hpp"

namespace mercer::examples::fit {

struct Formula {
  enum class Kind : std::uint8_t { number, name, list, guess, negation, sum, product };

  Kind kind = Kind::number;
  double number = 0;
  std::string name = {};
  std::vector<Formula> parts = {};  ///< Terms, factors, entries or arguments.
  std::string key = {};             ///< If it is the argument in `key = ...`.

  [[nodiscard]] bool is(std::string_view word) const { return kind == Kind::name && folded(name) == folded(word); }
};

class FormulaParser {
  using Kind = Formula::Kind;

 public:
  /// `what` starts each message.
  FormulaParser(std::string_view what, std::string_view text) : what_(what), text_(text) {}

  [[nodiscard]] Formula parse() {
    constexpr std::size_t longest = 4000;
    if (text_.size() > longest) throw InvalidInput(what_, ": the formula is longer than ", longest, " characters.");
    Formula result = sum();
    if (peek() != '\0' || at_ < text_.size()) fail("+, * or the end");
    return result;
  }

 private:
  static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) >= 0x80;
  }

  static Formula around(Kind kind, Formula inner) {
    Formula result{.kind = kind};
    result.parts.push_back(std::move(inner));
    return result;
  }

  static Formula unwrapped(Formula chain) { return std::move(chain.parts.size() == 1 ? chain.parts.front() : chain); }

  [[noreturn]] void fail(std::string_view expected) const {
    throw InvalidInput(what_, ": expected ", expected, " at character ", at_ + 1, " of ", shown(text_), ", but found ",
                       at_ < text_.size() ? shown(text_.substr(at_)) : "the end", ".");
  }

  char peek() {
    while (at_ < text_.size() && (text_[at_] == ' ' || text_[at_] == '\t' || text_[at_] == '\n')) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool take(char c) {
    if (peek() != c) return false;
    ++at_;
    return true;
  }

  bool at_number() { return is_digit(peek()) || peek() == '.'; }

  Formula sum() {
    Formula result = around(Kind::sum, product());
    while (take('+') || peek() == '-') result.parts.push_back(product());
    return unwrapped(std::move(result));
  }

  Formula product() {
    Formula result = around(Kind::product, factor());
    while (take('*')) result.parts.push_back(factor());
    return unwrapped(std::move(result));
  }

  Formula factor() {
    constexpr int deepest = 32;
    if (++depth_ > deepest) throw InvalidInput(what_, ": the formula is nested more than ", deepest, " deep.");
    Formula result;
    if (take('-')) {
      result = around(Kind::negation, factor());
    } else if (take('~')) {
      result = at_number() || peek() == '{' ? around(Kind::guess, factor()) : Formula{.kind = Kind::guess};
    } else if (take('(')) {
      result = sum();
      if (!take(')')) fail("\")\"");
    } else if (take('{')) {
      result = {.kind = Kind::list, .parts = arguments('}')};
    } else if (at_number()) {
      result.number = number();
    } else {
      result = {.kind = Kind::name, .name = name()};
      if (take('(')) result.parts = arguments(')');
    }
    --depth_;
    return result;
  }

  std::vector<Formula> arguments(char closing) {
    std::vector<Formula> result;
    while (!take(closing)) {
      if (!result.empty() && !take(',')) fail(join_text(R"("," or ")", closing, '"'));
      Formula argument = sum();
      if (argument.kind == Kind::name && argument.parts.empty() && take('=')) {
        std::string key = std::move(argument.name);
        argument = sum();
        argument.key = std::move(key);
      }
      result.push_back(std::move(argument));
    }
    return result;
  }

  double number() {
    double value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc() || !std::isfinite(value)) fail("a finite number");
    at_ = end - text_.data();
    return value;
  }

  /// A word, or any text in quotes.
  std::string name() {
    const char first = peek();
    const std::size_t start = at_;
    if (first == '"' || first == '\'') {
      const std::size_t end = text_.find(first, start + 1);
      if (end == std::string_view::npos) fail("a name in a pair of quotes");
      at_ = end + 1;
      return std::string(text_.substr(start + 1, end - start - 1));
    }
    if (!is_letter(first)) fail("a name or a number");
    while (at_ < text_.size() && (is_letter(text_[at_]) || is_digit(text_[at_]) || text_[at_] == '.')) ++at_;
    return std::string(text_.substr(start, at_ - start));
  }

  std::string_view what_;
  std::string_view text_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

[[nodiscard]] inline Formula parse_formula(std::string_view what, std::string_view text) {
  return FormulaParser(what, text).parse();
}

/// The value of a number with or without a sign.
[[nodiscard]] inline double number_in(std::string_view what, const Formula& formula) {
  if (formula.kind == Formula::Kind::negation) return -number_in(what, formula.parts.front());
  if (formula.kind != Formula::Kind::number) throw InvalidInput(what, " must be a number.");
  return formula.number;
}

}  // namespace mercer::examples::fit
