// Reads the data, and any further files, as observations.
#pragma once

#include <algorithm>
#include <cmath>
#include <iostream>
#include <mercer/operators/observations.hpp>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "fit/kernels.hpp"
#include "fit/operators.hpp"
#include "fit/request.hpp"

namespace mercer::examples::fit {

struct Training {
  Schema schema = {};
  Table table = {};                ///< The rows of the data file, whose first columns are the inputs.
  Observations<double> data = {};  ///< Those rows, then the rows of further files.
  bool is_standardised = false;
};

/// The column of a `--noise` that is not a number.
[[nodiscard]] inline std::string noise_column(const Source& source) {
  return parse_number(source.noise, '.') ? "" : source.noise;
}

/// The column of a `--cv` that is neither "loo" nor a number.
[[nodiscard]] inline std::string fold_column(const Request& request) {
  const std::string& given = request.cross_validation;
  return given == "loo" || parse_number(given, '.') ? "" : given;
}

/// The columns that a source needs besides the inputs.
[[nodiscard]] inline Names own_columns(const Source& source) {
  Names result = coefficient_columns(parse_formula("operator", source.observed));
  result.push_back(source.column);
  if (!noise_column(source).empty()) result.push_back(source.noise);
  return result;
}

[[nodiscard]] inline Names joined(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A column of numbers, each of which must pass a test.
template <class Test>
[[nodiscard]] Eigen::ArrayXd checked_column(const std::string& path, const Table& table, const std::string& name,
                                            const char* complaint, const Test& passes) {
  if (table.kind(table.index_of(name)) != ColumnKind::number) {
    throw InvalidInput(path, ": the column ", shown(name), " has dates, and only inputs may.");
  }
  Eigen::ArrayXd values = table.column(name);
  for (Index i = 0; i < values.size(); ++i) {
    if (passes(values(i))) continue;
    throw InvalidInput(path, ", line ", table.lines[i], ", column ", shown(name), ": ", values(i), " ", complaint);
  }
  return values;
}

/// The rows of a table, on the model's scale. Under a logarithm, a standard deviation s of y becomes s / y.
[[nodiscard]] inline Observations<double> observations_in(const Source& source, const Table& table,
                                                          const Schema& schema) {
  schema.check(source.path, table);
  const Eigen::ArrayXd y =
      checked_column(source.path, table, source.column, "has no logarithm. Remove the row, or drop --log-target.",
                     [&](double value) { return value > 0 || !schema.log_target; });
  Observations<double> rows = observe(operator_from(source.observed, schema, table), schema.points(table.values),
                                      Eigen::VectorXd(schema.log_target ? y.log() : y));
  if (source.noise.empty()) return rows;
  const std::optional<double> common = parse_number(source.noise, '.');
  if (common.value_or(0) < 0) throw InvalidInput("The noise of ", source.path, " is ", *common, ", which is negative.");
  if (common && !schema.log_target) return rows.with_noise(*common * *common);
  Eigen::ArrayXd sd = Eigen::ArrayXd::Constant(y.size(), common.value_or(0));
  if (!common) {
    sd = checked_column(source.path, table, source.noise, "is negative, so it is not a standard deviation.",
                        [](double value) { return value >= 0; });
  }
  if (schema.log_target) sd /= y;
  return rows.with_noise(Eigen::VectorXd(sd.square()));
}

[[nodiscard]] inline double deviation_of(const Eigen::VectorXd& values) {
  return (values.array() - values.mean()).matrix().stableNorm() / std::sqrt(static_cast<double>(values.size()));
}

[[nodiscard]] inline double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The named inputs, or else every numeric column that has no other use.
[[nodiscard]] inline Names inputs_in(const TableFile& file, const Request& request, const Names& others) {
  Names inputs = request.inputs;
  if (inputs.empty()) {
    inputs = file.numeric_names();
    std::erase_if(inputs, [&](const std::string& name) { return !find_name(others, name).empty(); });
    if (inputs.empty()) throw InvalidInput(request.data.path, " has no column of numbers or dates to use as an input.");
  }
  constexpr std::size_t most_inputs = 10'000;
  if (inputs.size() > most_inputs) {
    throw InvalidInput(request.data.path, " is too large: it has ", inputs.size(), " inputs, and the limit is ",
                       most_inputs, ". Choose some with --inputs.");
  }
  Indices seen = find_name(file.names(), request.data.column);
  for (const std::string& name : inputs) {
    const Index column = find_name(file.names(), name).front();
    if (std::find(seen.begin(), seen.end(), column) != seen.end()) {
      throw InvalidInput("The column ", shown(name), " is named twice in --inputs and --target.");
    }
    seen.push_back(column);
  }
  if (request.lonlat && inputs.size() < 2) throw InvalidInput("--lonlat needs a longitude and a latitude as inputs.");
  return inputs;
}

/// Column j of all the tables.
[[nodiscard]] inline Input input_in(const std::vector<Table>& tables, Index j, bool standardise) {
  std::vector<double> values;
  for (const Table& table : tables) values.insert(values.end(), table.values.col(j).begin(), table.values.col(j).end());
  const Eigen::Map<const Eigen::VectorXd> all(values.data(), std::ssize(values));
  Input input{tables[0].names[j], tables[0].kind(j), all.minCoeff(), all.maxCoeff(), median_of(values)};
  input.used = input.upper - input.lower > 4 * machine_epsilon<double> * all.cwiseAbs().maxCoeff();
  if (standardise && input.used) input.unit = deviation_of(all);
  return input;
}

[[nodiscard]] inline bool has_operators(const Request& request) {
  const auto is_plain = [](const Source& source) { return is_same_operator(source.observed, "f"); };
  return !is_plain(request.data) || !std::all_of(request.further.begin(), request.further.end(), is_plain);
}

[[nodiscard]] inline Schema schema_of(const Request& request, const std::vector<Table>& tables, Index inputs,
                                      bool standardise) {
  const Table& first = tables.front();
  Schema schema{.target = first.names[first.index_of(request.data.column)],
                .observed = request.data.observed,
                .noise_column = noise_column(request.data),
                .log_target = request.log_target};
  if (request.lonlat) {
    const bool on_sphere = !request.kernel.empty() && mentions(parse_formula("kernel", request.kernel), "spectral");
    schema.radius = on_sphere ? 1 : earth_radius;
  }
  for (Index j = 0; j < inputs; ++j) {
    const bool is_angle = request.lonlat && j < 2;
    Input& input = schema.inputs.emplace_back(input_in(tables, j, standardise && !is_angle));
    input.used = input.used || is_angle || has_operators(request);
    if (!input.used) std::cerr << "The input " << shown(input.name) << " is constant, so the model ignores it.\n";
  }
  if (schema.used().empty()) throw InvalidInput(request.data.path, ": no input varies, so there is nothing to fit.");
  return schema;
}

[[nodiscard]] inline Training read_training(const Request& request) {
  Names others = own_columns(request.data);
  if (!fold_column(request).empty()) others.push_back(fold_column(request));
  const TableFile file(request.data.path, joined(request.inputs, others), request.tables);
  const Names inputs = inputs_in(file, request, others);
  std::vector<Table> tables = {file.read(joined(inputs, others))};
  for (const Source& source : request.further) {
    tables.push_back(read_table(source.path, joined(inputs, own_columns(source)), request.tables));
  }

  // Few rows cannot settle a length scale for each input, and a shared one needs inputs of one size.
  const Index d = std::ssize(inputs);
  const bool is_sparse = d > 1 && tables[0].rows() < 15 * d && request.kernel.empty() && !has_operators(request);
  Training training{.table = tables.front(), .is_standardised = request.standardise || (is_sparse && !request.lonlat)};
  training.schema = schema_of(request, tables, d, training.is_standardised);
  training.data = observations_in(request.data, tables.front(), training.schema);
  for (std::size_t k = 0; k < request.further.size(); ++k) {
    training.data += observations_in(request.further[k], tables[k + 1], training.schema);
  }
  return training;
}

/// The median step between distinct values, but no more than a tenth of their range.
[[nodiscard]] inline double finest_length(Eigen::VectorXd values) {
  std::sort(values.begin(), values.end());
  std::vector<double> steps(values.size());
  std::adjacent_difference(values.begin(), values.end(), steps.begin());
  steps.front() = 0;
  std::erase(steps, 0.0);
  return steps.empty() ? 0 : std::min(median_of(steps), (values.maxCoeff() - values.minCoeff()) / 10);
}

/// `queries` are points, which a spectral kernel's box must hold too.
[[nodiscard]] inline Scales scales_of(const Observations<double>& data, const Eigen::MatrixXd& queries) {
  const Eigen::MatrixXd X = data.rows().points();
  Scales scales{Eigen::VectorXd(X.cols()), X.colwise().minCoeff().transpose(), X.colwise().maxCoeff().transpose()};
  if (queries.rows() > 0) {
    scales.lower = scales.lower.cwiseMin(queries.colwise().minCoeff().transpose());
    scales.upper = scales.upper.cwiseMax(queries.colwise().maxCoeff().transpose());
  }
  scales.finest.resize(X.cols());
  parallel_for(X.cols(), 1e3 * static_cast<double>(X.size()), [&](Index axis) {
    scales.deviation(axis) = deviation_of(X.col(axis));
    scales.finest(axis) = finest_length(X.col(axis));
  });
  const double widest = scales.deviation.maxCoeff();
  scales.deviation = (scales.deviation.array() > 0).select(scales.deviation, widest > 0 ? widest : 1);
  const Eigen::VectorXd y = data.values();
  const double rounding = machine_epsilon<double> * (y.isZero(0) ? 1 : y.cwiseAbs().maxCoeff());
  scales.variance = std::pow(std::max(deviation_of(y), rounding), 2);
  for (const auto& block : data.blocks()) scales.order = std::max(scales.order, block.functionals.order());
  return scales;
}

}  // namespace mercer::examples::fit
