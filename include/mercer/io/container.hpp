// The frame of a saved model: a preamble, a head in MessagePack, and the bytes of its arrays. See docs/saving.md.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <mercer/core/errors.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/types.hpp>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace mercer::io {

static_assert(std::endian::native == std::endian::little && sizeof(Index) == 8,
              "mercer: saving needs a little-endian machine with 64-bit indices.");

using Json = nlohmann::json;

/// What `save` writes. `load` opens this version and all before it.
inline constexpr std::uint64_t format_version = 1;

/// Its message is complete: it names the call and the file.
class Refusal : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

/// Fletcher's two sums of 32-bit words, modulo 2⁶⁴. It runs at the speed of memory.
class Checksum {
 public:
  /// A last partial word is padded with zeros.
  void add(const char* bytes, std::size_t size) {
    std::uint64_t sum = sum_;
    std::uint64_t sum_of_sums = sum_of_sums_;
    const auto add_word = [&](std::size_t place, std::size_t length) {
      std::uint32_t word = 0;
      std::memcpy(&word, bytes + place, length);
      sum_of_sums += sum += word;
    };
    for (std::size_t place = 0; place + 4 <= size; place += 4) add_word(place, 4);
    if (size % 4 > 0) add_word(size - size % 4, size % 4);
    sum_ = sum;
    sum_of_sums_ = sum_of_sums;
  }

  [[nodiscard]] std::uint64_t value() const { return sum_of_sums_ + 0x9E3779B97F4A7C15 * sum_; }

 private:
  std::uint64_t sum_ = 0;
  std::uint64_t sum_of_sums_ = 0;
};

struct Preamble {
  std::array<char, 8> signature = {'\x89', 'm', 'e', 'r', 'c', 'e', 'r', '\n'};
  std::uint64_t version = format_version;
  std::uint64_t head_bytes = 0;
  std::uint64_t body_bytes = 0;
  std::uint64_t checksum = 0;

  /// Of the fields before `checksum`, then the head.
  [[nodiscard]] std::uint64_t checksum_with(std::string_view head) const {
    Checksum sum;
    sum.add(reinterpret_cast<const char*>(this), sizeof(Preamble) - sizeof(checksum));
    sum.add(head.data(), head.size());
    return sum.value();
  }
};

/// Stops a parse that nests too deeply, before it can exhaust the stack.
class NestingCheck final : public Json::json_sax_t {
 public:
  static constexpr int limit = 256;

  [[nodiscard]] static bool accepts(const std::string& head) {
    NestingCheck check;
    return Json::sax_parse(head, &check, Json::input_format_t::msgpack);
  }

  bool start_object(std::size_t /*size*/) override { return ++depth_ <= limit; }
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= limit; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }
  bool key(std::string& /*value*/) override { return true; }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  int depth_ = 0;
};

/// Where a model is written. Messages call it `name`.
struct Sink {
  std::streambuf* stream = nullptr;
  std::string name = {};

  [[nodiscard]] ResourceError failure() const {
    return ResourceError("save: writing to ", name, " failed. Check that it can be written, and has room.");
  }

  void write(const char* bytes, std::size_t size) const {
    const auto count = static_cast<std::streamsize>(size);
    if (stream == nullptr || stream->sputn(bytes, count) != count) throw failure();
  }

  void write_head(const Json& json, std::uint64_t body_bytes) const {
    std::string head;
    Json::to_msgpack(json, head);
    if (!NestingCheck::accepts(head)) {
      throw InvalidInput("save: the kernel or the metadata nest more than ", NestingCheck::limit,
                         " levels deep, at two for each kernel. Make them flatter.");
    }
    Preamble preamble{.head_bytes = head.size(), .body_bytes = body_bytes};
    preamble.checksum = preamble.checksum_with(head);
    write(reinterpret_cast<const char*>(&preamble), sizeof(Preamble));
    write(head.data(), head.size());
  }
};

