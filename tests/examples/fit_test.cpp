#include <unistd.h>

#include <Eigen/LU>
#include <filesystem>
#include <numbers>
#include <sstream>
#include <string>

#include "fit/command_line.hpp"
#include "support/test.hpp"

namespace mercer::test::fit_program {

using namespace examples;
using namespace examples::fit;
using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using std::numbers::pi;

struct Ran {
  int status = 0;
  std::string out;
  std::string err;

  [[nodiscard]] Table table(const Names& names = {"mean", "sd"}) const {
    INFO(err);
    REQUIRE(status == 0);
    return TableFile("stdout", out, names, {}).read(names);
  }

  [[nodiscard]] bool says(const char* words) const { return (out + err).find(words) != std::string::npos; }
  [[nodiscard]] double number_after(const std::string& words) const {
    const std::string all = out + err;
    INFO(all);
    REQUIRE(all.find(words) != std::string::npos);
    return std::stod(all.substr(all.find(words) + words.size()));
  }
};

inline Ran fit(Names arguments) {
  arguments.insert(arguments.begin(), "fit");
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  std::ostringstream out;
  std::ostringstream err;
  auto* const real_out = std::cout.rdbuf(out.rdbuf());
  auto* const real_err = std::cerr.rdbuf(err.rdbuf());
  const int status = run(static_cast<int>(argv.size()), argv.data());
  std::cout.rdbuf(real_out);
  std::cerr.rdbuf(real_err);
  return {status, out.str(), err.str()};
}

/// A folder that goes with the test.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ / name; }

  std::string file(const std::string& text) {
    std::string name = path(join_text(count_++, ".csv"));
    write_file(name, text);
    return name;
  }

  std::string file(const Names& names, const MatrixXd& X, const VectorXd& y) {
    Table table{names, MatrixXd(X.rows(), X.cols() + 1)};
    table.values << X, y;
    return file(to_csv(table));
  }

 private:
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / join_text("mercer_fit_test_", getpid());
  int count_ = 0;
};

const Names set_a_model = {"--target", "y", "--kernel", "se(length_scale=1, variance=1)", "--trend", "none"};
const char* const set_a_file = "x,y\n0,1\n1,-1\n2.5,0.5\n";
constexpr double set_a_mean = -1.0050021770089755;
constexpr double set_a_variance = 0.076839436567803117;

TEST_CASE("fit gives the exact posterior, from a table as people save it", "[fit][F38]") {
  Scratch scratch;
  const std::string text = GENERATE(as<std::string>(), set_a_file, "\xEF\xBB\xBFx,y\r\n0,1\r\n1,-1\r\n2.5,0.5",
                                    "Results\n\nnote;X ;Y\na;0;1\nb;1;-1\nc;7;\nd;2,5;0,5\n");
  const Names flags = joined({scratch.file(text), "--noise", "0.1", "--grid", "x=1.5"}, set_a_model);
  const Table result = fit(flags).table({"x", "mean", "sd"});
  CHECK(relative_error(result.values.transpose(), column({1.5, set_a_mean, std::sqrt(set_a_variance + 0.01)})) < 1e-9);
  CHECK(relative_error(fit(joined(flags, {"--latent"})).table().values(0, 1), std::sqrt(set_a_variance)) < 1e-9);
}

