# NAME_benchmark.cpp is a Google Benchmark program, and jobs/NAME.cpp is mercer's side of a comparison.
file(GLOB scaling_runs CONFIGURE_DEPENDS *_benchmark.cpp)
mercer_add_programs(run "${scaling_runs}")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/jobs")
file(GLOB jobs CONFIGURE_DEPENDS jobs/*.cpp)
mercer_add_programs(job "${jobs}")