/// A file whose head has been checked and parsed, and whose body is known to be as long as the head says.
class Source {
 public:
  Source(std::streambuf& stream, std::string name) : stream_(&stream), name_(std::move(name)) {
    read_preamble();
    const auto size = static_cast<std::streamoff>(preamble_.head_bytes + preamble_.body_bytes);
    std::streamoff start = stream.pubseekoff(0, std::ios::cur, std::ios::in);
    const std::streamoff end = start < 0 ? start : std::streamoff(stream.pubseekoff(0, std::ios::end, std::ios::in));
    if (end < 0) require_room("a copy of", 3 * static_cast<double>(size));
    const std::streamoff found = end < 0 ? take_copy(size) : end - start;
    if (found < size) throw truncated(join_text("it lacks ", size - found, " of ", size + sizeof(Preamble), " bytes"));
    if (end < 0) start = 0;
    body_start_ = start + static_cast<std::streamoff>(preamble_.head_bytes);

    constexpr double parsed_bytes = 96;  // the most that one byte of the head can become
    require_room("the head of", parsed_bytes * static_cast<double>(preamble_.head_bytes));
    std::string head(preamble_.head_bytes, '\0');
    stream_->pubseekpos(start, std::ios::in);
    read(head.data(), head.size());
    if (preamble_.checksum_with(head) != preamble_.checksum) throw damaged("the checksum of its head is wrong");
    if (!NestingCheck::accepts(head)) throw damaged("its head is not MessagePack, or nests too deeply");
    head_ = Json::from_msgpack(head);
    place_ = 0;
  }

  [[nodiscard]] Json& head() { return head_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t body_bytes() const { return preamble_.body_bytes; }

  /// Moves to an offset in the body.
  void seek(std::uint64_t offset) {
    if (offset != place_) stream_->pubseekpos(body_start_ + static_cast<std::streamoff>(offset), std::ios::in);
    place_ = offset;
  }

  void read(char* bytes, std::size_t size) {
    const auto count = static_cast<std::streamsize>(size);
    if (stream_->sgetn(bytes, count) != count) throw truncated("it ended while it was being read");
    place_ += size;
  }

  /// `part` is followed by the file's name.
  void require_room(std::string_view part, double bytes) const {
    require_memory("load", join_text(part, " ", name_), bytes, 0,
                   "Load it from a path, on a machine with more memory.");
  }

  [[nodiscard]] Refusal damaged(std::string_view why) const {
    return Refusal("load: ", name_, " is corrupted: ", why, ". Use another copy, or save the model again.");
  }

 private:
  [[nodiscard]] Refusal truncated(std::string_view why) const {
    return Refusal("load: ", name_, " is truncated: ", why, ". Use another copy, or save the model again.");
  }

  void read_preamble() {
    const std::size_t found = stream_->sgetn(reinterpret_cast<char*>(&preamble_), sizeof(Preamble));
    if (preamble_.signature != Preamble().signature) {
      throw Refusal("load: ", name_, " is not a mercer model. Give one that save wrote, in binary mode.");
    }
    if (found < sizeof(Preamble)) throw truncated(join_text("it has only ", found, " bytes"));
    if (preamble_.version > format_version) {
      throw Refusal("load: ", name_, " has format version ", preamble_.version, ", which is newer than the ",
                    format_version, " that this mercer reads. Upgrade mercer.");
    }
    if (preamble_.version == 0 || (preamble_.head_bytes | preamble_.body_bytes) >> 56 != 0) {
      throw damaged("its version or its length is impossible");
    }
  }

  /// A pipe tells its length only by ending, so memory is taken as the bytes arrive. Returns how many did.
  std::streamoff take_copy(std::streamoff size) {
    std::string piece(std::size_t{1} << 16, '\0');
    std::streamoff taken = 0;
    for (std::streamsize count = 1; count > 0; taken += count) {
      count = stream_->sgetn(piece.data(), std::min<std::streamsize>(std::ssize(piece), size - taken));
      copy_.sputn(piece.data(), count);
    }
    stream_ = &copy_;
    return taken;
  }

  std::streambuf* stream_;
  std::string name_;
  std::stringbuf copy_;
  Preamble preamble_;
  Json head_;
  std::streamoff body_start_ = 0;
  std::uint64_t place_ = 0;
};

}  // namespace mercer::io
