// Any text is either refused with an Error, or gives a kernel, an operator or a grid that can be used.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "fit/queries.hpp"

namespace mercer::test::formula_fuzzer {

using namespace examples;
using namespace examples::fit;

template <class Use>
void attempt(const Use& use) {
  try {
    use();
  } catch (const Error&) {
    // A refusal is a right answer.
  }
}

inline void check(std::string_view text, double radius) {
  const Schema schema{.inputs = {{"x", {}, 0, 1}, {"y", {}, 0, 1}, {"t", ColumnKind::date, 0, 1}}, .radius = radius};
  const Eigen::VectorXd ones = Eigen::VectorXd::Ones(schema.dimension());
  const Table table{.names = {"x", "y", "t"}, .values = Eigen::MatrixXd::Ones(2, 3)};
  attempt([&] {
    if (operator_from(text, schema, table).summands().empty()) std::abort();
  });
  // Large bases and grids are valid, and only slow.
  if (folded(text).find("modes") == std::string::npos) {
    attempt([&] { (void)join_text(kernel_from(text, schema, {ones, -ones, ones}).kernel); });
  }
  if (text.find('=') != std::string_view::npos) {
    attempt([&] {
      (void)examples::fit::detail::grid_axis(schema.inputs[radius > 0 ? 2 : 0], text.substr(text.find('=') + 1));
    });
  }
}

}  // namespace mercer::test::formula_fuzzer

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  mercer::test::formula_fuzzer::check(text, 0);
  mercer::test::formula_fuzzer::check(text, 1);
  return 0;
}
