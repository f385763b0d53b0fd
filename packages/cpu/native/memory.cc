#include "memory.h"

#include <atomic>
#include <new>
#include <utility>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "simd/primitives.h"

namespace custos {
namespace {

constexpr size_t kHugePage = 2 << 20;

bool IsLarge(size_t bytes) { return bytes >= 2 * kHugePage; }

std::align_val_t AlignmentOf(size_t bytes) { return std::align_val_t{IsLarge(bytes) ? kHugePage : kCacheLine}; }

// Were all large blocks to begin on a huge page, the same element of each would compete for one set of every cache.
size_t NextStagger() {
  static std::atomic<size_t> turn{0};
  return turn.fetch_add(1, std::memory_order_relaxed) % 16 * 68 * kCacheLine;
}

}  // namespace

Block::Block(size_t bytes) : size_(bytes) {
  const size_t stagger = IsLarge(bytes) ? NextStagger() : 0;
  allocation_ = ::operator new(stagger + bytes, AlignmentOf(bytes), std::nothrow);
  if (!allocation_) throw std::bad_alloc();
  data_ = static_cast<char*>(allocation_) + stagger;
#if defined(MADV_HUGEPAGE)
  // Only a hint: where it is refused, the pages are small.
  if (IsLarge(bytes)) madvise(allocation_, (stagger + bytes) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

Block::Block(Block&& other) noexcept { *this = std::move(other); }

Block& Block::operator=(Block&& other) noexcept {
  std::swap(allocation_, other.allocation_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

Block::~Block() {
  if (allocation_) ::operator delete(allocation_, AlignmentOf(size_));
}

}  // namespace custos
