// Blocks that are smaller than a few huge pages share them. Most weights are that small, and reading them from small
// pages costs a miss of the TLB every 4 KiB.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <utility>

// AddressSanitizer must see the ends of each block.
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
#define CUSTOS_HAS_HUGE_HEAP
#endif

namespace custos {

constexpr size_t kHugePage = 2 << 20;

class HugeHeap {
 public:
  static HugeHeap& OfProcess();

  // Aligned to a cache line, with any contents. Throws std::bad_alloc.
  char* Take(size_t bytes);
  void Give(char* block, size_t bytes);

 private:
  using Gaps = std::map<char*, size_t>;

  void AddGap(char* begin, size_t bytes);
  void RemoveGap(Gaps::iterator gap);

  std::mutex mutex_;
  Gaps gaps_;
  std::set<std::pair<size_t, char*>> gaps_by_size_;
};

}  // namespace custos
