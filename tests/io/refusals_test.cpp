// Files that cannot be loaded are refused by name, and a failed save does no harm.
#include <filesystem>
#include <fstream>
#include <locale>

#include "io/families.hpp"
#include "io/forgery.hpp"
#include "support/set_a.hpp"
#include "support/test.hpp"

namespace mercer::test::refusals {

using namespace families;
namespace fs = std::filesystem;

Model<double> small_model() {
  const SetA a;
  return GaussianProcess(SquaredExponential<>{}, {.noise_variance = SetA::noise}).fit(observe(a.x, a.y));
}

template <class... Holders>
Model<double> from_bytes(const std::string& bytes, const Holders&... holders) {
  return load<double>(std::istringstream(bytes), holders...);
}

/// A stream that cannot seek.
class Pipe : public std::streambuf {
 public:
  explicit Pipe(std::string bytes) : bytes_(std::move(bytes)) {
    setg(bytes_.data(), bytes_.data(), bytes_.data() + bytes_.size());
  }

 private:
  std::string bytes_;
};

struct Folder {
  fs::path path = fs::temp_directory_path() / join_text("mercer-io-", std::random_device()());

  Folder() { fs::create_directory(path); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

TEST_CASE("a file cut anywhere is truncated, and any changed byte is noticed", "[io][F37]") {
  const std::string bytes = bytes_of(small_model());
  CHECK_ERROR(InvalidInput, "truncated", from_bytes(bytes.substr(0, bytes.size() / 2)));
  for (std::size_t i = 0; i < bytes.size(); i += i < 48 || i + 200 > bytes.size() ? 1 : 37) {
    CAPTURE(i);
    CHECK_ERROR(InvalidInput, "truncated", from_bytes(bytes.substr(0, i)));
    std::string changed = bytes;
    changed[i] = static_cast<char>(changed[i] ^ 0x10);
    CHECK_ERROR(InvalidInput,
                i < 8    ? "not a mercer model"
                : i < 16 ? "newer"
                : i < 32 ? "load:"
                         : "checksum",
                from_bytes(changed));
  }
  CHECK_ERROR(InvalidInput, "not a mercer model", from_bytes("x,y\n1,2\n"));
  CHECK_ERROR(InvalidInput, "Call load<double>", load<float>(std::istringstream(bytes)));
}

TEST_CASE("sizes and indices that lie are refused behind a true checksum", "[io]") {
  const auto models = posteriors<double>(12);
  const auto refuse = [&](const char* model, const std::string& place, const io::Json& lie, const char* words) {
    CAPTURE(model, place);
    Forgery file(bytes_of(models.at(model)));
    io::Json& entry = file.head.at(io::Json::json_pointer("/model/" + place));
    if (entry.is_object() && lie.is_number()) {
      file.set_first(entry, lie.get<int>());
    } else {
      entry = lie;
    }
    CHECK_ERROR(InvalidInput, words, from_bytes(file.bytes()));
  };
  refuse("dense", "posterior/gram/data/0/points/rows", 1LL << 45, "beyond that of the file");
  refuse("dense", "posterior/gram/data/0/points/rows", -1, "rows is out of range");
  refuse("dense", "posterior/gram/factor/offset", ~0ULL, "beyond that of the file");
  refuse("dense", "posterior/gram/factor/cols", 3, "factor has the wrong size");
  refuse("dense", "posterior/gram/system/anchors", 1000, "anchors has an index out of range");
  refuse("dense", "posterior/gram/data/1/terms/0/axes/0", 2, "axes[0] is out of range");
  refuse("dense", "posterior/gram/solution/noise", "small", "noise is not a number");
  refuse("dense", "kernel/name", "Matter", "no built-in kernel");
  refuse("dense", "kernel/parameters/0/values/0", -1, "nu");
  refuse("pivoted", "posterior/gram/pivots", 12, "pivots has an index out of range");
  refuse("vecchia", "posterior/vecchia/system/latent/parents", 3, "parent out of range");
  refuse("streamed", "kernel/basis/parameters/2/values/0", 1e8, "wrong number of modes");
  refuse("streamed", "posterior/weights/sums/pooled/moments/0/values/rows", 2, "moments");

  std::string head(1'000'000, '\x91');  // lists within lists
  io::Preamble preamble{.head_bytes = head.size()};
  preamble.checksum = preamble.checksum_with(head);
  head.insert(0, reinterpret_cast<const char*>(&preamble), sizeof(preamble));
  CHECK_ERROR(InvalidInput, "nests too deeply", from_bytes(head));
}

TEST_CASE("a pipe that promises more than the memory holds is not read", "[io][F36]") {
  const io::Preamble preamble{.head_bytes = 8, .body_bytes = 1ULL << 55};
  const std::string bytes = std::string(reinterpret_cast<const char*>(&preamble), sizeof(preamble)) + "rest";
  Pipe pipe(bytes);
  CHECK_ERROR(ResourceError, "too large", load<double>(std::istream(&pipe)));
  CHECK(pipe.sgetc() == 'r');
  CHECK_ERROR(InvalidInput, "truncated", from_bytes(bytes));
}

TEST_CASE("a compact model is factored by its first variance, and not by load", "[io]") {
  const auto model = CompactGaussianProcess(Wendland(), {.noise_variance = 0.1}).fit(sampled<double>(30, 1));
  Forgery file(bytes_of(model));
  file.head["model"]["posterior"]["gram"]["system"]["settings"]["memory_limit"] = 100;
  const Model<double> again = from_bytes(file.bytes());
  const Eigen::MatrixXd Q = points<double>(3, 2, 2);
  CHECK((again.predict(Q) == model.predict(Q)));
  CHECK_ERROR(ResourceError, "the sparse factor", again.variance(Q));
}

TEST_CASE("a function that is missing or differs is named", "[io]") {
  const auto check = [](const auto& estimator, const Operator& op, const char* name, const auto& right,
                        const auto& wrong) {
    const Model<double> model = estimator.fit(sampled<double>(9, 1, op));
    const std::string bytes = bytes_of(model);
    CHECK_ERROR(InvalidInput, join_text("holds a user's function, ", name), from_bytes(bytes));
    CHECK_ERROR(InvalidInput, "is not the function", from_bytes(bytes, wrong));
    const Eigen::MatrixXd Q = points<double>(3, 2, 2);
    CHECK((from_bytes(bytes, right).predict(Q) == model.predict(Q)));
    CHECK((from_bytes(bytes, estimator, op).predict(Q) == model.predict(Q)));
  };
  const auto gp = [](const AnyKernel<>& kernel, const Trend& trend = {}) {
    return GaussianProcess(kernel, {.noise_variance = 0.1, .trend = trend});
  };
  const Matern<> matern;
  const Torus torus({0, 0}, {1, 1});
  const auto near_weight = [](const auto& x) { return 1 + 1.000001 * x(0) * x(0); };
  check(gp(RadialKernel(profile, {.length_scale = 0.3})), identity(), "the profile", RadialKernel(profile),
        RadialKernel([](auto r) { return 1 / (1 + 1.001 * r * r); }));
  check(gp(weighted(matern, weight)), identity(), "the weight", weighted(matern, weight),
        weighted(matern, near_weight));
  check(gp(FeatureMap(features)), identity(), "the features", FeatureMap(features), FeatureMap(terms));
  check(gp(SpectralKernel(torus, decay, {.modes = 2}).power(2)), identity(), "the decay", Decay(decay), Decay(symbol));
  check(gp(matern, Trend::basis(terms)), identity(), "the terms", Trend::basis(terms), Trend::basis(features));
  check(gp(matern, Trend::known(weight)), identity(), "the mean", Trend::known(weight), Trend::known(near_weight));
  check(gp(SpectralKernel(torus, SobolevDecay{}, {.modes = 2})), SpectralOperator(symbol), "the symbol",
        SpectralOperator(symbol), SpectralOperator(decay));
}

TEST_CASE("models follow each other in a stream, with their metadata", "[io]") {
  const Metadata notes = {{"inputs", {"lon", "lat"}}, {"log_target", true}};
  const std::string one = bytes_of(small_model(), notes);
  const std::string all = one + one + one + "rest";
  Pipe pipe(all);
  std::stringbuf seekable(all);
  for (std::streambuf* buffer : std::initializer_list<std::streambuf*>{&pipe, &seekable}) {
    std::istream in(buffer);
    check_posterior(load<double>(in), 1.5, SetA::mean, SetA::variance);
    CHECK(load_metadata(in) == notes);
    check_posterior(load<double>(in), 1.5, SetA::mean, SetA::variance);
    CHECK(in.get() == 'r');
  }
  Pipe cut(one.substr(0, one.size() - 1));
  CHECK_ERROR(InvalidInput, "truncated", load<double>(std::istream(&cut)));
  std::ostream full(&cut);  // it takes no bytes
  CHECK_ERROR(ResourceError, "writing to the stream failed", save(small_model(), full));
}

TEST_CASE("a failed save leaves the old file whole", "[io]") {
  const Folder folder;
  const fs::path file = folder.path / "a.mercer";
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  save(small_model(), file, "old");
  fs::permissions(file, private_file);
  CHECK_ERROR(InvalidInput, "empty", save(Model<double>(), file));
  CHECK_ERROR(ResourceError, "failed", io::replace_file(file, [](const io::Sink& sink) {
                sink.write("half", 4);
                throw sink.failure();
              }));
  CHECK(load_metadata(file) == "old");
  CHECK(std::distance(fs::directory_iterator(folder.path), {}) == 1);

  fs::create_symlink("a.mercer", folder.path / "link");
  save(small_model(), folder.path / "link", "new");
  CHECK(load_metadata(file.string()) == "new");
  CHECK(fs::status(file).permissions() == private_file);
  CHECK_ERROR(ResourceError, "cannot open", save(small_model(), folder.path / "no" / "a.mercer"));
  CHECK_ERROR(ResourceError, "absent.mercer", load<double>(folder.path / "absent.mercer"));
  CHECK_ERROR(ResourceError, "cannot open", load<double>(folder.path));
}

TEST_CASE("the locale changes no byte of a file", "[io][F37]") {
  struct Commas : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  const Model<double> model = small_model();
  const std::string plain = bytes_of(model);
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Commas));
  const std::string with_commas = bytes_of(from_bytes(bytes_of(model)));
  std::locale::global(before);
  CHECK((with_commas == plain));
}

}  // namespace mercer::test::refusals
