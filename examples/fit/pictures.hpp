// Draws a curve for one input, maps for two, and a check and slices for more.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fit/queries.hpp"
#include "fit/scores.hpp"
#include "support/plot.hpp"

namespace mercer::examples::fit {

class Painter {
 public:
  /// `data` is empty for a model that was loaded.
  Painter(const Request& request, const Predictor& predictor, const Table& data, const Queries& queries)
      : request_(request), predictor_(predictor), schema_(predictor.schema), data_(data), queries_(queries) {}

  void draw(const std::optional<Comparison>& comparison) const {
    const Indices used = schema_.used();
    std::vector<Panel> panels;
    if (used.size() == 1) {
      panels.push_back(curve(used[0]));
    } else if (used.size() == 2 || schema_.is_lonlat()) {
      panels = maps(used[0], used[1]);
    } else {
      panels = slices(comparison ? 8 : 9);
    }
    if (comparison && used.size() > 1) panels.push_back(check(*comparison));
    save_figure(request_.plot, panels);
  }

 private:
  [[nodiscard]] bool shows_target() const { return is_same_operator(request_.predicted, schema_.observed); }
  [[nodiscard]] std::string quantity() const { return shows_target() ? schema_.target : request_.predicted; }
  [[nodiscard]] bool is_date(Index j) const { return schema_.inputs[j].kind != ColumnKind::number; }

  /// Spans the data and the queries.
  [[nodiscard]] GridAxis across(Index j, Index count) const {
    GridAxis axis{schema_.inputs[j].lower, schema_.inputs[j].upper, count};
    if (queries_.table.rows() == 0) return axis;
    return {std::min(axis.from, queries_.table.values.col(j).minCoeff()),
            std::max(axis.to, queries_.table.values.col(j).maxCoeff()), count};
  }

  [[nodiscard]] Forecast forecast(const Table& table) const {
    return predictor_.as_asked(request_, predictor_.latent(request_, request_.predicted, table), table);
  }

  /// Input j moves, and the others stay at their medians.
  [[nodiscard]] Table line_along(Index j, Index count) const {
    std::vector<GridAxis> axes = at_medians(schema_);
    axes[j] = across(j, count);
    return grid_table(schema_, axes);
  }

  [[nodiscard]] Panel curve(Index j) const {
    const Table line = line_along(j, 1000);
    const Eigen::VectorXd x = line.values.col(j);
    const Forecast values = forecast(line);
    const Eigen::VectorXd mean = values.mean();
    const bool rises = mean.head(300).maxCoeff() < mean.tail(300).maxCoeff();
    Panel panel({.x_label = schema_.inputs[j].name,
                 .y_label = quantity(),
                 .legend = rises ? Legend::top_left : Legend::top_right,
                 .dates_x = is_date(j)});
    panel.band(x, values.quantile(-z_95), values.quantile(z_95), {.label = "95% interval", .colour = Colour::blue});
    const auto add_points = [&](const Table& table, const char* label, Colour colour) {
      if (!shows_target() || table.rows() == 0) return;
      panel.points(table.values.col(j), table.column(schema_.target), {.label = label, .colour = colour, .size = 0.7});
    };
    add_points(data_, "data", Colour::black);
    add_points(queries_.known.value_or(Table{}), "query file", Colour::red);
    return panel.line(x, mean, {.label = "mean", .colour = Colour::blue});
  }

  [[nodiscard]] MapStyle style_for(const Eigen::VectorXd& values) const {
    const Range range{values.minCoeff(), values.maxCoeff()};
    return {.range = range, .log = schema_.log_target && range.lower > 0 && range.upper > 100 * range.lower};
  }

  [[nodiscard]] std::vector<Panel> maps(Index first, Index second) const {
    // Dates are labelled only along x.
    if (is_date(second) && !is_date(first)) std::swap(first, second);
    constexpr Index pixels = 200;
    const GridAxis x = across(first, pixels);
    const GridAxis y = across(second, pixels);
    const Eigen::MatrixXd grid = grid_points({x.from, x.to}, {y.from, y.to}, pixels, pixels);
    Table table = grid_table(schema_, at_medians(schema_));
    table.values = table.values.replicate(grid.rows(), 1).eval();
    table.values(Eigen::indexing::all, Indices{first, second}) = grid;
    const Forecast values = forecast(table);
    const Eigen::VectorXd mean = values.mean();

    const auto map = [&](const std::string& title) {
      return Panel({.title = title,
                    .x_label = schema_.inputs[first].name,
                    .y_label = schema_.inputs[second].name,
                    .x_range = Range{x.from, x.to},
                    .y_range = Range{y.from, y.to},
                    .dates_x = is_date(first)});
    };
    MapStyle style = style_for(mean);
    std::vector<Panel> panels;
    if (data_.rows() > 0) {
      const Eigen::VectorXd seen = data_.column(schema_.target);
      if (shows_target()) style = style_for(seen);
      panels.push_back(map(schema_.target + ": data")
                           .coloured_points(data_.values(Eigen::indexing::all, Indices{first, second}), seen,
                                            shows_target() ? style : MapStyle{}));
    }
    const std::string held = schema_.used().size() > 2 ? ", other inputs at their medians" : "";
    panels.push_back(map(quantity() + ": mean" + held).image(grid, mean, style));
    panels.push_back(map(quantity() + ": sd").image(grid, values.sd(), style_for(values.sd())));
    return panels;
  }

  /// Along the inputs that move the mean most, on one scale.
  [[nodiscard]] std::vector<Panel> slices(std::size_t most) const {
    struct Slice {
      Index input;
      Eigen::VectorXd x;
      Forecast values;
      [[nodiscard]] double effect() const { return values.centre.maxCoeff() - values.centre.minCoeff(); }
    };
    std::vector<Slice> all;
    for (const Index j : schema_.used()) {
      const Table line = line_along(j, 60);
      all.push_back({j, line.values.col(j), forecast(line)});
    }
    std::stable_sort(all.begin(), all.end(), [](const Slice& a, const Slice& b) { return a.effect() > b.effect(); });
    all.resize(std::min(all.size(), most));
    Range range{infinite, -infinite};
    for (const Slice& slice : all) {
      range = {std::min(range.lower, slice.values.quantile(-z_95).minCoeff()),
               std::max(range.upper, slice.values.quantile(z_95).maxCoeff())};
    }
    std::vector<Panel> panels;
    for (const auto& [j, x, values] : all) {
      panels.emplace_back(PanelOptions{.title = panels.empty() ? "other inputs at their medians" : "",
                                       .x_label = schema_.inputs[j].name,
                                       .y_label = quantity(),
                                       .y_range = range,
                                       .dates_x = is_date(j)});
      panels.back().band(x, values.quantile(-z_95), values.quantile(z_95)).line(x, values.mean());
    }
    return panels;
  }

  [[nodiscard]] Panel check(const Comparison& comparison) const {
    const Eigen::Vector2d ends(comparison.observed.minCoeff(), comparison.observed.maxCoeff());
    return Panel({.title = comparison.title,
                  .x_label = "predicted " + schema_.target,
                  .y_label = "observed " + schema_.target})
        .points(comparison.forecast.mean(), comparison.observed)
        .line(ends, ends, {.colour = Colour::grey, .dashed = true});
  }

  const Request& request_;
  const Predictor& predictor_;
  const Schema& schema_;
  const Table& data_;
  const Queries& queries_;
};

}  // namespace mercer::examples::fit