TEST_CASE("fit takes noise from a column, and reports a logarithm in the target's units", "[fit][F17]") {
  Scratch scratch;
  const Ran own =
      fit({scratch.file("x,y,s\n0,100,10\n10,-100,20\n25,50,30\n"), "--target", "y", "--noise", "s", "--kernel",
           "se(length_scale=10, variance=1e4)", "--trend", "none", "--at", scratch.file("s,x\n3,15\n")});
  CHECK(relative_error(own.table().values.transpose(), column({-95.564100015019257, std::sqrt(1097.4111772679452)})) <
        1e-9);

  MatrixXd X(3, 2);
  const VectorXd y = column({1, -1, 0.5}).array().exp();
  X << column({0, 1, 2.5}), 0.1 * y;
  const Names flags = {
      scratch.file({"x", "s", "y"}, X, y), "--noise", "s", "--log-target", "--grid", "x=1.5", "--interval"};
  const double v = set_a_variance + 0.01;
  const double mean = std::exp(set_a_mean + v / 2);
  CHECK(relative_error(
            fit(joined(flags, set_a_model)).table({"mean", "sd", "upper"}).values.transpose(),
            column({mean, mean * std::sqrt(std::expm1(v)), std::exp(set_a_mean + 1.959964 * std::sqrt(v))})) < 1e-7);
}

TEST_CASE("fit learns the same model in any units, and ignores a constant column", "[fit][F31]") {
  Scratch scratch;
  const auto predicted = [&](const Eigen::Vector3d& units, double y_unit) {
    MatrixXd X = random_uniform(120, 3, 1);
    X.col(2).setOnes();
    const VectorXd y = (5 * X.col(0)).array().sin().matrix() + X.col(1) + 0.1 * random_normal(120, 1, 2);
    const Ran ran =
        fit({scratch.file({"a", "b", "c", "y"}, X * units.asDiagonal(), y_unit * y), "--target", "y", "--grid", "4"});
    CHECK(ran.says("\"c\" is constant"));
    CHECK(std::abs(ran.number_after("noise      sd ") / y_unit - 0.1) < 0.03);  // four standard errors
    return MatrixXd(ran.table().values / y_unit);
  };
  CHECK(relative_error(predicted({1e-7, 1e6, 3}, 1e9), predicted({1, 1, 1}, 1)) < 2e-3);  // the optimiser's tolerance
}

TEST_CASE("fit does not take noise for signal", "[fit]") {
  Scratch scratch;
  const std::string data =
      scratch.file({"x", "y"}, VectorXd::LinSpaced(100, 0, 99), random_normal(100, 1, GENERATE(1, 2, 3, 4)));
  CHECK(fit({data, "--target", "y", "--output", "-"}).table().column("sd").minCoeff() > 0.7);  // of 1
}

TEST_CASE("fit finds a season in dated rows, and a saved model gives the same text", "[fit][F37]") {
  Scratch scratch;
  const auto level = [](const ArrayXd& day) -> ArrayXd { return (2 + (2 * pi / 365.25 * day).sin() / 2).exp(); };
  Table table{{"day", "sales"}, MatrixXd(100, 2), {ColumnKind::date}};
  const ArrayXd days = ArrayXd::LinSpaced(100, 18'262, 18'262 + 99 * 14);
  table.values << days, level(days) * (0.02 * random_normal(100, 1, 1)).array().exp();
  const Names where = {"--grid", "day=2024-01-01..2024-12-31:6"};
  const Ran ran = fit(
      joined({scratch.file(to_csv(table)), "--target", "sales", "--log-target", "--save", scratch.path("m")}, where));
  const Table result = ran.table({"day", "mean"});
  CHECK(ran.says("\n2024-12-31,"));
  CHECK(relative_error(result.column("mean"), level(result.column("day"))) < 0.04);  // twice the noise
  CHECK(fit(joined({"--load", scratch.path("m")}, where)).out == ran.out);
  CHECK(fit({"--load", scratch.path("m"), "--at", scratch.file("day\n19000\n")}).says("in the data it is a date"));
  const std::string bytes = read_file(scratch.path("m"));
  CHECK(fit({"--load", scratch.file(bytes.substr(0, bytes.size() / 2))}).says("truncated"));
}

