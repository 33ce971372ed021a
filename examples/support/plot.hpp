// Lays panels out as a figure, and saves it as PNG or SVG.
#pragma once

#include <algorithm>
#include <iostream>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/gnuplot.hpp"
#include "support/panel.hpp"

namespace mercer::examples {

struct FigureOptions {
  std::string title = {};
  Index columns = 0;      ///< 0: up to three, and two for four panels.
  Index panel_width = 0;  ///< In pixels. 0: by the number of columns.
  Index panel_height = 0;
};

/// The points of an even grid on a rectangle, a row each, with x changing fastest.
[[nodiscard]] inline Eigen::MatrixXd grid_points(Range x, Range y, Index x_count, Index y_count) {
  Eigen::MatrixXd X(x_count * y_count, 2);
  const auto step = [](Range range, Index k, Index count) {
    return std::lerp(range.lower, range.upper, static_cast<double>(k) / std::max(1.0, static_cast<double>(count - 1)));
  };
  for (Index i = 0; i < X.rows(); ++i) {
    X(i, 0) = step(x, i % x_count, x_count);
    X(i, 1) = step(y, i / x_count, y_count);
  }
  return X;
}

/// The gnuplot terminal for a file's extension. Call it early to refuse a bad name before any work.
[[nodiscard]] inline std::string picture_terminal(const std::string& path) {
  if (folded(path).ends_with(".png")) return "pngcairo";
  if (folded(path).ends_with(".svg")) return "svg";
  throw InvalidInput("The name of a picture must end in .png or .svg, but it is ", shown(path), ".");
}

[[nodiscard]] inline std::string figure_script(const std::string& terminal, const std::vector<Panel>& panels,
                                               const FigureOptions& options) {
  const Index count = std::ssize(panels);
  if (count == 0) throw InvalidInput("save_figure: there are no panels.");
  const Index usual_columns = count == 4 ? 2 : std::min<Index>(count, 3);
  const Index columns = options.columns > 0 ? options.columns : usual_columns;
  const Index rows = block_count(count, columns);
  const Index width = options.panel_width > 0 ? options.panel_width : 320 + 600 / columns;
  const Index height = options.panel_height > 0 ? options.panel_height : 380 + 180 / std::max(rows, columns);

  std::string script = join_text("set encoding utf8\nset terminal ", terminal, " size ", columns * width, ",",
                                 rows * height, " noenhanced font 'sans,11' background 'white'\n");
  script += join_text("set multiplot layout ", rows, ",", columns);
  if (!options.title.empty()) script += " title " + gnuplot_string(options.title) + " font ',14'";
  for (const Panel& panel : panels) {
    script +=
        "\nunset logscale\nunset grid\nset autoscale\nset autoscale noextend\nset size noratio\nset format\n"
        "set xtics numeric norotate center\nset border 3 lc rgb '#555555'\n"
        "set tics out nomirror scale 0.6 textcolor rgb '#333333'\n";
    script += panel.has_colour_bar() ? "set rmargin 5\n" : "set rmargin 3\n";
    script += panel.script();
  }
  return script + "unset multiplot\n";
}

/// Draws the panels row by row, and says on stderr where the picture is. Without gnuplot, it saves the script instead.
inline void save_figure(const std::string& path, const std::vector<Panel>& panels, const FigureOptions& options = {}) {
  const std::string script = figure_script(picture_terminal(path), panels, options);
  if (const auto picture = run_gnuplot(script)) {
    write_file(path, *picture);
    std::cerr << "Drew " << path << '\n';
  } else {
    write_file(path + ".gp", script);
    std::cerr
        << "gnuplot is not installed, so there is no picture yet. Install it (apt install gnuplot-nox), then run\n"
        << "  gnuplot " << path << ".gp > " << path << '\n';
  }
}

}  // namespace mercer::examples
