// Numbers as people write them, read and written whatever the locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "support/text.hpp"

namespace mercer::examples {

/// The shortest text that reads back as the same double.
[[nodiscard]] inline std::string format_number(double value) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

/// Whether a cell is blank, or one of the usual words for a missing value.
[[nodiscard]] inline bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 14> words = {"",     "na",   "n/a", "#n/a", "<na>", "nan",    "-nan",
                                                      "null", "none", "-",   "?",    ".",    "\u2013", "\u2014"};
  return std::find(words.begin(), words.end(), folded(cell)) != words.end();
}

namespace detail {

/// The whole text as a finite number, in the notation of C.
inline std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// Whether `mark` splits the digits into thousands, as in 12,345,678.
inline bool is_grouped(std::string_view digits, char mark) {
  if (digits.size() % 4 == 0 || digits.front() == '0') return false;
  for (std::size_t k = 0; k < digits.size(); ++k) {
    if ((digits.size() - k) % 4 == 0 ? digits[k] != mark : !is_digit(digits[k])) return false;
  }
  return true;
}

}  // namespace detail

/// The whole cell as a finite number whose decimal mark is `decimal`, a point or a comma. The other mark, a space or
/// an apostrophe may separate thousands.
[[nodiscard]] inline std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (decimal == '.' || cell.find('.') == std::string_view::npos) {
    if (const auto value = detail::parse_plain(cell)) return value;
  }
  std::string text = replaced(replaced(replaced(cell, "\u2212", "-"), "\u00a0", " "), "\u202f", " ");
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.erase(0, 1);
  if (text.starts_with('-')) return std::nullopt;

  const char other = decimal == '.' ? ',' : '.';
  const std::string whole = text.substr(0, text.find(decimal));
  for (const char mark : {other, ' ', '\''}) {
    if (detail::is_grouped(whole, mark)) text.replace(0, whole.size(), replaced(whole, {&mark, 1}, ""));
  }
  if (text.find(other) != std::string::npos) return std::nullopt;
  std::replace(text.begin(), text.end(), decimal, '.');
  const auto value = detail::parse_plain(text);
  return value && negative ? -*value : value;
}

}  // namespace mercer::examples
