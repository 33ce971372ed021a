// Against values computed with 60 digits, which come with the data sets.
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "risk/fourier.hpp"

namespace mercer::test::risk_reference {

using nlohmann::json;

/// One list of the reference file, or an empty one and a warning.
json reference(const char* list) {
  const char* data = std::getenv("MERCER_DATA");
  std::ifstream file(std::filesystem::path(data != nullptr ? data : "") / ".." / "reference" / "risk.json");
  if (data != nullptr && file) return json::parse(file).at(list);
  WARN("skipped: $MERCER_DATA/../reference/risk.json is missing");
  return json::array();
}

Eigen::VectorXd vector_of(const json& list) {
  const auto values = list.get<std::vector<double>>();
  return Eigen::Map<const Eigen::VectorXd>(values.data(), std::ssize(values));
}

void check_fields(const json& expected, const json& actual) {
  for (const auto& field : actual.items()) {
    CAPTURE(field.key(), field.value().dump(), expected.at(field.key()).dump());
    if (field.value().is_number_float()) {
      CHECK(relative_error(field.value().get<double>(), expected.at(field.key()).get<double>()) <= 1e-9);
    } else {
      CHECK(field.value().dump() == expected.at(field.key()).dump());
    }
  }
}

TEST_CASE("risks, bounds and diagnostics match the reference", "[risk]") {
  for (const json& item : reference("cases")) {
    CAPTURE(item["name"].dump());
    const risk::Problem<double> problem{.eigenvalues = vector_of(item["eigenvalues"]),
                                        .symbol = vector_of(item["symbol"]),
                                        .target = vector_of(item["target"]),
                                        .beta = item["beta"],
                                        .error_beta = item["beta_prime"],
                                        .gamma = item["gamma"],
                                        .noise_variance = item["noise_variance"]};
    const Eigen::MatrixXd Psi = fourier_features(vector_of(item["points"]), problem.eigenvalues.size());
    const json& expected = item["expected"];

    const auto exact = risk::exact(problem, Psi);
    check_fields(expected["exact"], {{"bias", exact.bias}, {"variance", exact.variance}});
    const auto bounds = risk::bounds(problem, Psi);
    check_fields(expected["bounds"], {{"bias", bounds.bias},
                                      {"variance", bounds.variance},
                                      {"bias_k", bounds.bias_k},
                                      {"variance_k", bounds.variance_k}});
    const auto order = risk::order(problem, Psi.rows());
    check_fields(expected["order"], {{"bias", order.bias}, {"variance", order.variance}, {"k", order.k}});
    const auto estimate = risk::estimate(problem, Psi.rows());
    check_fields(expected["estimate"], {{"bias", estimate.bias},
                                        {"variance", estimate.variance},
                                        {"kappa", estimate.kappa},
                                        {"effective_dimension", estimate.effective_dimension}});
    const Eigen::VectorXd ratios =
        risk::gram_eigenvalues(problem, Psi).cwiseQuotient(vector_of(expected["gram_eigenvalues"]));
    CHECK(relative_error(ratios, Eigen::VectorXd::Ones(Psi.rows())) <= 1e-9);
    for (const json& at_k : expected["splits"]) {
      const auto s = risk::split(problem, Psi, at_k["k"].get<Index>());
      check_fields(at_k, {{"k", s.k},
                          {"r", s.r},
                          {"R", s.R},
                          {"alpha", s.alpha},
                          {"beta", s.beta},
                          {"m_min", s.m_min},
                          {"m_max", s.m_max},
                          {"h_min", s.h_min},
                          {"h_max", s.h_max},
                          {"rho", s.rho},
                          {"bias_bound", s.bias_bound},
                          {"variance_bound", s.variance_bound}});
    }
  }
}

TEST_CASE("rates and zeta values match the reference", "[risk]") {
  for (const json& item : reference("rates")) {
    const risk::PowerLaw law{item["lambda"], item["p"], item["r"], item["beta"], item["beta_prime"]};
    if (item.contains("invalid")) {
      CHECK_ERROR(InvalidInput, item["invalid"].get<std::string>(), risk::rates(law));
      continue;
    }
    const risk::Rates r = risk::rates(law);
    check_fields(item, {{"a", r.a},
                        {"b", r.b},
                        {"c", r.c},
                        {"bias_decay", r.bias_decay},
                        {"bias_decay_proved", r.bias_decay_proved},
                        {"saturated", r.saturated},
                        {"beta_threshold", r.beta_threshold},
                        {"t_opt", r.t_opt},
                        {"ridge_risk", r.ridge_risk},
                        {"interp_variance", r.interp_variance},
                        {"interp_variance_iid_proved", r.interp_variance_iid_proved},
                        {"interp_bias", r.interp_bias},
                        {"overfitting", to_string(r.overfitting)}});
  }
  for (const json& item : reference("hurwitz_zeta")) {
    check_fields(item, {{"value", risk::hurwitz_zeta(item["t"], item["q"])}});
  }
}

}  // namespace mercer::test::risk_reference
