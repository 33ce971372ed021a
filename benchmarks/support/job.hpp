// mercer's side of a comparison: a process that comparison/contestant.py starts, and asks to run a job.
#pragma once

#include <array>
#include <cstdint>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <mercer/core/errors.hpp>
#include <mercer/core/types.hpp>
#include <string>
#include <utility>

#include "support/main.hpp"
#include "support/peak_rate.hpp"

namespace mercer::benchmarks {

namespace detail {

/// A file is the rows and columns as 64-bit integers, then the doubles column by column.
using Shape = std::array<std::int64_t, 2>;

inline std::streamsize bytes_of(const Eigen::MatrixXd& A) { return A.size() * std::streamsize{sizeof(double)}; }

inline Eigen::MatrixXd read_matrix(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  Shape shape{};
  file.read(reinterpret_cast<char*>(shape.data()), sizeof(shape));
  Eigen::MatrixXd A(shape[0], shape[1]);
  if (!file.read(reinterpret_cast<char*>(A.data()), bytes_of(A))) throw ResourceError("Cannot read ", path, ".");
  return A;
}

inline void write_matrix(const std::string& path, const Eigen::MatrixXd& A) {
  std::ofstream file(path, std::ios::binary);
  const Shape shape = {A.rows(), A.cols()};
  file.write(reinterpret_cast<const char*>(shape.data()), sizeof(shape));
  file.write(reinterpret_cast<const char*>(A.data()), bytes_of(A));
  if (!file.flush()) throw ResourceError("Cannot write ", path, ".");
}

}  // namespace detail

/// What the job's Python module made, by name. It is all in memory before the clock starts.
class Inputs {
 public:
  void add(const std::string& name, Eigen::MatrixXd A) { matrices_[name] = std::move(A); }

  [[nodiscard]] const Eigen::MatrixXd& matrix(const std::string& name) const {
    const auto found = matrices_.find(name);
    if (found == matrices_.end()) throw InvalidInput("The job has no input called ", name, ".");
    return found->second;
  }

  [[nodiscard]] auto vector(const std::string& name) const { return matrix(name).col(0); }
  [[nodiscard]] double number(const std::string& name) const { return matrix(name)(0, 0); }
  [[nodiscard]] Index count(const std::string& name) const { return static_cast<Index>(number(name)); }

 private:
  std::map<std::string, Eigen::MatrixXd> matrices_;
};

/// The main of a job: `PROGRAM FOLDER INPUT...`. Each line on stdin runs it, and is answered by the seconds taken.
/// `PROGRAM --peak` prints the machine's peak rate.
inline int run_job(int argc, char** argv, const std::function<Eigen::MatrixXd(const Inputs&)>& job) {
  return examples::run_guarded([&] {
    if (argc < 2) throw InvalidInput("Start this program through `benchmarks/run compare`.");
    if (std::string_view(argv[1]) == "--peak") {
      std::cout << peak_rate() << '\n';
      return;
    }
    const std::string folder = join_text(argv[1], "/");
    Inputs inputs;
    for (int k = 2; k < argc; ++k) inputs.add(argv[k], detail::read_matrix(folder + argv[k] + ".input"));
    for (std::string request; std::getline(std::cin, request);) {
      const examples::Stopwatch stopwatch;
      const Eigen::MatrixXd answer = job(inputs);
      const double seconds = stopwatch.seconds();
      detail::write_matrix(folder + "answer", answer);
      std::cout << seconds << std::endl;
    }
  });
}

}  // namespace mercer::benchmarks
