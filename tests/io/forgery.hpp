// Takes a saved model apart and puts it together with true checksums, so that lies reach the checks behind them.
#pragma once

#include <cstring>
#include <mercer/io/container.hpp>
#include <sstream>
#include <string>

namespace mercer::test {

struct Forgery {
  io::Json head;
  std::string body;

  explicit Forgery(const std::string& bytes) {
    std::stringbuf stream(bytes);
    io::Source source(stream, "the original");
    head = source.head();
    body.resize(source.body_bytes());
    source.read(body.data(), body.size());
  }

  /// Sets the first entry of an array.
  template <class T>
  void set_first(const io::Json& array, T value) {
    std::memcpy(&body.at(array["offset"].get<std::size_t>()), &value, sizeof(T));
  }

  [[nodiscard]] std::string bytes() {
    seal(head);
    std::stringbuf stream;
    io::Sink{&stream}.write_head(head, body.size());
    return stream.str() + body;
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): the head is a tree.
  void seal(io::Json& node) const {
    if (!node.is_structured()) return;
    for (io::Json& child : node) seal(child);
    const auto number = [&](const char* key) {
      return node.contains(key) && node[key].is_number() ? node[key].get<double>() : -1;
    };
    const double rows = number("rows");
    if (!node.contains("type") || !(rows >= 0 && number("cols") >= 0 && number("offset") >= 0)) return;
    const double width = node["type"] == "f4" || node["type"] == "i4" ? 4 : 8;
    const double size = width * rows * (node.contains("lower") ? (rows + 1) / 2 : number("cols"));
    if (!(number("offset") + size <= static_cast<double>(body.size()))) return;
    io::Checksum sum;
    sum.add(body.data() + static_cast<std::size_t>(number("offset")), static_cast<std::size_t>(size));
    node["checksum"] = sum.value();
  }
};

}  // namespace mercer::test
