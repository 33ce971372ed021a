// An entry of a saved model, written or read by the same calls, so that each struct lists its fields once.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <mercer/io/container.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace mercer::io {

/// One pass over a model. Saving takes two, so that no array is copied: the first, with neither a source nor a sink,
/// makes the head, and the second writes the body.
struct Pass {
  Source* source = nullptr;
  const Sink* sink = nullptr;
  std::uint64_t bytes = 0;  ///< In the arrays so far.
};

inline constexpr Index any_size = -1;

/// No sum or small multiple of counts overflows.
inline constexpr Index largest_count = Index{1} << 50;

/// The size that an array must have, and what else is known of it.
struct Shape {
  Index rows = any_size;
  Index cols = any_size;
  bool is_triangle = false;  ///< Only the lower triangle is written and read.
  bool may_be_infinite = false;
};

/// Text from a file, made fit for a message.
[[nodiscard]] inline std::string printable(std::string text) {
  text.resize(std::min<std::size_t>(text.size(), 40));
  for (char& c : text) c = c >= ' ' && c <= '~' ? c : '?';
  return text;
}

/// Writing changes none of the values. It checks all that reading does of their sizes, so what is saved can be loaded.
class Entry {
 public:
  Entry(Pass& pass, Json& json, std::string path = {}) : pass_(&pass), json_(&json), path_(std::move(path)) {}

  [[nodiscard]] bool is_reading() const { return pass_->source != nullptr; }
  [[nodiscard]] const std::string& file_name() const { return pass_->source->name(); }

  void require(bool condition, std::string_view otherwise) const {
    if (condition) return;
    const std::string why = join_text(path_, " ", otherwise);
    if (is_reading()) throw pass_->source->damaged(why);
    throw Refusal("save: the format cannot hold this model: ", why, ".");
  }

  [[nodiscard]] Entry operator[](const std::string& key) const {
    const std::string path = path_.empty() ? key : path_ + "." + key;
    Entry(*pass_, *json_, path).require(has(key, true), "is missing");
    return {*pass_, (*json_)[key], path};
  }

  /// Whether an optional field is there; when writing, that is `is_present`.
  [[nodiscard]] bool has(const std::string& key, bool is_present) const {
    return is_reading() ? json_->contains(key) : is_present;
  }

  /// A number, a truth value or a string.
  template <class T>
  void value(T& x) const {
    if (!is_reading()) {
      *json_ = x;
      return;
    }
    if constexpr (std::is_same_v<T, bool>) {
      require(json_->is_boolean(), "is not true or false");
    } else if constexpr (std::is_floating_point_v<T>) {
      require(json_->is_number(), "is not a number");
    } else if constexpr (std::is_integral_v<T>) {
      require(json_->is_number_unsigned() ? std::in_range<T>(json_->get<std::uint64_t>())
                                          : json_->is_number_integer() && std::in_range<T>(json_->get<std::int64_t>()),
              "is not a whole number in range");
    } else {
      require(json_->is_string(), "is not text");
    }
    x = json_->get<T>();
  }

  template <class Number>
  void within(Number& x, std::type_identity_t<Number> least, std::type_identity_t<Number> most) const {
    value(x);
    require(x >= least && x <= most, "is out of range");
  }

  void count(Index& x) const { within(x, 0, largest_count); }
  void finite(double& x, double least = -std::numeric_limits<double>::max()) const {
    within(x, least, std::numeric_limits<double>::max());
  }

  /// An enumerator, by its place among `names`.
  template <class Enum>
  void choice(Enum& x, std::initializer_list<std::string_view> names) const {
    require(is_reading() || static_cast<std::size_t>(x) < names.size(), "has no name");
    std::string name(is_reading() ? "" : names.begin()[static_cast<std::size_t>(x)]);
    value(name);
    const auto* const found = std::find(names.begin(), names.end(), name);
    require(found != names.end(), "is not a known name");
    if (is_reading()) x = static_cast<Enum>(found - names.begin());
  }

  /// Calls use(entry, value) if the field is there.
  template <class T, class Use>
  void optional(const std::string& key, std::optional<T>& x, const Use& use) const {
    if (has(key, x.has_value())) use((*this)[key], x ? *x : x.emplace());
  }

  /// Calls use(entry, item) for each item.
  template <class T, class Use>
  void list(std::vector<T>& items, const Use& use) const {
    if (!is_reading()) *json_ = Json::array_t(items.size());
    require(json_->is_array(), "is not a list");
    if (is_reading()) items.resize(json_->size());
    for (std::size_t i = 0; i < items.size(); ++i) {
      use(Entry(*pass_, (*json_)[i], path_ + "[" + std::to_string(i) + "]"), items[i]);
    }
  }

  /// A short list of numbers, in the head.
  template <class T>
  void numbers(std::vector<T>& items) const {
    list(items, [](const Entry& entry, T& item) { entry.value(item); });
  }