TEST_CASE("fit measures distances on the globe, also after loading", "[fit]") {
  Scratch scratch;
  const Names where = {"--at", scratch.file("lat,lon\n0,-179\n")};
  const Ran ran =
      fit(joined({scratch.file("lon,lat,y\n179,0,1\n"), "--target", "y", "--lonlat", "--noise", "0", "--trend", "none",
                  "--kernel", "matern(nu=0.5, length_scale=200, variance=1)", "--save", scratch.path("m")},
                 where));
  CHECK(relative_error(ran.table().values(0, 0), std::exp(-2 * 6371.0088 * std::sin(pi / 180) / 200)) < 1e-9);
  CHECK(fit(joined({"--load", scratch.path("m")}, where)).out == ran.out);
}

TEST_CASE("fit solves a differential equation with data from further files", "[fit]") {
  Scratch scratch;
  MatrixXd X(30, 2);
  const ArrayXd x = ArrayXd::LinSpaced(30, 0, 1);
  X << x, 1 + x;
  const Names flags = {scratch.file({"x", "k", "load"}, X, (1 + x) * 9 * (3 * x).sin()),
                       "--target",
                       "load",
                       "--noise",
                       "0",
                       "--operator",
                       "-column(k) * d(x, x)",
                       "--boundary",
                       scratch.file("x,u\n0,0\n"),
                       "u",
                       "--also",
                       scratch.file("x,slope\n0,3\n"),
                       "slope",
                       "d(x)",
                       "0",
                       "--grid",
                       "5"};
  const ArrayXd q = ArrayXd::LinSpaced(5, 0, 1);
  CHECK(relative_error(fit(flags).table().column("mean"), (3 * q).sin()) < 1e-3);
  CHECK(relative_error(fit(joined(flags, {"--predict", "d(x)", "--standardise"})).table().column("mean"),
                       3 * (3 * q).cos()) < 1e-3);
}

TEST_CASE("each estimator of fit recovers a noisy curve", "[fit]") {
  Scratch scratch;
  const VectorXd x = random_uniform(200, 1, 1);
  const VectorXd y = (6 * x).array().sin().matrix() + 0.1 * random_normal(200, 1, 2);
  const Names method =
      GENERATE(Names{"--estimator", "ridge", "--kernel", "cubic"}, Names{"--estimator", "vecchia"},
               Names{"--estimator", "compact"}, Names{"--rank", "20"}, Names{"--estimator", "fitc", "--rank", "20"},
               Names{"--kernel", "spectral(modes=30)"}, Names{"--kernel", "matern(nu=~2)", "--trend", "linear"});
  CAPTURE(method);
  const Table result = fit(joined({scratch.file({"x", "y"}, x, y), "--target", "y", "--grid", "x=0.1..0.9:9"}, method))
                           .table({"x", "mean", "sd"});
  CHECK(relative_error(result.column("mean"), (6 * result.column("x")).array().sin()) < 0.1);  // within the noise
  CHECK(relative_error(result.column("sd"), VectorXd::Constant(9, 0.1)) < 0.25);
}

TEST_CASE("a spectrum that underflows gives the same fit by both solvers", "[fit]") {
  Scratch scratch;
  const std::string kernel = join_text("spectral(order=", GENERATE(range(1700, 2300, 100)), ", length_scale=0.004)");
  const Names flags = {scratch.file(set_a_file), "--target", "y", "--kernel", kernel, "--gamma", "0.01", "--grid", "4"};
  CHECK(relative_error(fit(joined(flags, {"--solver", "spectral"})).table().values,
                       fit(joined(flags, {"--solver", "dense"})).table().values) < 1e-6);
}

TEST_CASE("fit's scores are those of their definitions", "[fit]") {
  Scratch scratch;
  const Names flags =
      joined({scratch.file("x,y,part\n0,1,0\n1,-1,1\n2.5,0.5,2\n"), "--inputs", "x", "--noise", "0.1"}, set_a_model);
  const VectorXd x = column({0, 1, 2.5});
  const MatrixXd inverse =
      (SquaredExponential<double>()(x, x) + 0.01 * MatrixXd::Identity(3, 3)).partialPivLu().inverse();
  const double rmse = (inverse * column({1, -1, 0.5})).cwiseQuotient(inverse.diagonal()).norm() / std::sqrt(3);
  for (const char* folds : {"loo", "3", "part"}) {
    CHECK(relative_error(fit(joined(flags, {"--cv", folds})).number_after("RMSE "), rmse) < 1e-5);  // six digits
  }
  const Ran ran = fit(joined(flags, {"--at", scratch.file("x,y\n9,\n1.5,0\n")}));
  CHECK(ran.table().rows() == 2);
  CHECK(relative_error(ran.number_after("RMSE "), -set_a_mean) < 1e-5);
}

