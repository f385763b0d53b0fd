#include "huge_heap.h"

#if defined(CUSTOS_HAS_HUGE_HEAP)

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "kernel.h"
#include "simd/primitives.h"

namespace custos {
namespace {

// The heap grows by this much.
constexpr size_t kRegion = 32 * kHugePage;
// A gap is filled from its start. That much stays with the process, so a block that comes and goes faults no page.
constexpr size_t kKept = 2 * kHugePage;

// With a few lines more, so that the same element of neighbouring blocks falls into different sets of the cache.
size_t RoomFor(size_t bytes) { return RoundUp(bytes, kCacheLine) + 5 * kCacheLine; }

char* PageAtOrAfter(char* place) {
  return reinterpret_cast<char*>(RoundUp<uintptr_t>(reinterpret_cast<uintptr_t>(place), kHugePage));
}

char* PageOf(char* place) { return place - reinterpret_cast<uintptr_t>(place) % kHugePage; }

char* MapRegion() {
  void* const mapped = mmap(nullptr, kRegion + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  char* const first = static_cast<char*>(mapped);
  char* const region = PageAtOrAfter(first);
  if (region > first) munmap(first, region - first);
  munmap(region + kRegion, first + kHugePage - region);
  // Only a hint: where it is refused, the pages are small.
  madvise(region, kRegion, MADV_HUGEPAGE);
  return region;
}

// Of a region. Its last line is never given out, so gaps of neighbouring regions do not join.
constexpr size_t kUsable = kRegion - kCacheLine;

}  // namespace

HugeHeap& HugeHeap::OfProcess() {
  // Never destroyed, since a worker's engine may still run while the process exits.
  static auto* const heap = new HugeHeap;
  return *heap;
}

char* HugeHeap::Take(size_t bytes) {
  const size_t room = RoomFor(bytes);
  const std::lock_guard<std::mutex> lock(mutex_);
  const auto tightest = [&] { return gaps_by_size_.lower_bound({room, nullptr}); };
  if (tightest() == gaps_by_size_.end()) AddGap(MapRegion(), kUsable);
  const auto [size, block] = *tightest();
  RemoveGap(gaps_.find(block));
  if (size > room) AddGap(block + room, size - room);
  return block;
}

void HugeHeap::Give(char* block, size_t bytes) {
  char* const block_end = block + RoomFor(bytes);
  char *begin = block, *end = block_end;
  const std::lock_guard<std::mutex> lock(mutex_);
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    RemoveGap(after);
  }
  if (auto before = gaps_.lower_bound(begin); before != gaps_.begin() && (--before)->first + before->second == begin) {
    begin = before->first;
    RemoveGap(before);
  }
  const auto size = static_cast<size_t>(end - begin);
  // One empty region is kept.
  if (size == kUsable && gaps_by_size_.lower_bound({kUsable, nullptr}) != gaps_by_size_.end()) {
    munmap(begin, kRegion);
    return;
  }
  AddGap(begin, size);
  // Only the block's pages, and those that the gap after it had kept, can still be in use.
  char* const first = std::max(PageAtOrAfter(begin + kKept), PageOf(block));
  char* const last = std::min(PageOf(end), PageAtOrAfter(block_end + kKept));
  if (first < last) madvise(first, last - first, MADV_DONTNEED);
}

void HugeHeap::AddGap(char* begin, size_t bytes) {
  gaps_.emplace(begin, bytes);
  gaps_by_size_.emplace(bytes, begin);
}

void HugeHeap::RemoveGap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace custos

#endif
