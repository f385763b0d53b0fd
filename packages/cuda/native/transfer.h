// Copies between the device and ordinary host memory, through page-locked staging. One thread cannot copy as fast as
// the bus, so a large transfer is cut into chunks that several threads stage at once.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "driver.h"

namespace custos {

// Equal slots of page-locked memory, allocated when first used. One thread at a time may use a slot.
class Staging {
 public:
  struct Slot {
    uint8_t* data;
    // Recorded after the last copy that used the slot.
    const Event& done;
  };

  Staging(size_t slot_bytes, size_t slots_per_slab, size_t slabs)
      : slot_bytes_(slot_bytes), slots_per_slab_(slots_per_slab), slabs_(slabs) {}

  size_t slots() const { return slots_per_slab_ * slabs_.size(); }
  // Threads that call either at once must stay in different slabs, until those have been allocated.
  Slot At(size_t index);
  // Waits until the slot's last copy has ended.
  Slot Take(size_t index);

 private:
  struct Slab {
    Owned<void*, &cu::Api::cuMemFreeHost> memory;
    std::vector<Event> done;
  };

  size_t slot_bytes_;
  size_t slots_per_slab_;
  std::vector<Slab> slabs_;
};

class Uploader {
 public:
  explicit Uploader(cu::Context context);
  // Has taken the data when it returns. It waits for the stream only when the staging is full.
  void Upload(cu::Address to, const uint8_t* from, size_t bytes, cu::Stream stream);

 private:
  cu::Context context_;
  Staging small_, large_;
  size_t next_small_ = 0, next_large_ = 0;
};

// Reads that go straight to a slot of page-locked memory. The caller says which slots are free.
class SmallReads {
 public:
  static constexpr size_t kSlots = 64;
  static constexpr size_t kSlotBytes = 4 << 10;

  void Begin(size_t slot, cu::Address from, size_t bytes, cu::Stream stream);
  // Whether the read ends within a moment.
  bool Poll(size_t slot);
  // Waits for the read. For any thread.
  void Collect(size_t slot, uint8_t* to, size_t bytes);

 private:
  Staging staging_{kSlotBytes, kSlots, 1};
};

// A larger read first copies its range within the device, which is quick, so later work need not wait for the bus.
class Downloader {
 public:
  Downloader(cu::Context context, int card);

  // Queues a copy of the range on `stream`, and gives its address; 0 where the device has no room for it.
  cu::Address Snapshot(cu::Address from, size_t bytes, cu::Stream stream);
  // Downloads a snapshot that is complete, and frees it. For any thread.
  void Collect(uint8_t* to, cu::Address snapshot, size_t bytes);
  // Downloads memory that no queued work writes. For any thread.
  void Download(uint8_t* to, cu::Address from, size_t bytes);

 private:
  cu::Context context_;
  OwnedStream stream_;
  // Null where the card has no stream-ordered allocator.
  Owned<cu::Pool, &cu::Api::cuMemPoolDestroy> pool_;
  std::mutex staging_mutex_;
  Staging staging_;
};

}  // namespace custos
