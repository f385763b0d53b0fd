// Native objects as JS sees them: small integers, which cost nothing to pass and are checked on every use.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

namespace custos {

// A handle is positive and fits an int32. It comes round again only after 2^31 others, so a stale one is refused.
template <typename T>
class HandleTable {
 public:
  // `what` names the kind of object in errors.
  explicit HandleTable(const char* what) : what_(what) {}

  uint32_t Add(std::shared_ptr<T> object) {
    do {
      last_ = last_ % INT32_MAX + 1;
    } while (objects_.count(last_));
    objects_.emplace(last_, std::move(object));
    return last_;
  }

  // For work that must keep the object alive past its removal.
  const std::shared_ptr<T>& Share(uint32_t handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) throw std::invalid_argument(std::to_string(handle) + " names no live " + what_);
    return found->second;
  }

  T& Get(uint32_t handle) const { return *Share(handle); }
  bool Has(uint32_t handle) const { return objects_.count(handle) != 0; }
  // Does nothing where the handle names no object.
  void Remove(uint32_t handle) { objects_.erase(handle); }
  void Clear() { objects_.clear(); }

 private:
  const char* what_;
  uint32_t last_ = 0;
  std::unordered_map<uint32_t, std::shared_ptr<T>> objects_;
};

}  // namespace custos
