// A stream as bytes, for processes that run the same program on the same kind of machine.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <mercer/core/precompiled.hpp>
#include <mercer/estimators/stream.hpp>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace mercer::mpi {

namespace detail {

/// Writes values to bytes or reads them back by the same calls, so that the two cannot disagree.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string bytes) : bytes_(std::move(bytes)), is_reading_(true) {}

  [[nodiscard]] bool is_reading() const { return is_reading_; }
  [[nodiscard]] std::string bytes() && { return std::move(bytes_); }

  template <class T>
  void array(T* values, Index count) {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::size_t size = count * sizeof(T);
    if (size == 0) return;
    if (!is_reading_) {
      bytes_.append(reinterpret_cast<const char*>(values), size);
      return;
    }
    if (size > bytes_.size() - place_) throw InvalidInput("mpi::fit: the ranks run different programs.");
    std::memcpy(values, bytes_.data() + std::exchange(place_, place_ + size), size);
  }

  template <class T>
  void plain(T& value) {
    array(&value, 1);
  }

  /// The length of a container, whose entries are to follow.
  template <class Container>
  Container& length(Container& entries) {
    Index count = std::ssize(entries);
    plain(count);
    entries.resize(count);
    return entries;
  }

  template <class Container>
  void list(Container& entries) {
    length(entries);
    array(entries.data(), std::ssize(entries));
  }

  template <class Plain>
  void matrix(Plain& A) {
    Index rows = A.rows();
    Index cols = A.cols();
    plain(rows);
    plain(cols);
    A.resize(rows, cols);
    array(A.data(), A.size());
  }

 private:
  std::string bytes_;
  std::size_t place_ = 0;
  bool is_reading_ = false;
};

using Multipliers = std::vector<Derivative::Multiplier>;

/// A function cannot travel, so a spectral operator's goes as its values wherever use(terms) asks for them. If one of
/// `known` has these values it stands for it, so that the sums of all ranks add into one block.
template <class Use>
void transfer_multiplier(Archive& archive, Terms& terms, Derivative::Multiplier& multiplier, const Multipliers& known,
                         const Use& use) {
  using Function = std::function<double(double)>;
  std::map<double, double> table;
  if (!archive.is_reading()) {
    std::mutex mutex;
    const Derivative::Multiplier original = multiplier;
    multiplier = std::make_shared<const Function>([&](double mu) {
      const std::scoped_lock lock(mutex);
      return table[mu] = (*original)(mu);
    });
    use(terms);
    multiplier = original;
  }
  std::vector<std::array<double, 2>> entries;
  entries.reserve(table.size());
  for (const auto& [mu, value] : table) entries.push_back({mu, value});
  archive.list(entries);
  if (!archive.is_reading()) return;
  const auto alike = std::find_if(known.begin(), known.end(), [&](const Derivative::Multiplier& other) {
    return std::all_of(entries.begin(), entries.end(),
                       [&](const auto& entry) { return (*other)(entry[0]) == entry[1]; });
  });
  for (const auto& [mu, value] : entries) table[mu] = value;
  multiplier =
      alike != known.end() ? *alike : std::make_shared<const Function>([table](double mu) { return table.at(mu); });
}

template <class Use>
void transfer_terms(Archive& archive, Terms& terms, const Multipliers& known, const Use& use) {
  for (Term& term : archive.length(terms)) {
    archive.plain(term.scale);
    archive.plain(term.coefficient);
    archive.list(term.derivative.axes);
    archive.plain(term.derivative.laplacians);
    archive.plain(term.derivative.fraction);
    for (auto& multiplier : archive.length(term.derivative.multipliers)) {
      transfer_multiplier(archive, terms, multiplier, known, use);
    }
  }
}

