// One opened card: all that JS holds handles to, and the decoding of its commands.
#pragma once

#include <napi.h>

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "array.h"
#include "blas.h"
#include "custos/handle_table.h"
#include "custos/waiter.h"
#include "dnn_search.h"
#include "fft.h"
#include "graph.h"
#include "memory.h"
#include "solver.h"
#include "transfer.h"

namespace custos {

class Communicator;

struct Libraries {
  std::shared_ptr<Blas> blas;
  std::shared_ptr<PlanFinder> dnn;
  std::shared_ptr<fft::Api> fft;
  std::shared_ptr<Communicator> nccl;
  std::shared_ptr<Solver> solver;
};

// For the JS thread that opened it, with its context current.
class Device {
 public:
  Device(Napi::Env env, int index, cu::Context primary);
  ~Device();

  // `words` is where JS writes steps; commands.ts gives their form.
  void SetCommandBuffer(Napi::Float64Array words);
  void Submit(size_t length);
  void Replay(Graph& graph, size_t length);

  // Zeroed, in the order of the queue.
  uint32_t Alloc(Memory::Kind kind, size_t bytes);
  uint32_t Register(Napi::TypedArray array);
  void Free(uint32_t handle);
  // Whether the address lies in memory from `Alloc`.
  bool Owns(cu::Address address) const;
  // The address of a range that is about to be used on the current stream.
  cu::Address Use(uint32_t handle, uint64_t offset, uint64_t length);
  Napi::Value Read(uint32_t handle, uint64_t offset, Napi::ArrayBuffer into);

  // Handle 0 is the device's own stream.
  std::shared_ptr<cu::StreamTag> StreamOf(uint32_t handle) const;
  uint32_t AddStream();
  void RemoveStream(uint32_t handle);
  // Resolves when the work so far has ended on every stream.
  Napi::Value Sync();
  // Blocks until then.
  void Drain() const;
  // Fills `into` on the waiting thread, and holds it until then.
  Napi::Value AwaitInto(Napi::ArrayBuffer into, std::function<void(uint8_t*, size_t)> fill);
  // Runs `wait` on the waiting thread, and resolves to `undefined`.
  Napi::Value Await(std::function<void()> wait);

  const int card;
  const cu::Context context;
  const std::shared_ptr<cu::StreamTag> own_stream;
  Queue queue;
  DefaultStreamFence fence;
  Uploader uploader;
  Downloader downloader;
  SmallReads small_reads;
  // Shared with a load in the background, which may end after the device.
  const std::shared_ptr<Libraries> libraries = std::make_shared<Libraries>();
  HandleTable<Kernel> kernels{"kernel"};
  HandleTable<LibraryCall> calls{"call of a library"};
  HandleTable<Graph> graphs{"graph"};
  HandleTable<Event> events{"event"};
  HandleTable<Array> arrays{"array"};
  HandleTable<ArrayView> views{"texture or surface"};
  HandleTable<Memory> memory{"allocation"};
  Waiter waiter;

 private:
  class Reader;

  void Decode(Reader& reader, Step& step);
  void DecodeLaunch(Reader& reader, Step& step);
  cu::Address DecodeAddress(Reader& reader, uint64_t length);

  HandleTable<cu::StreamTag> streams_{"stream"};
  std::vector<cu::Stream> all_streams_;
  // The end of each allocation from `Alloc`, by its start.
  std::map<cu::Address, cu::Address> own_ranges_;
  // Keeps registered memory from being collected.
  std::unordered_map<uint32_t, Napi::Reference<Napi::TypedArray>> registered_;
  Napi::Reference<Napi::Float64Array> command_buffer_;
  const double* command_words_ = nullptr;
  size_t command_capacity_ = 0;
  // Reused, so that a warm call allocates nothing.
  Step step_;
  std::vector<cu::Address> allocations_;
};

// The object that JS drives a card through. NativeDevice in native.ts describes it.
Napi::Object OpenDevice(Napi::Env env, int card);

}  // namespace custos
