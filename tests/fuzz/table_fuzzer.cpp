// Any bytes are either refused, or give finite numbers that survive being written and read again.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "support/read_table.hpp"
#include "support/write_table.hpp"

namespace mercer::test::table_fuzzer {

using namespace examples;

inline void check_round_trip(Table table) {
  if (!table.values.allFinite()) std::abort();
  for (std::size_t j = 0; j < table.names.size(); ++j) table.names[j] = join_text("c", j);
  const Table again = TableFile("copy", to_csv(table), table.names, {.remarks = nullptr}).read(table.names);
  if (again.rows() != table.rows()) std::abort();
  for (Index j = 0; j < table.values.cols(); ++j) {
    const double allowed = table.kind(j) == ColumnKind::number ? 0 : 1e-3 / 86'400;  // dates keep milliseconds
    if ((again.values.col(j) - table.values.col(j)).cwiseAbs().maxCoeff() > allowed) std::abort();
  }
}

inline void check(std::string_view bytes, const Names& names) {
  Table table;
  try {
    const TableFile file("fuzz", bytes, names, {.remarks = nullptr});
    table = file.read(names.empty() ? file.numeric_names() : names);
  } catch (const InvalidInput&) {
    return;
  }
  check_round_trip(table);
}

}  // namespace mercer::test::table_fuzzer

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  mercer::test::table_fuzzer::check(bytes, {});
  mercer::test::table_fuzzer::check(bytes, {"x", "y"});
  return 0;
}
