#include "support/plot.hpp"

#include <string>

#include "support/test.hpp"

namespace mercer::test::plot {

using namespace examples;

TEST_CASE("a user's text reaches a picture as text", "[plot]") {
  const std::string text = GENERATE(as<std::string>(), "`echo ran`", "a_b^2 {/Bold c}", "\"1; print 2 #", "'@x\\n$1");
  const Eigen::VectorXd x = column({0, 1, 2});
  const Panel panel = Panel({.title = "A" + text, .x_label = "B" + text}).line(x, x, {.label = "C" + text});
  const auto picture = run_gnuplot(figure_script("svg", {panel}, {.title = "D" + text}));
  if (!picture) {
    WARN("Skipped. gnuplot is not installed.");
    return;
  }
  for (const char* place : {">A", ">B", ">C", ">D"}) CHECK(picture->find(place + text + "<") != std::string::npos);
}

TEST_CASE("a picture that cannot be drawn is refused", "[plot]") {
  CHECK_ERROR(InvalidInput, ".png or .svg", picture_terminal("map.pdf"));
  CHECK_ERROR(InvalidInput, "2 and 1 rows", Panel().line(column({0, 1}), column({0})));
  CHECK_ERROR(InvalidInput, "nothing to draw", Panel().script());
}

}  // namespace mercer::test::plot