  /// An array in the body. Its columns begin `stride` apart at `data`; when reading, allocate(rows, cols) gives them.
  template <class T, class Allocate>
  void array(const T* data, Index rows, Index cols, Index stride, const Shape& shape, const Allocate& allocate) const {
    std::uint64_t offset = describe_array<T>(rows, cols, shape);
    T* target = nullptr;
    if (is_reading()) {
      data = target = allocate(rows, cols);
      stride = rows;
      pass_->source->seek(offset);
    }
    Checksum sum;
    bool is_finite = true;
    for_pieces(rows, cols, stride, shape.is_triangle, [&](Index start, Index size) {
      const auto* bytes = reinterpret_cast<const char*>(data + start);
      if (pass_->sink != nullptr) return pass_->sink->write(bytes, size * sizeof(T));
      if (is_reading()) pass_->source->read(reinterpret_cast<char*>(target + start), size * sizeof(T));
      sum.add(bytes, size * sizeof(T));
      if constexpr (std::is_floating_point_v<T>) {
        const Eigen::Map<const Vector<T>> piece(data + start, size);
        is_finite = is_finite && (shape.may_be_infinite ? !piece.hasNaN() : (piece * T(0)).sum() == 0);
      }
    });
    std::uint64_t checksum = sum.value();
    (*this)["checksum"].value(checksum);
    require(checksum == sum.value(), "has the wrong checksum");
    require(is_finite, "is not finite");
  }

  template <class T, int Cols>
  void matrix(Eigen::Matrix<T, Eigen::Dynamic, Cols>& A, Shape shape = {}) const {
    matrix(A, A, shape);
  }

  /// The same, writing from a column-major block and reading into A.
  template <class Block, class T, int Cols>
  void matrix(const Block& written, Eigen::Matrix<T, Eigen::Dynamic, Cols>& A, Shape shape) const {
    if (Cols == 1) shape.cols = 1;
    array(written.data(), written.rows(), written.cols(), written.outerStride(), shape, [&](Index rows, Index cols) {
      A.resize(rows, cols);
      return A.data();
    });
  }

  template <class T>
  void column(std::vector<T>& entries, Index size = any_size) const {
    array(entries.data(), std::ssize(entries), 1, std::ssize(entries), {size, 1}, [&](Index rows, Index) {
      entries.resize(rows);
      return entries.data();
    });
  }

  /// Indices from 0 up to `limit`.
  void indices(Indices& entries, Index size, Index limit) const {
    column(entries, size);
    require(std::all_of(entries.begin(), entries.end(), [&](Index i) { return i >= 0 && i < limit; }),
            "has an index out of range");
  }

  void distinct_indices(Indices& entries, Index size, Index limit) const {
    indices(entries, size, limit);
    std::vector<bool> seen(limit);
    for (const Index i : entries) {
      require(!seen[i], "repeats an index");
      seen[i] = true;
    }
  }

  /// One member of each struct of a list, as a column of `Stored`. When reading, the first call sets the length.
  template <class Stored, class Struct, class Member>
  void members(std::vector<Struct>& items, Member Struct::*member, Index size) const {
    std::vector<Stored> entries;
    entries.reserve(items.size());
    for (const Struct& item : items) entries.push_back(static_cast<Stored>(item.*member));
    column(entries, size);
    if (!is_reading()) return;
    items.resize(entries.size());
    for (std::size_t i = 0; i < items.size(); ++i) items[i].*member = static_cast<Member>(entries[i]);
  }

 private:
  /// Returns the offset. All the arrays together must fit in the body, so a file cannot ask for more than it holds.
  template <class T>
  std::uint64_t describe_array(Index& rows, Index& cols, const Shape& shape) const {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
    const std::string expected = {std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u', '0' + sizeof(T)};
    std::string type = expected;
    bool is_triangle = shape.is_triangle;
    std::uint64_t offset = pass_->bytes;
    (*this)["type"].value(type);
    (*this)["rows"].count(rows);
    (*this)["cols"].count(cols);
    (*this)["offset"].value(offset);
    if (shape.is_triangle) (*this)["lower"].value(is_triangle);
    require(type == expected && is_triangle == shape.is_triangle, "has the wrong type");
    require((shape.rows == any_size || rows == shape.rows) && (shape.cols == any_size || cols == shape.cols) &&
                (!is_triangle || rows == cols),
            "has the wrong size");
    const double size = static_cast<double>(rows) * (is_triangle ? 0.5 * static_cast<double>(rows + 1) : cols);
    if (is_reading()) {
      const std::uint64_t body = pass_->source->body_bytes();
      require(offset <= body && size * sizeof(T) <= static_cast<double>(body - std::max(offset, pass_->bytes)),
              "has a size beyond that of the file");
      if (is_triangle) pass_->source->require_room("the factor in", matrix_bytes<T>(rows, cols));
    }
    pass_->bytes += static_cast<std::uint64_t>(size) * sizeof(T);
    return offset;
  }

  /// Calls use(start, size) for runs of entries, short enough to stay in the cache from reading to summing.
  template <class Use>
  static void for_pieces(Index rows, Index cols, Index stride, bool is_triangle, const Use& use) {
    constexpr Index longest = 32768;
    if (rows == 0) return;
    if (!is_triangle && stride == rows) rows *= std::exchange(cols, 1);
    for (Index j = 0; j < cols; ++j) {
      for (Index i = is_triangle ? j : 0; i < rows; i += longest) use(j * stride + i, std::min(longest, rows - i));
    }
  }

  Pass* pass_;
  Json* json_;
  std::string path_;
};

/// A part of a model that is being saved, as the functions for both directions take it. They will not change it.
template <class T>
[[nodiscard]] T& to_write(const T& value) {
  return const_cast<T&>(value);  // NOLINT(cppcoreguidelines-pro-type-const-cast)
}

}  // namespace mercer::io
