// The flags, their help, and the checks that need no data.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include "fit/job.hpp"
#include "support/flags.hpp"

namespace mercer::examples::fit {

inline constexpr const char* help_examples = R"(Examples:
  Fit a column to two others, and predict at the rows of another file:
    mercer-fit data.csv --inputs x,y --target zinc --at query.csv --output out.csv --plot map.png
  Forecast a year of a dated series with a yearly cycle:
    mercer-fit sales.csv --inputs date --target units --log-target --grid date=2025-01-01..2025-12-31:365 \
      --kernel 'matern + se * periodic(period = 365.25)'
  Score by cross-validation, save, and predict later:
    mercer-fit mixes.csv --target strength --cv 10 --save strength.mercer
    mercer-fit --load strength.mercer --at new_mixes.csv
  Solve Poisson's equation from noisy samples of its source:
    mercer-fit source.csv --inputs x,y --target load --operator -laplacian --boundary edge.csv u --grid 100

Kernels: matern(nu), se, rq(alpha), periodic(period), wendland(smoothness), spherical, cubic, thin_plate,
  polyharmonic(degree), polynomial(degree, offset), arc_cosine(degree), neural_tangent(degree), and spectral,
  dirichlet or torus(modes, order, lower, upper). Most also have a length_scale and a variance. Join them by + and *.
  matern(x, y) acts on those inputs. length_scale = 5 is held, ~5 is learnt from there, ~ is learnt and shared by
  the inputs, and {1, 20} has one for each. What is left out is learnt.
Operators: f, d(x), d(x, y), laplacian, laplacian(x, y), fractional_laplacian(s), column(name) and numbers, joined
  by +, - and *.

The exit status is 0 for success, 1 for a failure, and 2 for a mistake in the flags.)";

class CommandLine {
 public:
  void declare(CLI::App& app) {
    app.name("mercer-fit");
    app.footer(help_examples);
    app.get_formatter()->column_width(34);
    app.set_version_flag("--version",
                         join_text(MERCER_VERSION_MAJOR, '.', MERCER_VERSION_MINOR, '.', MERCER_VERSION_PATCH));
    declare_data(app);
    declare_model(app);
    const std::vector<CLI::Option*> of_fitting = app.get_options(
        [](const CLI::Option* option) { return option->get_group() == "Data" || option->get_group() == "Model"; });
    declare_results(app);
    CLI::Option* load = add(app, "--load", request_.load, "FILE", "Use a saved model in place of DATA");
    // CLI11's own exclusions would fill the help.
    app.final_callback([of_fitting, load] {
      for (const CLI::Option* option : of_fitting) {
        if (load->count() > 0 && option->count() > 0) throw CLI::ExcludesError("--load", option->get_name());
      }
    });
  }

  /// Throws a CLI::ParseError if the flags do not go together.
  [[nodiscard]] Request request() const {
    Request result = request_;
    if (!decimal_.empty()) result.tables.decimal = decimal_ == "comma" ? ',' : '.';
    for (const Solver solver : {Solver::dense, Solver::iterative, Solver::spectral}) {
      if (solver_ == mercer::name_of(solver)) result.solver = solver;
    }
    for (const auto& [path, column] : boundaries_) result.further.push_back({path, column, "f", "0"});
    for (const auto& [path, column, observed, noise] : further_) {
      result.further.push_back({path, column, observed, noise == "learn" ? "" : noise});
    }
    try {
      check_combination(result);
      check_estimator(result);
      check_paths(result);
    } catch (const InvalidInput& error) {
      throw CLI::ValidationError(error.what());
    }
    return result;
  }

 private:
  template <class Value>
  static CLI::Option* add(CLI::App& app, const char* flag, Value& value, const char* type, const char* help) {
    return app.add_option(flag, value, help)->option_text(type)->allow_extra_args(false);
  }

  static CLI::Validator one_of(const Names& words) { return CLI::IsMember(words, CLI::ignore_case).description(""); }
  static CLI::Validator count_from(Index least) { return CLI::Range(least, Index{1'000'000}).description(""); }

  void declare_data(CLI::App& app) {
    Request& r = request_;
    app.option_defaults()->group("Data");
    add(app, "DATA", r.data.path, "", "A CSV file with a header, or - for standard input");
    add(app, "--inputs", r.inputs, "A,B", "Columns of numbers or ISO dates. Default: all that have no other use")
        ->delimiter(',');
    add(app, "--target", r.data.column, "COLUMN", "The column to predict");
    add(app, "--noise", r.data.noise, "SD|COLUMN", "The standard deviation of its errors. Default: learnt");
    app.add_flag("--log-target", r.log_target, "Model its logarithm. Results are in its own units");
    app.add_flag("--lonlat", r.lonlat, "The first two inputs are longitude and latitude, in degrees");
    app.add_flag("--standardise", r.standardise, "Divide each input by its standard deviation");
    add(app, "--operator", r.data.observed, "FORMULA", "The target is this operator's value. Default: f");
    add(app, "--boundary", boundaries_, "FILE COLUMN", "Exact values of the function, from another file");
    add(app, "--also", further_, "FILE COLUMN OPERATOR NOISE", "More observations. NOISE is an SD, a column, or learn");
  }

