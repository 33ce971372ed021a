// Says in words what was fitted, and why.
#pragma once

#include <algorithm>
#include <cmath>
#include <iostream>
#include <string>

#include "fit/learner.hpp"
#include "fit/predictor.hpp"

namespace mercer::examples::fit {

/// A line of the report.
template <class... Parts>
[[nodiscard]] std::string entry(std::string label, const Parts&... parts) {
  constexpr std::size_t width = 11;
  label.resize(width, ' ');
  return join_text(label, parts..., '\n');
}

[[nodiscard]] inline std::string describe_data(const Training& training) {
  const Schema& schema = training.schema;
  Names inputs;
  for (const Index j : schema.used()) inputs.push_back(schema.inputs[j].name);
  std::string text = join_text(training.table.rows(), " rows of ", schema.log_target ? "the logarithm of " : "",
                               shown(schema.target), " against ", shown(inputs));
  if (!is_same_operator(schema.observed, "f")) text += ", as values of " + shown(schema.observed);
  const Index further = training.data.size() - training.table.rows();
  if (further > 0) text += join_text(", and ", further, " rows from further files");
  const auto is_date = [](const Input& input) { return input.kind != ColumnKind::number; };
  if (schema.is_lonlat()) text += schema.radius == 1 ? "; distances are in Earth radii" : "; distances are in km";
  if (training.is_standardised) return text + "; lengths are in standard deviations of the inputs";
  return std::any_of(schema.inputs.begin(), schema.inputs.end(), is_date) ? text + "; times are in days" : text;
}

[[nodiscard]] inline std::string describe_method(const Method& method) {
  const std::string& name = method.estimator;
  std::string text = name;
  if (name == "vecchia") text += join_text(" with ", method.neighbours, " neighbours");
  if (is_low_rank(name)) text += join_text(" of rank ", method.rank);
  return join_text(text, ", ", method.reason);
}

[[nodiscard]] inline std::string describe_tuning(const Method& method, const Learnt& learnt) {
  if (!learnt.report) return "none, as every parameter is given";
  std::string text = join_text(learnt.report->outcome, "; log likelihood ", learnt.report->log_likelihood);
  if (method.tuner != method.estimator) text += " by " + method.tuner;
  if (method.tuning_rows > 0) text += join_text(" on a sample of ", method.tuning_rows, " rows");
  if (method.kernels.size() > 1) text += join_text("; the best of ", method.kernels.size(), " kernels");
  return text;
}

[[nodiscard]] inline std::string describe_noise(const Request& request, const Predictor& predictor) {
  std::string text = join_text("sd ", std::sqrt(predictor.noise));
  if (!request.data.noise.empty()) {
    text += predictor.schema.noise_column.empty() ? ", as given" : " on average, from " + shown(request.data.noise);
  }
  if (predictor.schema.log_target) text += ", in the logarithm";
  if (predictor.model.state().is_penalised) text += join_text("; gamma ", predictor.model.report().gamma);
  return text;
}

[[nodiscard]] inline std::string summary_of(const Request& request, const Training& training, const Method& method,
                                            const Learnt& learnt, const Predictor& predictor) {
  const Report report = predictor.model.report();
  return entry("data", describe_data(training)) + entry("estimator", describe_method(method)) +
         entry("kernel", learnt.choice.kernel) + entry("trend", method.trend_name) +
         entry("noise", describe_noise(request, predictor)) + entry("tuning", describe_tuning(method, learnt)) +
         entry("solver", report.solver, report.iterations > 0 ? join_text(", ", report.iterations, " iterations") : "");
}

/// What should make the user doubt the parameters.
inline void remark_on_tuning(const Learnt& learnt, Index rows) {
  if (!learnt.report) return;
  const Parameters& all = learnt.report->parameters;
  const auto count = std::count_if(all.begin(), all.end(), [](const Parameter& p) { return !p.fixed; });
  if (learnt.report->outcome == Outcome::no_information) {
    std::cerr << "The trend alone explains the data, so the kernel and the noise cannot be learnt.\n";
  } else if (rows < 5 * count) {
    std::cerr << rows << " rows are few for " << count << " parameters, so sd may be too small.\n";
  }
  if (learnt.report->outcome == Outcome::evaluation_limit) {
    std::cerr << "Tuning was still improving when it stopped. A kernel with fewer parameters may do better.\n";
  }
}

}  // namespace mercer::examples::fit
