// Writes a large output past the caches, which saves reading it first.
#pragma once

#include <algorithm>
#include <cstring>

#include "../simd/primitives.h"

namespace custos {

// Only whole cache lines can be written so. The end of one write is held back, since the next may complete its line.
class LineWriter {
 public:
  void Write(const Primitives& primitives, char* to, const char* from, size_t bytes, uintptr_t ahead) {
    if (held_ > 0 && to != line_ + held_) Flush();
    const size_t head = std::min(bytes, BytesBeforeLine(to));
    if (head > 0) std::memcpy(held_ > 0 ? bytes_ + held_ : to, from, head);
    if (held_ > 0 && (held_ += head) == kCacheLine) {
      primitives.stream(line_, bytes_, 1, ahead);
      held_ = 0;
    }
    const size_t lines = (bytes - head) / kCacheLine;
    if (lines > 0) primitives.stream(to + head, from + head, lines, ahead);
    const size_t done = head + lines * kCacheLine;
    if (done == bytes) return;
    line_ = to + done;
    held_ = bytes - done;
    std::memcpy(bytes_, from + done, held_);
  }

  // For a caller that streams whole lines itself.
  static size_t BytesBeforeLine(const char* to) { return (0 - reinterpret_cast<uintptr_t>(to)) % kCacheLine; }

  void Flush() {
    if (held_ > 0) std::memcpy(line_, bytes_, held_);
    held_ = 0;
  }

 private:
  char bytes_[kCacheLine];
  char* line_ = nullptr;
  size_t held_ = 0;
};

}  // namespace custos
