// One pair of axes, with lines, points, bands and colour maps on it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/dates.hpp"
#include "support/gnuplot.hpp"
#include "support/numbers.hpp"

namespace mercer::examples {

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
enum class Colour : std::uint8_t { blue, red, green, orange, purple, sky, grey, black };
enum class Legend : std::uint8_t { top_right, top_left, bottom_right, bottom_left };

struct Range {
  double lower = 0;
  double upper = 1;
};

struct PanelOptions {
  std::string title = {};
  std::string x_label = {};
  std::string y_label = {};
  bool log_x = false;
  bool log_y = false;
  bool equal_axes = false;  ///< A unit is as long on both, as on a map.
  std::optional<Range> x_range = {};
  std::optional<Range> y_range = {};
  Legend legend = Legend::top_right;
  bool dates_x = false;  ///< x is days since 1970-01-01, as tables hold dates.
};

struct Style {
  std::string label = {};             ///< Its entry in the legend, if any.
  std::optional<Colour> colour = {};  ///< Unset: the next in turn. A band shares that of the next line.
  double size = 1;                    ///< Multiplies the width of a line or point.
  bool dashed = false;
};

struct MapStyle {
  std::string label = {};           ///< Of the colour bar.
  std::optional<Range> range = {};  ///< Unset: that of the values.
  bool diverging = false;           ///< Blue, white and red about zero, for errors.
  bool log = false;
  double size = 1;  ///< Multiplies the width of a point.
};

/// Layers are drawn in the order of the calls, which chain. NaN leaves a gap.
class Panel {
 public:
  using Values = ConstMatrixRef<double>;

  explicit Panel(PanelOptions options = {}) : options_(std::move(options)) {}

  Panel& line(const Values& x, const Values& y, const Style& style = {}) {
    const std::string pen = join_text("lines lw ", 2 * style.size, style.dashed ? " dt (6,4)" : "", next_colour(style));
    return add({&x, &y}, 2, pen, style.label);
  }

  Panel& points(const Values& x, const Values& y, const Style& style = {}) {
    const std::string pen = join_text("points pt 7 ps ", style.size * point_size(x.rows()), next_colour(style));
    return add({&x, &y}, 2, pen, style.label);
  }

  /// A line with a dot at each point.
  Panel& marked_line(const Values& x, const Values& y, const Style& style = {}) {
    const std::string pen = join_text("linespoints pt 7 ps ", 0.9 * style.size, " lw ", 2 * style.size,
                                      style.dashed ? " dt (6,4)" : "", next_colour(style));
    return add({&x, &y}, 2, pen, style.label);
  }

  Panel& band(const Values& x, const Values& lower, const Values& upper, const Style& style = {}) {
    const std::string fill = colour_text(style.colour.value_or(colour_in_turn()));
    return add({&x, &lower, &upper}, 3, "filledcurves fs transparent solid 0.22 noborder" + fill, style.label);
  }

  /// Scattered points, the rows of the n × 2 matrix X, coloured by value.
  Panel& coloured_points(const Values& X, const Values& values, const MapStyle& style = {}) {
    set_colour_scale(values, style);
    return add({&X, &values}, 3, join_text("points pt 7 ps ", 1.4 * style.size * point_size(X.rows()), " palette"), "");
  }

  /// Values on an even grid, whose points are the rows of X in the order of grid_points.
  Panel& image(const Values& X, const Values& values, const MapStyle& style = {}) {
    set_colour_scale(values, style);
    has_image_ = true;
    return add({&X, &values}, 3, "image", "");
  }

  [[nodiscard]] bool has_colour_bar() const { return !colour_scale_.empty(); }

  /// The gnuplot commands that draw it.
  [[nodiscard]] std::string script() const {
    if (plots_.empty()) throw InvalidInput("Panel: ", shown(options_.title), " has nothing to draw. Add a layer.");
    constexpr std::array corners = {"top right", "top left", "bottom right", "bottom left"};
    std::string text =
        join_text("set title ", gnuplot_string(options_.title), " font ',13' offset 0,-0.4\n", "set key ",
                  corners.at(static_cast<std::size_t>(options_.legend)), " Left reverse samplen 2 spacing 1.15\n",
                  axis("x", options_.x_label, options_.log_x, options_.x_range, x_unit()),
                  axis("y", options_.y_label, options_.log_y, options_.y_range), colour_scale_);
    if (options_.equal_axes) text += "set size ratio -1\n";
    if (options_.dates_x) text += "set xtics time rotate by 30 right\nset format x '%Y-%m-%d' timedate\n";
    if (largest_x_ >= 1e4 && !options_.log_x) text += "set xtics rotate by 30 right\n";
    const double x_margin = has_image_ || options_.log_x || options_.x_range ? 0 : 0.02;
    const double y_margin = has_image_ || options_.log_y || options_.y_range ? 0 : 0.04;
    text += join_text("set offsets graph ", x_margin, ", graph ", x_margin, ", graph ", y_margin, ", graph ", y_margin,
                      '\n');
    if (!has_colour_bar()) text += "set grid back lt 1 lc rgb '#e8e8e8'\n";
    return text + data_ + "plot " + plots_ + '\n';
  }

