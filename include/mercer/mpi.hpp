// A fit to data that are spread over the ranks of an MPI communicator. Needs an MPI library.
#pragma once

#include <mercer/mercer.hpp>
#include <mercer/mpi/packing.hpp>
#include <mercer/mpi/team.hpp>
#include <optional>
#include <string>
#include <utility>

namespace mercer::mpi {

namespace detail {

/// Adds the streams up a binary tree, in the order of the ranks; then each rank solves the total.
template <class Scalar, class MakeStream>
[[nodiscard]] Model<Scalar> fit_together(MPI_Comm communicator, const MakeStream& make_stream) {
  const Team team(communicator);
  std::optional<Stream<Scalar>> stream;
  std::string bytes;
  team.together([&] { bytes = pack(stream.emplace(make_stream())); });
  for (int gap = 1; gap < team.size(); gap *= 2) {
    const bool receives = team.rank() % (2 * gap) == 0 && team.rank() + gap < team.size();
    if (team.rank() % (2 * gap) == gap) team.send(bytes, team.rank() - gap);
    if (receives) team.receive(bytes, team.rank() + gap);
    team.together([&] {
      if (!receives) return;
      merge_streams(*stream, unpack(std::move(bytes), *stream));
      bytes = pack(*stream);
    });
  }
  team.broadcast(bytes, 0);
  Model<Scalar> model;
  team.together([&] { model = fit_stream(unpack(std::move(bytes), *stream)); });
  return model;
}

}  // namespace detail

/// The model of all the ranks' rows, on every rank. All must call it, with the same estimator; some may have no rows.
/// An error on one rank is thrown on all.
template <class Estimator, class Scalar>
[[nodiscard]] Model<Scalar> fit(const Estimator& estimator, const Observations<Scalar>& data, MPI_Comm communicator) {
  return detail::fit_together<Scalar>(communicator, [&] { return estimator.accumulator().add(data).stream(); });
}

/// The same for rows that each rank has added in chunks.
template <class Scalar>
[[nodiscard]] Model<Scalar> fit(const Accumulator<Scalar>& sums, MPI_Comm communicator) {
  return detail::fit_together<Scalar>(communicator, [&] { return sums.stream(); });
}

}  // namespace mercer::mpi