template <class Scalar>
void transfer_rows(Archive& archive, Rows<Scalar>& rows) {
  std::vector<Functionals<Scalar>> blocks;
  for (const auto& block : std::exchange(rows, {})) blocks.push_back(block.functionals);
  for (const Functionals<Scalar>& block : archive.length(blocks)) {
    Terms terms = block.terms();
    Matrix<Scalar> points = block.points();
    Matrix<Scalar> coefficients = block.coefficients();
    transfer_terms(archive, terms, {}, [](const Terms& asked) {
      for (const Term& term : asked) (void)term.derivative.symbol(0);  // a trend's only mode is the constant
    });
    archive.matrix(points);
    archive.matrix(coefficients);
    rows.append(Functionals<Scalar>(terms, SharedMatrix<Scalar>(points), SharedMatrix<Scalar>(coefficients)));
  }
}

template <class Scalar>
void transfer_exact_rows(Archive& archive, weight_space::ExactRows<Scalar>& exact) {
  Rows<Scalar> rows = exact.data.rows();
  Matrix<Scalar> values = std::exchange(exact.data, {}).values();
  transfer_rows(archive, rows);
  archive.matrix(values);
  archive.list(exact.numbers);
  const SharedMatrix<Scalar> y(std::move(values));
  for (const auto& [start, block] : rows)
    exact.data += Observations<Scalar>({block, y.segment(start, block.size()), 0.0});
}

template <class Scalar>
void transfer(Archive& archive, Stream<Scalar>& stream, const Multipliers& known) {
  weight_space::Sums& sums = stream.sums;
  archive.plain(stream.dimension);
  archive.matrix(stream.box.lower);
  archive.matrix(stream.box.upper);
  transfer_rows(archive, stream.witnesses);
  transfer_exact_rows(archive, stream.held);
  archive.plain(stream.level);
  archive.matrix(sums.origin);
  for (weight_space::NormalSums* normal : {&sums.pooled, &sums.own}) {
    for (weight_space::Moments& moments : archive.length(normal->moments)) {
      archive.matrix(moments.values);
      transfer_terms(archive, moments.terms, known, [&](const Terms& asked) {
        (void)stream.model.features->structured_normal(asked, moments.values)->diagonal();
      });
    }
    archive.matrix(normal->dense);
    archive.matrix(normal->border);
  }
  archive.matrix(sums.kept.columns);
  archive.list(sums.kept.labels);
  archive.matrix(sums.trend_gram);
  archive.plain(sums.totals);
}

}  // namespace detail

template <class Scalar>
[[nodiscard]] std::string pack(Stream<Scalar> stream) {
  detail::Archive archive;
  std::string signature = signature_of(stream);
  archive.list(signature);
  detail::transfer(archive, stream, {});
  return std::move(archive).bytes();
}
MERCER_PRECOMPILE(pack);

/// The stream that was packed, which must come from the same estimator as `like`.
template <class Scalar>
[[nodiscard]] Stream<Scalar> unpack(std::string bytes, const Stream<Scalar>& like) {
  detail::Archive archive(std::move(bytes));
  std::string signature;
  archive.list(signature);
  const auto mismatch = [] {
    return InvalidInput("mpi::fit: the ranks have different estimators. Give each the same kernel and options.");
  };
  if (signature != signature_of(like)) throw mismatch();
  detail::Multipliers known;
  for (const weight_space::NormalSums* normal : {&like.sums.pooled, &like.sums.own}) {
    for (const weight_space::Moments& moments : normal->moments) {
      for (const Term& term : moments.terms) {
        known.insert(known.end(), term.derivative.multipliers.begin(), term.derivative.multipliers.end());
      }
    }
  }
  Stream<Scalar> read{like.plan};
  detail::transfer(archive, read, known);
  Stream<Scalar> stream{like.plan, like.model, like.dimension};
  if (read.sums.totals.rows == 0) return stream;
  make_room(stream, "mpi::fit", read.dimension, read.box);
  if (stream.model.unknowns() != read.sums.unknowns()) throw mismatch();
  stream.sums = std::move(read.sums);
  stream.witnesses = std::move(read.witnesses);
  stream.level = read.level;
  stream.held = std::move(read.held);
  return stream;
}
MERCER_PRECOMPILE(unpack);

}  // namespace mercer::mpi
