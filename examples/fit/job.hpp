// Carries out a request: fits or loads a model, then scores, predicts and draws.
#pragma once

#include <iostream>
#include <optional>
#include <ostream>
#include <string>

#include "fit/pictures.hpp"
#include "fit/saved.hpp"
#include "fit/summary.hpp"
#include "support/write_table.hpp"

namespace mercer::examples::fit {

class Job {
 public:
  explicit Job(const Request& request)
      : request_(request),
        table_to_stdout_(request.output == "-" || (request.output.empty() && has_queries())),
        report_(table_to_stdout_ ? std::cerr : std::cout) {}

  void run() {
    request_.load.empty() ? learn() : load();
    if (!has_queries() && !request_.output.empty()) queries_.table = training_.table;
    if (queries_.table.rows() > 0) predict();
    if (!request_.plot.empty()) Painter(request_, predictor_, training_.table, queries_).draw(comparison_);
  }

 private:
  [[nodiscard]] bool has_queries() const { return !request_.at.empty() || !request_.grid.empty(); }

  void load() {
    predictor_ = load_predictor(request_.load);
    queries_ = queries_for(request_, predictor_.schema);
    report_ << predictor_.summary;
  }

  void learn() {
    // Everything that can be refused is read before the long work.
    training_ = read_training(request_);
    const Schema& schema = training_.schema;
    queries_ = queries_for(request_, schema);
    Scales scales = scales_of(training_.data, schema.points(queries_.table.values));
    if (request_.gamma) scales.variance = 1;  // γ is relative to the kernel
    const Table& rows = has_queries() ? queries_.table : training_.table;
    const Operator predicted = operator_from(request_.predicted, schema, rows);
    for (const Operator::Summand& summand : predicted.summands()) {
      scales.order = std::max(scales.order, summand.derivative.order());
    }
    const bool has_folds = !request_.cross_validation.empty() && request_.cross_validation != "loo";
    if (has_folds) (void)folds_of(request_, training_.table);

    const Method method = choose_method(request_, training_, scales.order);
    Learner learner(request_, method);
    const Learnt learnt = learner.best_kernel(training_, scales);
    remark_on_tuning(learnt, training_.data.size());
    predictor_ = {schema, learner.fit(learnt, training_.data)};
    predictor_.noise = typical_noise(predictor_.model, training_.data);
    predictor_.summary = summary_of(request_, training_, method, learnt, predictor_);
    report_ << predictor_.summary << std::flush;
    if (!request_.save.empty()) save_predictor(predictor_, request_.save);

    if (has_folds) {
      score(cross_validate(request_, training_, learner, learnt));
    } else if (!request_.cross_validation.empty()) {
      score(leave_one_out(training_, predictor_.model));
    } else if (!queries_.known) {
      score_if_cheap();
    }
  }

  void score_if_cheap() {
    const Report report = predictor_.model.report();
    const bool is_direct = report.iterations == 0 && report.rank <= 2 * rows_tuned_exactly;
    if (!is_direct && report.solver != Solver::sparse) return;
    if (report.solver == Solver::spectral && training_.data.size() > rows_fitted_exactly) return;
    try {
      score(leave_one_out(training_, predictor_.model));
    } catch (const Error& error) {
      std::cerr << "There are no leave-one-out scores. " << error.what() << '\n';
    }
  }

  void score(const Comparison& comparison) {
    report_ << entry("errors", scores(comparison)) << std::flush;
    comparison_ = comparison;
  }

  void predict() {
    const Schema& schema = predictor_.schema;
    const Table& table = queries_.table;
    remark_on_extrapolation(schema, table);
    if (predictor_.needs_draws(table.rows(), request_.draws)) {
      std::cerr << "sd is estimated from " << request_.draws << " posterior draws. For more, give --draws.\n";
    }
    const Forecast function = predictor_.latent(request_, request_.predicted, table);
    if (const std::optional<Table>& known = queries_.known) {
      const bool is_same = known->rows() == table.rows() && is_same_operator(request_.predicted, schema.observed);
      score({"query file", known->column(schema.target),
             predictor_.noisy(is_same ? function : predictor_.latent(request_, schema.observed, *known), *known)});
    }
    const std::string text = to_csv(results(table, predictor_.as_asked(request_, function, table)));
    if (table_to_stdout_) {
      std::cout << text;
    } else {
      write_file(request_.output, text);
    }
  }

  [[nodiscard]] Table results(const Table& queries, const Forecast& forecast) const {
    const Index d = std::ssize(predictor_.schema.inputs);
    Table table{.names = Names(queries.names.begin(), queries.names.begin() + d),
                .values = Eigen::MatrixXd(queries.rows(), d + (request_.interval ? 4 : 2)),
                .kinds = {queries.kinds.begin(), queries.kinds.begin() + d}};
    table.values.leftCols(d) = queries.values.leftCols(d);
    const auto add = [&](const char* name, const Eigen::VectorXd& values) {
      if (!values.allFinite()) throw NumericalError("The ", name, " overflows. Drop --log-target, or the far queries.");
      table.values.col(std::ssize(table.names)) = values;
      table.names.emplace_back(name);
    };
    add("mean", forecast.mean());
    add("sd", forecast.sd());
    if (request_.interval) {
      add("lower", forecast.quantile(-z_95));
      add("upper", forecast.quantile(z_95));
    }
    return table;
  }

  const Request& request_;
  bool table_to_stdout_;
  std::ostream& report_;
  Training training_;
  Queries queries_;
  Predictor predictor_;
  std::optional<Comparison> comparison_;  // the latest, for the picture
};

}  // namespace mercer::examples::fit