TEST_CASE("fit chooses by size and dimension", "[fit]") {
  const auto estimator = [](Shape shape) {
    examples::fit::Method method;
    choose_estimator({}, shape, method);
    return method.estimator;
  };
  CHECK(estimator({.rows = 500, .inputs = 2}) == "exact");
  CHECK(estimator({.rows = 100'000, .inputs = 2}) == "vecchia");
  CHECK(estimator({.rows = 5000, .inputs = 8}) == "exact");
  CHECK(estimator({.rows = 100'000, .inputs = 8}) == "vfe");
}

TEST_CASE("a kernel's formula says what is held, and its printed form reads back", "[fit]") {
  const Schema schema{.inputs = {{"x"}, {"air temp"}}};
  const Scales scales{column({2, 3}), column({0, 0}), column({1, 1})};
  const KernelChoice choice =
      kernel_from("Matern(nu=1.5, length_scale=~) + matern('air temp', nu=~1) * se(x, variance=4)", schema, scales);
  CHECK(choice.held == Names{"Matern#1.nu", "SquaredExponential.variance"});
  const MatrixXd X = random_uniform(4, 2, 1);
  const MatrixXd expected =
      Matern({1.5, 2})(X, X) +
      Matern({1, 3})(X.col(1), X.col(1)).cwiseProduct(SquaredExponential({2, 4})(X.col(0), X.col(0)));
  CHECK(relative_error(choice.kernel(X, X), expected) < 1e-14);
  CHECK(relative_error(kernel_from(join_text(choice.kernel), schema, scales).kernel(X, X), expected) < 1e-14);
}

TEST_CASE("fit refuses with the cause and an honest status", "[fit][F38]") {
  Scratch scratch;
  const std::string data = scratch.file(set_a_file);
  const auto refuses = [&](int status, const char* words, const Names& flags, const std::string& path = "") {
    const Ran ran = fit(joined({path.empty() ? data : path, "--target", "y"}, flags));
    CAPTURE(ran.err);
    CHECK(ran.status == status);
    CHECK(ran.says(words));
    CHECK(ran.out.empty());
  };
  refuses(1, "line 3", {}, scratch.file("x,y\n0,1\n1,-1x\n"));
  refuses(1, "line 3", {}, scratch.file("x,y\n0,1\n1,-1,7\n"));
  refuses(1, "line 3", {"--log-target"});
  refuses(1, "no column \"z\"", {"--inputs", "z"});
  refuses(1, "named twice", {"--inputs", "x,y"});
  refuses(1, "duplicate", {"--estimator", "interpolate"}, scratch.file("x,y\n0,1\n1,2\n1,3\n"));
  refuses(1, "no parameter \"mu\"", {"--kernel", "matern(mu=1)"});
  refuses(1, "not among the inputs", {"--operator", "d(t)"});
  refuses(1, "cannot make 5 folds", {"--cv", "5"});
  refuses(2, "at character 12", {"--kernel", "matern(nu=1"});
  refuses(2, "nested", {"--kernel", std::string(100, '(')});
  refuses(2, "--gamma is for", {"--gamma", "1", "--estimator", "vfe"});
  refuses(2, "overwritten", {"--output", data});
  refuses(2, "excludes", {"--load", "m"});
  CHECK(fit({"--help"}).says("Examples:"));
  CHECK(read_file(data) == set_a_file);
}

}  // namespace mercer::test::fit_program
