// Linear memory of every kind, as kernels see it.
#pragma once

#include <cstdint>

#include "custos/arguments.h"
#include "queue.h"

namespace custos {

// Kernels count on this much alignment at the start of an allocation.
constexpr size_t kAllocationAlignment = 256;

class Memory : public Tracked {
 public:
  // The first three are in the order of MEMORY_KINDS in native.ts.
  enum Kind { kDevice, kPageLocked, kManaged, kRegistered, kForeign };

  Memory(cu::Context context, Kind kind, size_t bytes);
  // Registers the caller's memory. Offsets count from the aligned address below it, so its first byte is at `lead()`.
  Memory(cu::Context context, Bytes host);
  // Someone else's memory, with offsets as for registered memory. `buffer_id` is the driver's name for its allocation.
  Memory(cu::Context context, cu::Address first, size_t bytes, uint64_t buffer_id);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  size_t lead() const { return lead_; }
  bool foreign() const { return kind_ == kForeign; }
  // Throws once the owner has freed foreign memory, whose address may then be anyone's.
  void CheckNotFreed() const;

  // The device's address of a range, which is checked.
  cu::Address At(uint64_t offset, uint64_t length) const {
    CheckRange(offset, length, end_);
    if (length > 0 && offset < lead_) throw std::out_of_range("the range begins before the memory");
    return base_ + offset;
  }

  // The host's address of a range, which is checked.
  void* HostAt(uint64_t offset, uint64_t length) const;

 private:
  cu::Context context_;
  Kind kind_;
  cu::Address base_ = 0;
  // Of the first byte that is ours; null for device memory.
  void* host_ = nullptr;
  size_t lead_ = 0;
  size_t end_;
  uint64_t buffer_id_ = 0;
};

// What the driver knows of any address, in the host's memory or the device's.
struct PointerFacts {
  explicit PointerFacts(cu::Address address);

  // 0 for memory that the driver does not know.
  unsigned memory_type = 0;
  unsigned managed = 0;
  unsigned long long buffer_id = 0;
  int card = 0;
  // Where kernels of the current context reach it, or 0.
  cu::Address device_address = 0;
  // The allocation that it lies in.
  cu::Address start = 0;
  size_t bytes = 0;
};

}  // namespace custos