 private:
  static double point_size(Index count) { return std::clamp(3.2 / std::pow(count + 1, 0.25), 0.15, 1.0); }

  static std::string colour_text(Colour colour) {
    constexpr std::array codes = {"0072b2", "d55e00", "009e73", "e69f00", "cc79a7", "56b4e9", "8c8c8c", "222222"};
    return join_text(" lc rgb '#", codes.at(static_cast<std::size_t>(colour)), "'");
  }

  static std::string axis(const char* name, const std::string& label, bool log, const std::optional<Range>& range,
                          double unit = 1) {
    std::string text = join_text("set ", name, "label ", gnuplot_string(label), '\n');
    if (log) text += join_text("set logscale ", name, "\nset format ", name, " '%g'\n");
    if (range && range->lower != range->upper) {
      text += join_text("set ", name, "range [", format_number(unit * range->lower),
                        "*1.0:", format_number(unit * range->upper), "*1.0]\n");
    }
    return text;
  }

  [[nodiscard]] double x_unit() const { return options_.dates_x ? detail::seconds_a_day : 1; }
  [[nodiscard]] Colour colour_in_turn() const { return static_cast<Colour>(colours_used_ % 8); }

  std::string next_colour(const Style& style) {
    const Colour colour = style.colour.value_or(colour_in_turn());
    if (!style.colour) ++colours_used_;
    return colour_text(colour);
  }

  void set_colour_scale(const Values& values, const MapStyle& style) {
    std::optional<Range> range = style.range;
    if (style.diverging && !range) {
      double largest = 0;
      for (Index i = 0; i < values.rows(); ++i) largest = std::fmax(largest, std::abs(values(i, 0)));
      range = {.lower = -largest, .upper = largest};
    }
    const char* viridis = "0 '#440154', 1 '#3b528b', 2 '#21918c', 3 '#5ec962', 4 '#fde725'";
    const char* blue_red = "0 '#2166ac', 1 '#92c5de', 2 '#f7f7f7', 3 '#f4a582', 4 '#b2182b'";
    colour_scale_ = join_text("set palette defined (", style.diverging ? blue_red : viridis, ")\n",
                              axis("cb", style.label, style.log, range));
  }

  Panel& add(std::initializer_list<const Values*> parts, Index columns, const std::string& pen,
             const std::string& label) {
    const Index rows = (*parts.begin())->rows();
    Index found = 0;
    for (const Values* part : parts) {
      if (part->rows() != rows) throw InvalidInput("Panel: one layer has ", rows, " and ", part->rows(), " rows.");
      found += part->cols();
    }
    if (found != columns) throw InvalidInput("Panel: this layer takes ", columns, " columns in all, not ", found, ".");
    if (rows == 0) return *this;

    const std::string block = join_text("$layer", layers_++);
    data_ += block + " << END\n";
    for (Index i = 0; i < rows; ++i) {
      largest_x_ = std::fmax(largest_x_, std::abs((**parts.begin())(i, 0)));
      double unit = x_unit();
      for (const Values* part : parts) {
        for (Index j = 0; j < part->cols(); ++j) data_ += format_number(std::exchange(unit, 1) * (*part)(i, j)) + ' ';
      }
      data_ += '\n';
    }
    data_ += "END\n";
    plots_ += join_text(plots_.empty() ? "" : ", ", block, columns == 2 ? " using 1:2" : " using 1:2:3", " with ", pen,
                        " title ", gnuplot_string(label));
    return *this;
  }

  PanelOptions options_;
  std::string data_;
  std::string plots_;
  std::string colour_scale_;
  double largest_x_ = 0;  ///< Long labels are slanted.
  int layers_ = 0;
  int colours_used_ = 0;
  bool has_image_ = false;
};

}  // namespace mercer::examples
