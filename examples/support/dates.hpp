// ISO 8601 dates and times, as days since 1970-01-01.
#pragma once

#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "support/text.hpp"

namespace mercer::examples {

struct Date {
  double days = 0;        ///< In UTC, if it has a zone.
  bool has_zone = false;  ///< Such as Z or +02:00.
};

namespace detail {

inline constexpr int seconds_a_day = 86'400;

/// Takes the parts of a date from the front of a text, and remembers if one was wrong.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool succeeded() const { return valid_ && at_end(); }

  bool take(std::string_view any_of) {
    const bool found = !at_end() && any_of.find(rest_.front()) != std::string_view::npos;
    if (found) rest_.remove_prefix(1);
    return found;
  }

  int number(int digits, int largest) {
    int value = 0;
    for (int k = 0; k < digits; ++k) value = 10 * value + digit();
    valid_ = valid_ && value <= largest;
    return value;
  }

  /// hh:mm[:ss[.fff]], in seconds.
  double time() {
    double seconds = 3600.0 * number(2, 23);
    valid_ = take(":") && valid_;
    seconds += 60.0 * number(2, 59);
    if (!take(":")) return seconds;
    seconds += number(2, 60);
    double place = take(".,") ? 0.1 : 0;
    while (place > 0 && at_digit()) {
      seconds += place * digit();
      place /= 10;
    }
    return seconds;
  }

  /// Z or ±hh[[:]mm], in seconds east of UTC.
  std::optional<double> zone() {
    take(" ");
    if (take("Zz")) return 0.0;
    const bool west = take("-");
    if (!west && !take("+")) return std::nullopt;
    double seconds = 3600.0 * number(2, 23);
    if (take(":") || !at_end()) seconds += 60.0 * number(2, 59);
    return west ? -seconds : seconds;
  }

 private:
  [[nodiscard]] bool at_digit() const { return !at_end() && is_digit(rest_.front()); }

  int digit() {
    const int value = at_digit() ? rest_.front() - '0' : 0;
    valid_ = take("0123456789") && valid_;
    return value;
  }

  std::string_view rest_;
  bool valid_ = true;
};

}  // namespace detail

/// Reads 2024-03 (its first day), 2024-03-09, 2024/03/09, or a day and a time such as 2024-03-09T14:30:05.25+01:00.
[[nodiscard]] inline std::optional<Date> parse_date(std::string_view text) {
  detail::DateScanner scanner(text);
  const int year = scanner.number(4, 9999);
  if (!scanner.take("-/")) return std::nullopt;
  const int month = scanner.number(2, 12);
  const bool has_day = scanner.take("-/");
  const auto day = std::chrono::year(year) / month / (has_day ? scanner.number(2, 31) : 1);
  const bool has_time = has_day && scanner.take("Tt ");
  const double seconds = has_time ? scanner.time() : 0;
  const std::optional<double> zone = has_time ? scanner.zone() : std::nullopt;
  if (!scanner.succeeded() || !day.ok()) return std::nullopt;
  const auto whole_days = static_cast<double>(std::chrono::sys_days(day).time_since_epoch().count());
  return Date{.days = whole_days + (seconds - zone.value_or(0)) / detail::seconds_a_day, .has_zone = zone.has_value()};
}

/// The inverse of parse_date, to the millisecond. Midnight without a zone is written as a plain date.
[[nodiscard]] inline std::string format_date(const Date& date) {
  namespace chrono = std::chrono;
  const chrono::milliseconds since_epoch(std::llround(date.days * detail::seconds_a_day * 1000));
  const auto midnight = chrono::floor<chrono::days>(since_epoch);
  const chrono::year_month_day day{chrono::sys_days(midnight)};
  const auto ms = static_cast<int>((since_epoch - midnight).count());
  std::array<char, 64> buffer{};
  std::snprintf(buffer.data(), buffer.size(), "%04d-%02u-%02uT%02d:%02d:%02d.%03d", static_cast<int>(day.year()),
                static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()), ms / 3'600'000, ms / 60'000 % 60,
                ms / 1000 % 60, ms % 1000);
  std::string text = buffer.data();
  if (ms % 1000 == 0) text.erase(text.find(ms == 0 && !date.has_zone ? 'T' : '.'));
  return date.has_zone ? text + 'Z' : text;
}

}  // namespace mercer::examples
