// Small helpers for the text of tables.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace mercer::examples {

using Names = std::vector<std::string>;

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
[[nodiscard]] constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

/// The text with each `from` replaced by `to`.
[[nodiscard]] inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    (result += text.substr(0, at)) += to;
    text.remove_prefix(at + from.size());
  }
  result += text;
  return result;
}

/// The text without spaces at its ends, no-break spaces included.
[[nodiscard]] inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty()) {
    if (is_blank(text.front())) {
      text.remove_prefix(1);
    } else if (is_blank(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      break;
    }
  }
  return text;
}

/// The form in which names are compared: ASCII letters in lower case, without spaces or underscores.
[[nodiscard]] inline std::string folded(std::string_view name) {
  std::string result;
  for (const char c : replaced(name, "\u00a0", "")) {
    if (c != ' ' && c != '_' && !is_control(c)) result += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return result;
}

/// A cell or a name for a message: in quotes, short, and harmless to a terminal.
[[nodiscard]] inline std::string shown(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string result(text.substr(0, longest));
  std::replace_if(result.begin(), result.end(), is_control, ' ');
  return '"' + result + (text.size() > longest ? "...\"" : "\"");
}

[[nodiscard]] inline std::string shown(const Names& names) {
  constexpr std::size_t most = 100;
  std::string result;
  for (std::size_t k = 0; k < std::min(names.size(), most); ++k) result += (k == 0 ? "" : ", ") + shown(names[k]);
  return names.size() > most ? result + " and " + std::to_string(names.size() - most) + " more" : result;
}

}  // namespace mercer::examples
