#include "transfer.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <future>
#include <thread>

#include "custos/arguments.h"

namespace custos {
namespace {

constexpr size_t kSmallBytes = 16 << 10;
constexpr size_t kChunkBytes = 2 << 20;
constexpr size_t kMaxLanes = 8;
// A lane fills one slot while the bus empties the other.
constexpr size_t kSlotsPerLane = 2;
// What the pool of snapshots keeps between reads.
constexpr uint64_t kKeptSnapshotBytes = 64 << 20;
constexpr std::chrono::microseconds kPollTime(20);

cu::Address AddressOf(const uint8_t* staged) { return reinterpret_cast<cu::Address>(staged); }

// Hands out the chunks of a transfer to the threads that carry it out.
class Chunks {
 public:
  struct Chunk {
    size_t at, bytes;
  };

  explicit Chunks(size_t bytes) : bytes_(bytes) {}

  // Empty when none is left.
  Chunk Next() {
    const size_t at = std::min(next_.fetch_add(kChunkBytes), bytes_);
    return {at, std::min(kChunkBytes, bytes_ - at)};
  }

  // Calls `work(lane)` on this thread and on as many others as the size is worth.
  template <typename Work>
  void InLanes(cu::Context context, const Work& work) const {
    static const size_t most = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMaxLanes);
    const size_t lanes = std::clamp<size_t>(bytes_ / (kSlotsPerLane * kChunkBytes), 1, most);
    std::vector<std::future<void>> others;
    for (size_t lane = 1; lane < lanes; lane++) {
      others.push_back(std::async(std::launch::async, [&work, context, lane] {
        CU(cuCtxSetCurrent, context);
        work(lane);
      }));
    }
    work(0);
    for (auto& other : others) other.get();
  }

 private:
  size_t bytes_;
  std::atomic<size_t> next_{0};
};

void Send(Staging::Slot slot, cu::Address to, const uint8_t* from, size_t bytes, cu::Stream stream) {
  std::memcpy(slot.data, from, bytes);
  CU(cuMemcpyAsync, to, AddressOf(slot.data), bytes, stream);
  slot.done.Record(stream);
}

}  // namespace

Staging::Slot Staging::At(size_t index) {
  Slab& slab = slabs_.at(index / slots_per_slab_);
  if (!slab.memory) {
    slab.done.resize(slots_per_slab_);
    void* memory;
    CU(cuMemHostAlloc, &memory, slot_bytes_ * slots_per_slab_, 0);
    slab.memory.reset(memory);
  }
  const size_t place = index % slots_per_slab_;
  return {static_cast<uint8_t*>(slab.memory.get()) + place * slot_bytes_, slab.done[place]};
}

Staging::Slot Staging::Take(size_t index) {
  const Slot slot = At(index);
  slot.done.Wait();
  return slot;
}

Uploader::Uploader(cu::Context context)
    : context_(context), small_(kSmallBytes, 128, 2), large_(kChunkBytes, kSlotsPerLane, kMaxLanes) {}

void Uploader::Upload(cu::Address to, const uint8_t* from, size_t bytes, cu::Stream stream) {
  if (bytes <= kSmallBytes) return Send(small_.Take(next_small_++ % small_.slots()), to, from, bytes, stream);
  if (bytes <= kChunkBytes) return Send(large_.Take(next_large_++ % large_.slots()), to, from, bytes, stream);
  Chunks chunks(bytes);
  chunks.InLanes(context_, [&](size_t lane) {
    for (size_t turn = 0;; turn++) {
      const auto chunk = chunks.Next();
      if (chunk.bytes == 0) return;
      Send(large_.Take(lane * kSlotsPerLane + turn % kSlotsPerLane), to + chunk.at, from + chunk.at, chunk.bytes,
           stream);
    }
  });
}

void SmallReads::Begin(size_t slot, cu::Address from, size_t bytes, cu::Stream stream) {
  CheckRange(0, bytes, kSlotBytes);
  const Staging::Slot staged = staging_.At(slot);
  CU(cuMemcpyAsync, AddressOf(staged.data), from, bytes, stream);
  staged.done.Record(stream);
}

bool SmallReads::Poll(size_t slot) {
  const Event& done = staging_.At(slot).done;
  for (const auto end = std::chrono::steady_clock::now() + kPollTime; !done.Done();) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

void SmallReads::Collect(size_t slot, uint8_t* to, size_t bytes) {
  CheckRange(0, bytes, kSlotBytes);
  const Staging::Slot staged = staging_.At(slot);
  staged.done.Wait();
  std::memcpy(to, staged.data, bytes);
}

Downloader::Downloader(cu::Context context, int card)
    : context_(context), stream_(NewStream()), staging_(kChunkBytes, 1, kMaxLanes) {
  const cu::PoolProperties properties = {cu::kAllocationPinned, 0, cu::kLocationDevice, card, {}};
  cu::Pool pool;
  if (driver.cuMemPoolCreate(&pool, &properties) != cu::kSuccess) return;
  pool_.reset(pool);
  uint64_t kept = kKeptSnapshotBytes;
  CU(cuMemPoolSetAttribute, pool, cu::kPoolReleaseThreshold, &kept);
}

cu::Address Downloader::Snapshot(cu::Address from, size_t bytes, cu::Stream stream) {
  cu::Address snapshot;
  if (!pool_ || driver.cuMemAllocFromPoolAsync(&snapshot, bytes, pool_.get(), stream) != cu::kSuccess) return 0;
  if (const cu::Result result = driver.cuMemcpyAsync(snapshot, from, bytes, stream)) {
    driver.cuMemFreeAsync(snapshot, stream);
    Fail(result, "cuMemcpyAsync");
  }
  return snapshot;
}

void Downloader::Collect(uint8_t* to, cu::Address snapshot, size_t bytes) {
  try {
    Download(to, snapshot, bytes);
  } catch (...) {
    driver.cuMemFreeAsync(snapshot, stream_.get());
    throw;
  }
  CU(cuMemFreeAsync, snapshot, stream_.get());
  // The pool gives back what it holds over its threshold only when a stream is synchronised.
  CU(cuStreamSynchronize, stream_.get());
}

void Downloader::Download(uint8_t* to, cu::Address from, size_t bytes) {
  const std::lock_guard<std::mutex> lock(staging_mutex_);
  Chunks chunks(bytes);
  chunks.InLanes(context_, [&](size_t lane) {
    for (auto chunk = chunks.Next(); chunk.bytes > 0; chunk = chunks.Next()) {
      const Staging::Slot slot = staging_.Take(lane);
      CU(cuMemcpyAsync, AddressOf(slot.data), from + chunk.at, chunk.bytes, stream_.get());
      slot.done.Record(stream_.get());
      slot.done.Wait();
      std::memcpy(to + chunk.at, slot.data, chunk.bytes);
    }
  });
}

}  // namespace custos
