// Saving and loading a dense model, beside a plain write and read of as many bytes.
#include <benchmark/benchmark.h>

#include <filesystem>
#include <fstream>
#include <mercer/io.hpp>

namespace mercer::benchmarks::saving {

namespace fs = std::filesystem;

/// A model of 6,000 rows, and its file of 144 MB.
struct Saved {
  fs::path path = fs::temp_directory_path() / join_text("mercer-", std::random_device()(), ".mercer");
  Model<double> model = GaussianProcess(Matern({.nu = 0.5}), {.noise_variance = 0.1, .solver = Solver::dense})
                            .fit(observe(random_uniform(6000, 4, 1), random_normal(6000, 1, 2)));

  Saved() { save(model, path); }
  Saved(const Saved&) = delete;
  Saved& operator=(const Saved&) = delete;
  ~Saved() {
    std::error_code ignored;
    fs::remove(path, ignored);
  }
};

/// Repeats step(saved, the size of its file).
template <class Step>
void measure(benchmark::State& state, const Step& step) {
  const Saved saved;
  const auto size = static_cast<Index>(fs::file_size(saved.path));
  for ([[maybe_unused]] auto run : state) step(saved, size);
  state.SetBytesProcessed(state.iterations() * size);
}

void save_model(benchmark::State& state) {
  measure(state, [](const Saved& saved, Index) { save(saved.model, saved.path); });
}

void load_model(benchmark::State& state) {
  measure(state, [](const Saved& saved, Index) { benchmark::DoNotOptimize(load<double>(saved.path)); });
}

/// Atomic and flushed to the disk, as `save` is.
void write_bytes(benchmark::State& state) {
  const std::string piece(1 << 20, 'x');
  measure(state, [&](const Saved& saved, Index size) {
    io::replace_file(saved.path, [&](const io::Sink& sink) {
      for (Index left = size; left > 0; left -= std::ssize(piece))
        sink.write(piece.data(), std::min(left, std::ssize(piece)));
    });
  });
}

void read_bytes(benchmark::State& state) {
  measure(state, [](const Saved& saved, Index size) {
    Vector<char> bytes(size);
    std::ifstream(saved.path, std::ios::binary).read(bytes.data(), size);
    benchmark::DoNotOptimize(bytes);
  });
}

BENCHMARK(save_model)->Iterations(3)->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK(write_bytes)->Iterations(3)->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK(load_model)->Iterations(3)->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK(read_bytes)->Iterations(3)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace mercer::benchmarks::saving