  void declare_model(CLI::App& app) {
    Request& r = request_;
    app.option_defaults()->group("Model");
    add(app, "--kernel", r.kernel, "FORMULA", "Default: the best of a few made of Matern kernels");
    add(app, "--estimator", r.estimator, "NAME", "exact, ridge, interpolate, vecchia, compact, vfe, fitc or nystrom")
        ->transform(one_of({"exact", "ridge", "interpolate", "vecchia", "compact", "vfe", "fitc", "nystrom"}));
    add(app, "--trend", r.trend, "NAME", "none, mean, constant (the default), linear or quadratic")
        ->transform(one_of({"none", "mean", "constant", "linear", "quadratic"}));
    add(app, "--solver", solver_, "NAME", "dense, iterative or spectral, for the first three estimators")
        ->transform(one_of({"automatic", "dense", "iterative", "spectral"}));
    add(app, "--gamma", r.gamma, "NUMBER", "The penalty of ridge. Default: learnt");
    add(app, "--neighbours", r.neighbours, "COUNT", "For vecchia")->check(count_from(1));
    add(app, "--rank", r.rank, "COUNT", "The inducing points of vfe, fitc or nystrom")->check(count_from(1));
    add(app, "--tolerance", r.tolerance, "NUMBER", "The relative residual of iterations. Default: 1e-8");
    add(app, "--cv", r.cross_validation, "loo|COUNT|COLUMN", "Cross-validate by rows, random folds or given folds");
    add(app, "--save", r.save, "FILE", "Save the model, with all that --load needs");
  }

  void declare_results(CLI::App& app) {
    Request& r = request_;
    app.option_defaults()->group("Results");
    add(app, "--at", r.at, "FILE", "Predict at its rows, and score those that have the target");
    add(app, "--grid", r.grid, "SPEC", "Predict on a grid: 100, or 80,50, or x=0..10:101,y=5")->delimiter(',');
    add(app, "--predict", r.predicted, "FORMULA", "Predict this operator's value. Default: f");
    app.add_flag("--latent", r.latent, "Give the sd of the function, not of a new observation");
    app.add_flag("--interval", r.interval, "Add the ends of a 95% interval");
    add(app, "--output", r.output, "FILE", "Write the inputs, mean and sd here. Default: standard output");
    add(app, "--plot", r.plot, "FILE", "Draw the model, as .png or .svg");
    add(app, "--draws", r.draws, "COUNT", "Behind sd after a large iterative fit. Default: 50")->check(count_from(2));
    add(app, "--seed", r.seed, "NUMBER", "For folds, samples and draws. Default: 0");
    add(app, "--decimal", decimal_, "point|comma", "The decimal mark, if the files do not show it")
        ->transform(one_of({"point", "comma"}));
  }

  static void require(bool holds, const char* complaint) {
    if (!holds) throw InvalidInput(complaint);
  }

  static void check_combination(const Request& r) {
    require(!r.data.path.empty() || !r.load.empty(), "Name a CSV file to fit, or a model to --load.");
    require(!r.data.column.empty() || !r.load.empty(), "Name the column to predict with --target.");
    require(r.at.empty() || r.grid.empty(), "Give --at or --grid, not both.");
    require(r.load.empty() || r.output.empty() || !r.at.empty() || !r.grid.empty(),
            "A saved model has no rows to predict at. Give --at or --grid.");
    require(!r.log_target || (!has_operators(r) && is_same_operator(r.predicted, "f")),
            "--log-target takes plain values only, since an operator does not pass through a logarithm.");
    if (!r.kernel.empty()) (void)parse_formula("--kernel", r.kernel);
    (void)parse_formula("--operator", r.data.observed);
    for (const Source& source : r.further) (void)parse_formula("--also", source.observed);
    require(coefficient_columns(parse_formula("--predict", r.predicted)).empty() || (r.plot.empty() && r.grid.empty()),
            "--predict takes a column only at the rows of a file, so not with --grid or --plot.");
    if (!r.plot.empty()) (void)picture_terminal(r.plot);
  }

  /// No flag may be ignored in silence.
  static void check_estimator(const Request& r) {
    Method method;
    choose_estimator(r, {}, method);
    const std::string& name = method.estimator;
    require(!r.gamma || name == "ridge", "--gamma is for --estimator ridge.");
    require(r.neighbours == 0 || name == "vecchia", "--neighbours is for --estimator vecchia.");
    require(r.rank == 0 || is_low_rank(name), "--rank is for --estimator vfe, fitc or nystrom.");
    require(r.solver == Solver::automatic || is_exact(name),
            "--solver is for --estimator exact, ridge or interpolate.");
    require(!r.gamma || r.data.noise.empty(), "Give --gamma or --noise, not both.");
  }

  static void check_paths(const Request& r) {
    namespace fs = std::filesystem;
    Names taken = {r.data.path, r.at, r.load};
    for (const Source& source : r.further) taken.push_back(source.path);
    require(std::count(taken.begin(), taken.end(), "-") <= 1, "Only one file can come from standard input.");
    for (const std::string& path : {r.output, r.plot, r.save}) {
      if (path.empty() || (path == "-" && path == r.output)) continue;
      std::error_code ignored;
      for (const std::string& other : taken) {
        if (other != path && !(fs::is_regular_file(path, ignored) && fs::equivalent(path, other, ignored))) continue;
        throw InvalidInput(path, " is named twice, and would be overwritten. Choose another name.");
      }
      const fs::path folder = fs::path(path).parent_path();
      if (!folder.empty() && !fs::is_directory(folder, ignored)) {
        throw InvalidInput("Cannot write ", path, ": there is no folder ", folder.string(), ".");
      }
      taken.push_back(path);
    }
  }

  Request request_;
  std::string decimal_;
  std::string solver_;
  std::vector<std::pair<std::string, std::string>> boundaries_;
  std::vector<std::tuple<std::string, std::string, std::string, std::string>> further_;
};

/// The whole program. Returns its exit status.
inline int run(int argc, char** argv) {
  CommandLine line;
  return run_example(
      argc, argv, "Fits a column of a table to its other columns, and predicts it with its uncertainty.",
      [&](CLI::App& app) { line.declare(app); },
      [&] {
        const Request request = line.request();
        Job(request).run();
      });
}

}  // namespace mercer::examples::fit
