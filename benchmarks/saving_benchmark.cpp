// Saving and loading models of each kind, beside a plain write and read of as many bytes.
#include <benchmark/benchmark.h>

#include <filesystem>
#include <fstream>
#include <mercer/io.hpp>

namespace mercer::benchmarks::saving {

namespace fs = std::filesystem;

Observations<double> rows(Index count, Index dimension) {
  return observe(random_uniform(count, dimension, 1), random_normal(count, 1, 2));
}

/// Each is fitted once.
const Model<double>& dense() {
  static const auto model = GaussianProcess(Matern({.nu = 0.5}), {.noise_variance = 0.1}).fit(rows(6000, 4));
  return model;
}

const Model<double>& compact() {
  static const auto model =
      CompactGaussianProcess(Wendland({.length_scale = 0.01}), {.noise_variance = 0.1}).fit(rows(100'000, 2));
  return model;
}

const Model<double>& vecchia() {
  static const auto model =
      Vecchia(Matern({.nu = 0.5, .length_scale = 0.01}), {.noise_variance = 0.1}).fit(rows(100'000, 2));
  return model;
}

const Model<double>& inducing() {
  static const auto model = Vfe(Matern({.nu = 0.5}), {.noise_variance = 0.1, .rank = 1000}).fit(rows(5000, 4));
  return model;
}

using Kind = const Model<double>& (*)();

struct Saved {
  fs::path path = fs::temp_directory_path() / join_text("mercer-", std::random_device()(), ".mercer");
  Model<double> model;

  explicit Saved(Kind kind) : model(kind()) { save(model, path); }
  Saved(const Saved&) = delete;
  Saved& operator=(const Saved&) = delete;
  ~Saved() {
    std::error_code ignored;
    fs::remove(path, ignored);
  }
};

/// Repeats step(saved, the size of its file).
template <class Step>
void measure(benchmark::State& state, Kind kind, const Step& step) {
  const Saved saved(kind);
  const auto size = static_cast<Index>(fs::file_size(saved.path));
  for ([[maybe_unused]] auto run : state) step(saved, size);
  state.SetBytesProcessed(state.iterations() * size);
}

void save_model(benchmark::State& state, Kind kind) {
  measure(state, kind, [](const Saved& saved, Index) { save(saved.model, saved.path); });
}

void load_model(benchmark::State& state, Kind kind) {
  measure(state, kind, [](const Saved& saved, Index) { benchmark::DoNotOptimize(load<double>(saved.path)); });
}

/// Atomic and flushed to the disk, as `save` is.
void write_bytes(benchmark::State& state, Kind kind) {
  const std::string piece(1 << 20, 'x');
  measure(state, kind, [&](const Saved& saved, Index size) {
    io::replace_file(saved.path, [&](const io::Sink& sink) {
      for (Index left = size; left > 0; left -= std::ssize(piece))
        sink.write(piece.data(), std::min(left, std::ssize(piece)));
    });
  });
}

void read_bytes(benchmark::State& state, Kind kind) {
  measure(state, kind, [](const Saved& saved, Index size) {
    Vector<char> bytes(size);
    std::ifstream(saved.path, std::ios::binary).read(bytes.data(), size);
    benchmark::DoNotOptimize(bytes);
  });
}

[[maybe_unused]] const bool registered = [] {
  for (const auto& [name, kind] :
       {std::pair("dense", &dense), {"compact", &compact}, {"vecchia", &vecchia}, {"inducing", &inducing}}) {
    for (const auto& [step, run] :
         {std::pair("save", &save_model), {"write", &write_bytes}, {"load", &load_model}, {"read", &read_bytes}}) {
      benchmark::RegisterBenchmark(join_text(name, "/", step).c_str(), run, kind)
          ->Iterations(3)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}();

}  // namespace mercer::benchmarks::saving
