// The parameters in a call such as `matern(nu = 1.5, length_scale = ~20)`: given, guessed or left out.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/per_axis.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "fit/formula.hpp"

namespace mercer::examples::fit {

class Arguments {
  using Kind = Formula::Kind;

 public:
  explicit Arguments(const Formula& call) : call_(call) {}

  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  [[nodiscard]] bool is_guessed(std::string_view key) const { return has(key) && find(key)->kind == Kind::guess; }

  [[nodiscard]] bool is_left_out(std::string_view key) const {
    return !has(key) && std::find(known_.begin(), known_.end(), key) != known_.end();
  }

  /// The parameters that were read and have a value without a tilde.
  [[nodiscard]] const Names& held() const { return held_; }

  /// A parameter that can be learnt. A lone tilde asks for one number, shared by all axes.
  PerAxis numbers(const std::string& key, const PerAxis& usual) {
    known_.push_back(key);
    const Formula* value = find(key);
    if (value == nullptr) return usual;
    if (value->kind != Kind::guess) held_.push_back(key);
    if (value->kind == Kind::guess && value->parts.empty()) return usual[0];
    return numbers_in(key, value->kind == Kind::guess ? value->parts.front() : *value);
  }

  double number(const std::string& key, double usual) { return only(key, numbers(key, usual)); }

  /// A parameter that is never learnt.
  PerAxis setting(const std::string& key, const PerAxis& usual) {
    known_.push_back(key);
    return has(key) ? numbers_in(key, *find(key)) : usual;
  }

  int whole(const std::string& key, int usual) {
    const double value = only(key, setting(key, usual));
    constexpr double largest = 100;
    if (value != std::floor(value) || std::abs(value) > largest) {
      throw InvalidInput(subject(key), " is ", value, ", but must be a whole number up to ", largest, ".");
    }
    return static_cast<int>(value);
  }

  /// Throws for a parameter that nothing has read, or that is given twice.
  void finish() const {
    for (const Formula& part : call_.parts) {
      if (part.key.empty()) continue;
      if (std::none_of(known_.begin(), known_.end(), [&](const std::string& key) { return matches(part, key); })) {
        throw InvalidInput("kernel: ", call_.name, " has no parameter ", shown(part.key), ", only ", shown(known_),
                           ".");
      }
      if (find(part.key) != &part) throw InvalidInput(subject(part.key), " is given twice.");
    }
  }

 private:
  static bool matches(const Formula& part, std::string_view key) { return folded(part.key) == folded(key); }

  [[nodiscard]] std::string subject(std::string_view key) const {
    return join_text("kernel: the ", key, " of ", call_.name);
  }

  [[nodiscard]] const Formula* find(std::string_view key) const {
    for (const Formula& part : call_.parts) {
      if (matches(part, key)) return &part;
    }
    return nullptr;
  }

  [[nodiscard]] PerAxis numbers_in(std::string_view key, const Formula& value) const {
    if (value.kind != Kind::list || value.parts.empty()) return number_in(subject(key), value);
    std::vector<double> result;
    for (const Formula& entry : value.parts) result.push_back(number_in("kernel: each entry of a list", entry));
    return result;
  }

  [[nodiscard]] double only(std::string_view key, const PerAxis& values) const {
    if (values.size() != 1) throw InvalidInput(subject(key), " must be one number, not a list.");
    return values[0];
  }

  const Formula& call_;
  Names known_;
  Names held_;
};

}  // namespace mercer::examples::fit
