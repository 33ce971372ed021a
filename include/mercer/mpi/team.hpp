// The ranks of a communicator as a team: they exchange bytes, and fail together.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <mercer/core/errors.hpp>
#include <new>
#include <string>

namespace mercer::mpi::detail {

/// It works on its own copy of the communicator, so its messages cannot meet the caller's.
class Team {
 public:
  explicit Team(MPI_Comm communicator) {
    int started = 0;
    int ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started == 0 || ended != 0) throw InvalidInput("mpi::fit: call it between MPI_Init and MPI_Finalize.");
    if (communicator == MPI_COMM_NULL) throw InvalidInput("mpi::fit: the communicator is MPI_COMM_NULL.");
    MPI_Comm_dup(communicator, &communicator_);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { MPI_Comm_free(&communicator_); }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  void send(std::string& bytes, int to) const {
    in_pieces(bytes, [&](void* data, int count) { MPI_Send(data, count, MPI_BYTE, to, 0, communicator_); });
  }

  void receive(std::string& bytes, int from) const {
    in_pieces(bytes, [&](void* data, int count) {
      MPI_Recv(data, count, MPI_BYTE, from, 0, communicator_, MPI_STATUS_IGNORE);
    });
  }

  void broadcast(std::string& bytes, int from) const {
    in_pieces(bytes, [&](void* data, int count) { MPI_Bcast(data, count, MPI_BYTE, from, communicator_); });
  }

  /// Runs a step that does not communicate. If it throws on any rank, all throw the error of the first that failed.
  void together(const std::function<void()>& step) const {
    std::string failure = failure_of(step);
    int first = failure.empty() ? size_ : rank_;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, communicator_);
    if (first == size_) return;
    broadcast(failure, first);
    const std::string message = join_text("On rank ", first, ": ", failure.substr(1));
    if (failure[0] == 'i') throw InvalidInput(message);
    if (failure[0] == 'n') throw NumericalError(message);
    if (failure[0] == 'r') throw ResourceError(message);
    if (failure[0] == 'c') throw Cancelled(message);
    throw Error(message);
  }

 private:
  /// The length, then the bytes in pieces whose size is an int.
  static void in_pieces(std::string& bytes, const std::function<void(void*, int)>& transfer) {
    constexpr std::uint64_t piece = 1 << 30;
    std::uint64_t length = bytes.size();
    transfer(&length, sizeof length);
    bytes.resize(length);
    for (std::uint64_t start = 0; start < length; start += piece) {
      transfer(bytes.data() + start, static_cast<int>(std::min(piece, length - start)));
    }
  }

  /// A letter for the kind of error, then its message; empty if there is none.
  static std::string failure_of(const std::function<void()>& step) {
    try {
      step();
      return {};
    } catch (const InvalidInput& error) {
      return join_text('i', error.what());
    } catch (const NumericalError& error) {
      return join_text('n', error.what());
    } catch (const ResourceError& error) {
      return join_text('r', error.what());
    } catch (const Cancelled& error) {
      return join_text('c', error.what());
    } catch (const std::bad_alloc&) {
      return join_text('r', "the memory ran out.");
    } catch (const std::exception& error) {
      return join_text('e', error.what());
    } catch (...) {
      return join_text('e', "a user's function threw an exception.");
    }
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace mercer::mpi::detail
