// The part of a kernel that depends on the dimension, which is known only when points arrive.
#pragma once

#include <atomic>
#include <map>
#include <mercer/core/types.hpp>
#include <mutex>

namespace mercer::detail {

/// A value for each dimension, made on first use. The dimension last used is found without a lock.
template <class T>
class ByDimension {
 public:
  template <class Make>
  const T& get(Index dimension, const Make& make) const {
    const auto* recent = recent_.load(std::memory_order_acquire);
    if (recent != nullptr && recent->first == dimension) return recent->second;
    const std::scoped_lock lock(mutex_);
    auto found = values_.find(dimension);
    if (found == values_.end()) found = values_.emplace(dimension, make()).first;
    recent_.store(&*found, std::memory_order_release);
    return found->second;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<Index, T> values_;
  mutable std::atomic<const std::pair<const Index, T>*> recent_ = nullptr;
};

}  // namespace mercer::detail
