// Any bytes are either refused, or give a model whose every call answers or throws. Random changes would die at the
// checksums, so an input is also read as a list of changes to a saved model, which is then sealed again.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "io/families.hpp"
#include "io/forgery.hpp"

namespace mercer::test::model_fuzzer {

using io::Json;

/// Every family and kernel as this version writes it.
inline const std::vector<Forgery>& originals() {
  static const std::vector<Forgery> all = [] {
    std::vector<Forgery> files;
    for (const auto& models : {families::posteriors<double>(12), families::kernels<double>()}) {
      for (const auto& named : models) files.emplace_back(families::bytes_of(named.second));
    }
    return files;
  }();
  return all;
}

// NOLINTNEXTLINE(misc-no-recursion): the head is a tree.
inline void list_nodes(Json& node, std::vector<Json*>& nodes) {
  nodes.push_back(&node);
  if (!node.is_structured()) return;
  for (Json& child : node) list_nodes(child, nodes);
}

/// Gives every array with `from` rows or columns `to` of them, so that the sizes still agree with each other.
inline void resize_all(const std::vector<Json*>& nodes, const Json& old, int to) {
  const double from = old.is_number() ? old.get<double>() : -1;
  for (Json* node : nodes) {
    for (const char* key : {"rows", "cols"}) {
      if (node->contains(key) && (*node)[key].is_number() && (*node)[key] == from) (*node)[key] = to;
    }
  }
}

inline void change(Forgery& file, FuzzedDataProvider& input) {
  std::vector<Json*> nodes;
  list_nodes(file.head, nodes);
  const auto below = [&](std::size_t size) { return input.ConsumeIntegralInRange<std::size_t>(0, size - 1); };
  Json& node = *nodes[below(nodes.size())];
  // The start of an array is chosen as often as any other node, however small the array is.
  const auto overwrite = [&](auto value) {
    const std::size_t start = node.is_number_unsigned() ? node.get<std::size_t>() % file.body.size() : 0;
    const std::size_t place = start / sizeof(value) + below(input.ConsumeBool() ? 4 : file.body.size());
    std::memcpy(&file.body[place % (file.body.size() / sizeof(value)) * sizeof(value)], &value, sizeof(value));
  };
  const double real = input.PickValueInArray({0.0, -1.0, 0.5, 1e-300, 1e-9, 1e9, 1e300, infinite, std::nan("")});
  const int small = input.ConsumeIntegralInRange(-2, 40);
  switch (below(9)) {
    case 0:
      node = small;
      break;
    case 1:
      node = real;
      break;
    case 2:
      node = input.ConsumeIntegral<std::int64_t>();
      break;
    case 3:
      node = Json(*nodes[below(nodes.size())]);
      break;
    case 4:
      if (node.is_structured() && !node.empty())
        node.erase(std::next(node.begin(), static_cast<Index>(below(node.size()))));
      if (node.is_boolean()) node = !node.get<bool>();
      break;
    case 5:
      if (node.is_array() && !node.empty()) node.push_back(Json(node[below(node.size())]));
      if (node.is_number_integer()) node = node.get<std::uint64_t>() ^ 1;
      break;
    case 6:
      overwrite(small);
      break;
    case 7:
      resize_all(nodes, node, small);
      break;
    default:
      overwrite(real);
  }
}

inline void check(const std::string& bytes) {
  try {
    (void)families::answers(families::load_with_functions<double>(std::istringstream(bytes)));
  } catch (const Error&) {
    return;
  }
}

}  // namespace mercer::test::model_fuzzer

// The fits are done here, where they do not count against an input's time limit.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  (void)mercer::test::model_fuzzer::originals();
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mercer::test::model_fuzzer;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  check(bytes);
  mercer::io::Preamble preamble{.head_bytes = size};
  preamble.checksum = preamble.checksum_with(bytes);
  check(std::string(reinterpret_cast<const char*>(&preamble), sizeof(preamble)) + bytes);

  FuzzedDataProvider input(data, size);
  mercer::test::Forgery file = originals()[input.ConsumeIntegralInRange<std::size_t>(0, originals().size() - 1)];
  for (int changes = input.ConsumeIntegralInRange(1, 3); changes > 0; --changes) change(file, input);
  check(file.bytes());
  return 0;
}
