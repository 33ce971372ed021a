#include <sstream>
#include <string>

#include "support/read_table.hpp"
#include "support/test.hpp"
#include "support/write_table.hpp"

namespace mercer::test::table {

using namespace examples;

Table read_text(const std::string& text, const Names& names = {"x", "y"}, TableOptions options = {.remarks = nullptr}) {
  return TableFile("t.csv", text, names, options).read(names);
}

double read_cell(const std::string& cell) { return read_text("x;y\n0;" + cell + "\n").values(0, 1); }

TEST_CASE("a table reads the same however it was saved", "[table][F38]") {
  const std::string text = GENERATE(as<std::string>(),  //
                                    "x,y\n0,1\n1,-1\n2.5,0.5\n",
                                    "\xEF\xBB\xBFx,y\r\n0,1\r\n1,-1\r\n2.5,0.5",  //
                                    "x,y\r0,1\r1,-1\r2.5,0.5\r",                  //
                                    "x;y\n0;1\n1;-1\n2,5;0,5\n",                  //
                                    "sep=;\nx;y\n0;1\n1;-1\n2.5;0.5\n",           //
                                    "x\tnote\ty\n0\t\t1\n1\ta, b\t-1\n2,5\t\t0.5\n",
                                    "\"x\",\"y\"\n\"0\",\"1\"\n\"1\",\"-1\"\n\"2,5\",\"0,5\"\n",
                                    "Survey; May, 2024,,\nx\n\n X , Y \n0, 1\n,\n\n+1 ,\u22121\n25e-1,.5,,\n",
                                    "note,y,x\n\"two\nlines, \"\"quoted\"\"\",1,0\nNA,-1,1\npipe,0.5,2.5\n");
  CAPTURE(text);
  const Table table = read_text(text);
  CHECK(relative_error(table.column("x"), column({0, 1, 2.5})) == 0);
  CHECK(relative_error(table.column("y"), column({1, -1, 0.5})) == 0);
}

TEST_CASE("a table's faults are named with their line", "[table][F38]") {
  for (const std::string row : {"1,-1x", "1,-1,7", "1", "1,inf", "1,1e999", "1,0x10", "1,\"2", "1,--2", "1,01/02/2024",
                                "1,2024-01-01", "1,1 2", "x,y"}) {
    CAPTURE(row);
    CHECK_ERROR(InvalidInput, "t.csv, line 3", read_text("x,y\r\n0,1\r\n" + row + "\r\n2.5,0.5"));
  }
  CHECK_ERROR(InvalidInput, "line 6", read_text("title\n\nx,y,note\n0,1,\"a\nb\"\n1,one,c\n"));
  CHECK_ERROR(InvalidInput, R"(no column "y". Its header has "x", "z")", read_text("x,z\n0,1\n"));
  CHECK_ERROR(InvalidInput, "both called", read_text("x,y,y\n0,1,2\n"));
  CHECK_ERROR(InvalidInput, "no header", read_text("0,1\n1,2\n"));
  CHECK_ERROR(InvalidInput, "no row", read_text("x,y\n"));
  CHECK_ERROR(InvalidInput, "no column of numbers", read_text("x,y\nNA,NA\n", {}));
  CHECK_ERROR(InvalidInput, "empty", read_text("\n"));
  CHECK_ERROR(InvalidInput, "CSV UTF-8", read_text(std::string("PK\3\4\0", 5)));
  CHECK_ERROR(ResourceError, "no/such.csv", read_table("no/such.csv"));
}

TEST_CASE("a table that is endless or too wide is refused", "[table][F36]") {
  const auto endless = [](const std::string& word, std::size_t memory_limit) {
    std::string piece;
    while (piece.size() < 60'000) piece += word;
    TableGauge gauge("t.csv", memory_limit);
    for (int k = 0; k < 1000; ++k) gauge.add(piece);
  };
  CHECK_ERROR(InvalidInput, "the limit is 16 MB", endless("x", 0));
  CHECK_ERROR(InvalidInput, "binary", endless(std::string(1, '\0'), 0));
  CHECK_ERROR(ResourceError, "sample of its rows", endless("1,2\n", 10'000'000));
  CHECK_ERROR(ResourceError, "too large", TableGauge("t.csv").expect(1e18));
  CHECK_ERROR(InvalidInput, "1000000 columns", read_text(std::string(most_columns, '\t') + "x\n"));
  CHECK(shown(Names(1000, "x")).ends_with(" and 900 more"));
}

TEST_CASE("rows with a missing cell are skipped and counted aloud", "[table][F38]") {
  std::ostringstream remarks;
  const Table table = read_text("x,y,z\n0,,1\n1,2,\nNA,3,4\n5,NaN,6\n7,8,9\n", {"x", "y"}, {.remarks = &remarks});
  CHECK(relative_error(table.column("y"), column({2, 8})) == 0);
  CHECK(table.lines == Indices{3, 6});
  CHECK(table.skipped_lines == Indices{2, 4, 5});
  CHECK(remarks.str().find("skipped 3 of 5 rows") != std::string::npos);
}

TEST_CASE("a decimal mark is proven or asked for", "[table]") {
  CHECK(read_cell("1.234,5") == 1234.5);
  CHECK(read_cell("-1,234,567") == -1234567);
  CHECK(read_cell("1\u00a0234,5") == 1234.5);
  CHECK(read_cell("0,234") == 0.234);
  CHECK(read_text("x;y\n0,5;1.234\n").values(0, 1) == 1234);
  CHECK(read_text("x;y\n0,5;1,234\n").values(0, 1) == 1.234);
  CHECK(read_text("x,y\n0,1.234\n").values(0, 1) == 1.234);
  CHECK(read_text("y\n1,5\n2\n", {"y"}).values(0, 0) == 1.5);
  CHECK(read_text("x;y\n0;1,234\n", {"y"}, {.decimal = ','}).values(0, 0) == 1.234);
  CHECK_ERROR(InvalidInput, "--decimal", read_cell("1,234"));
  CHECK_ERROR(InvalidInput, "--decimal", read_cell("1.234"));
  CHECK_ERROR(InvalidInput, "--decimal", read_text("x,y\n0,\"1,234\"\n"));
  CHECK_ERROR(InvalidInput, "line 3", read_text("x;y\n0;1,5\n0;1.5\n"));
}

TEST_CASE("ISO dates are days since 1970", "[table]") {
  CHECK(read_cell("1970-01-02") == 1);
  CHECK(read_cell("2000-03") == 30 * 365 + 7 + 31 + 29);
  CHECK(read_cell("1969-12-31 18:00") == -0.25);
  CHECK(read_cell("1970-01-01T06:00:00-06:00") == 0.5);
  CHECK(read_cell("1970-01-01T00:00:01.5Z") == 1.5 / 86'400);
  CHECK_ERROR(InvalidInput, "line 2", read_cell("2023-02-29"));
  CHECK_ERROR(InvalidInput, "time zone", read_text("x,y\n0,2024-01-01T00:00Z\n1,2024-01-01T01:00\n"));
  const std::string text = "x,y\n2024-02-29,1969-12-31T23:59:59.250Z\n2024-03-01T08:30:00,2024-01-01T00:00:00Z\n";
  CHECK(to_csv(read_text(text)) == text);
}

TEST_CASE("columns are found by name, or by holding numbers", "[table]") {
  const TableFile file("t.csv", "Report\n,Air Temp,site,T,t\n1,20,north,1,2\n2,NA,south,3,4\n", {}, {});
  CHECK(file.numeric_names() == Names{"Air Temp", "T", "t"});
  CHECK(file.has("air_temp"));
  CHECK(file.read({"t", "T"}).where("T", 3).values(0, 0) == 4);
}

TEST_CASE("a written table keeps its digits and holds no formula", "[table][F38]") {
  Table table{.names = {"x", "y"}, .values = random_uniform<double>(50, 2, /*seed=*/1)};
  table.values.row(0) << 5e-324, -1.7976931348623157e308;
  CHECK(read_text(to_csv(table)).values == table.values);
  CHECK(to_csv({.names = {"=1+1", " @a", "a,\"b\""}, .values = Eigen::MatrixXd(0, 3)}) ==
        "'=1+1,'@a,\"a,\"\"b\"\"\"\n");
}

}  // namespace mercer::test::table
