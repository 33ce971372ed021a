// The main of an example with flags. CLI11 is slow to compile, so the others do not include this.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <functional>
#include <string>

#include "support/main.hpp"

namespace mercer::examples {

/// Lets `declare` add the flags, parses them and runs `body`. Returns the exit status.
inline int run_example(int argc, char** argv, const std::string& description,
                       const std::function<void(CLI::App&)>& declare, const std::function<void()>& body) {
  int usage_status = 0;
  const int status = run_guarded([&] {
    CLI::App app(description);
    declare(app);
    try {
      app.parse(argc, argv);
      body();
    } catch (const CLI::ParseError& error) {
      usage_status = app.exit(error) == 0 ? 0 : exit_usage;
    }
  });
  return status != 0 ? status : usage_status;
}

}  // namespace mercer::examples
