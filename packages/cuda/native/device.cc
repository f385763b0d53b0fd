#include "device.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

namespace custos {

// Takes checked numbers from the command buffer.
class Device::Reader {
 public:
  Reader(const Device& device, size_t length) : next_(device.command_words_) {
    CheckRange(0, length, device.command_capacity_);
    end_ = next_ + length;
  }

  bool done() const { return next_ == end_; }
  uint64_t Size() { return ToSize(*Take()); }

  uint32_t Uint32() {
    const double value = *Take();
    if (!(value >= 0 && value <= UINT32_MAX)) throw std::out_of_range("a step's number does not fit 32 bits");
    return static_cast<uint32_t>(value);
  }

  uint64_t Bits() {
    uint64_t bits;
    std::memcpy(&bits, Take(), sizeof bits);
    return bits;
  }

 private:
  const double* Take() {
    if (done()) throw std::out_of_range("a step is cut short");
    return next_++;
  }

  const double* next_;
  const double* end_;
};

Device::Device(Napi::Env env, int index, cu::Context primary)
    : card(index),
      context(primary),
      own_stream(NewStream()),
      queue(own_stream),
      uploader(primary),
      downloader(primary, index),
      waiter(env),
      all_streams_{own_stream.get()} {}

Device::~Device() {
  driver.cuCtxSetCurrent(context);
  waiter.Abandon();
  Drain();
  // Before the arrays that are registered can be collected.
  memory.Clear();
}

void Device::SetCommandBuffer(Napi::Float64Array words) {
  if (words.TypedArrayType() != napi_float64_array) throw std::invalid_argument("a Float64Array was expected");
  command_buffer_ = Napi::Persistent(words);
  command_words_ = words.Data();
  command_capacity_ = words.ElementLength();
}

void Device::Submit(size_t length) {
  for (Reader reader(*this, length); !reader.done();) {
    Decode(reader, step_);
    step_.Run(queue.stream());
  }
}

void Device::Replay(Graph& graph, size_t length) {
  Reader reader(*this, length);
  allocations_.clear();
  for (uint32_t left = reader.Uint32(); left > 0; left--) allocations_.push_back(Use(reader.Uint32(), 0, 0));
  while (!reader.done()) {
    const size_t first = reader.Uint32(), count = reader.Uint32();
    for (size_t i = first; i < first + count; i++) Decode(reader, graph.steps.at(i));
  }
  for (Step& step : graph.steps) {
    if (step.kind == Step::kLaunch) step.kernel = &kernels.Get(step.handle);
    if (step.kind == Step::kCall) step.call = &calls.Get(step.handle);
  }
  graph.Launch(allocations_, queue.stream());
}

void Device::Decode(Reader& reader, Step& step) {
  step.words.clear();
  switch (reader.Uint32()) {
    case Step::kLaunch:
      return DecodeLaunch(reader, step);
    case Step::kCall:
      step.kind = Step::kCall;
      step.handle = reader.Uint32();
      step.call = &calls.Get(step.handle);
      for (const uint64_t bytes : step.call->bytes()) step.words.push_back(bytes ? DecodeAddress(reader, bytes) : 0);
      return;
    case Step::kCopy: {
      step.kind = Step::kCopy;
      step.handle = 0;
      const uint64_t bytes = reader.Size();
      step.words = {DecodeAddress(reader, bytes), DecodeAddress(reader, bytes), bytes};
      return;
    }
    default:
      throw std::invalid_argument("unknown kind of step");
  }
}

void Device::DecodeLaunch(Reader& reader, Step& step) {
  // In the order of ArgumentTag in commands.ts.
  enum { kPointer, kView, kValue };

  step.kind = Step::kLaunch;
  step.handle = reader.Uint32();
  step.kernel = &kernels.Get(step.handle);
  for (unsigned& number : step.geometry) number = reader.Uint32();
  step.arguments = reader.Uint32();
  for (size_t i = 0; i < step.arguments; i++) {
    const uint32_t kind = reader.Uint32();
    if (kind == kPointer) {
      step.words.push_back(DecodeAddress(reader, 0));
    } else if (kind == kView) {
      const ArrayView& view = views.Get(reader.Uint32());
      queue.Use(view.array());
      step.words.push_back(view.object());
    } else {
      const uint32_t words = reader.Uint32();
      if (kind != kValue || words == 0 || (words > 1 && i + 1 < step.arguments)) {
        throw std::invalid_argument("a malformed argument");
      }
      for (uint32_t word = 0; word < words; word++) step.words.push_back(reader.Bits());
    }
  }
  // The driver reads as many arguments, and as much of each, as the kernel declares.
  if (const auto& declared = step.kernel->parameter_bytes) {
    bool fits = declared->size() == step.arguments;
    for (size_t i = 0; fits && i < step.arguments; i++) fits = (*declared)[i] <= (step.words.size() - i) * 8;
    if (!fits) throw std::invalid_argument("the arguments do not fit the kernel's parameters");
  }
}

cu::Address Device::DecodeAddress(Reader& reader, uint64_t length) {
  const uint32_t handle = reader.Uint32();
  const uint64_t offset = reader.Size();
  return Use(handle, offset, length);
}

cu::Address Device::Use(uint32_t handle, uint64_t offset, uint64_t length) {
  Memory& allocation = memory.Get(handle);
  if (allocation.foreign()) {
    allocation.CheckNotFreed();
    fence.Enter(queue.stream());
  }
  queue.Use(allocation);
  return allocation.At(offset, length);
}

uint32_t Device::Alloc(Memory::Kind kind, size_t bytes) {
  auto allocation = std::make_shared<Memory>(context, kind, bytes);
  if (kind == Memory::kPageLocked) {
    std::memset(allocation->HostAt(0, bytes), 0, bytes);
  } else {
    queue.Use(*allocation);
    CU(cuMemsetD8Async, allocation->At(0, bytes), 0, bytes, queue.stream());
  }
  own_ranges_[allocation->At(0, 0)] = allocation->At(bytes, 0);
  return memory.Add(std::move(allocation));
}

uint32_t Device::Register(Napi::TypedArray array) {
  const uint32_t handle = memory.Add(std::make_shared<Memory>(context, ToBytes(array)));
  registered_.emplace(handle, Napi::Persistent(array));
  return handle;
}

bool Device::Owns(cu::Address address) const {
  const auto above = own_ranges_.upper_bound(address);
  return above != own_ranges_.begin() && address < std::prev(above)->second;
}

void Device::Free(uint32_t handle) {
  if (memory.Has(handle) && !memory.Get(handle).foreign()) own_ranges_.erase(memory.Get(handle).At(0, 0));
  memory.Remove(handle);
  registered_.erase(handle);
}

Napi::Value Device::Read(uint32_t handle, uint64_t offset, Napi::ArrayBuffer into) {
  auto* const to = static_cast<uint8_t*>(into.Data());
  const size_t bytes = into.ByteLength();
  const cu::Address from = Use(handle, offset, bytes);
  const auto ready = std::make_shared<Event>();
  const cu::Address snapshot = downloader.Snapshot(from, bytes, queue.stream());
  ready->Record(queue.stream());
  if (!snapshot) {
    // Only holding up the caller can then keep later work from changing the values.
    ready->Wait();
    downloader.Download(to, from, bytes);
    return Await([] {});
  }
  try {
    return AwaitInto(into, [this, ready, snapshot](uint8_t* data, size_t length) {
      ready->Wait();
      downloader.Collect(data, snapshot, length);
    });
  } catch (...) {
    // No promise can be made in a worker that is being terminated.
    driver.cuMemFreeAsync(snapshot, queue.stream());
    throw;
  }
}

std::shared_ptr<cu::StreamTag> Device::StreamOf(uint32_t handle) const {
  return handle ? streams_.Share(handle) : own_stream;
}

uint32_t Device::AddStream() {
  std::shared_ptr<cu::StreamTag> stream = NewStream();
  all_streams_.push_back(stream.get());
  return streams_.Add(std::move(stream));
}

void Device::RemoveStream(uint32_t handle) {
  const std::shared_ptr<cu::StreamTag> stream = streams_.Share(handle);
  if (stream.get() == queue.stream()) throw std::logic_error("the stream is in use");
  streams_.Remove(handle);
  all_streams_.erase(std::find(all_streams_.begin(), all_streams_.end(), stream.get()));
  // So that a later sync still covers its work.
  const Event end;
  end.Record(stream.get());
  end.Delay(own_stream.get());
}

Napi::Value Device::Sync() {
  const auto ends = std::make_shared<std::vector<Event>>(all_streams_.size());
  for (size_t i = 0; i < ends->size(); i++) (*ends)[i].Record(all_streams_[i]);
  return Await([ends] {
    for (const Event& end : *ends) end.Wait();
  });
}

void Device::Drain() const {
  for (const cu::Stream stream : all_streams_) driver.cuStreamSynchronize(stream);
}

Napi::Value Device::AwaitInto(Napi::ArrayBuffer into, std::function<void(uint8_t*, size_t)> fill) {
  const auto held = std::make_shared<Napi::Reference<Napi::ArrayBuffer>>(Napi::Persistent(into));
  return Await([held, fill, to = static_cast<uint8_t*>(into.Data()), bytes = into.ByteLength()] { fill(to, bytes); });
}

Napi::Value Device::Await(std::function<void()> wait) {
  return waiter.Add(
      [this, wait = std::move(wait)] {
        CU(cuCtxSetCurrent, context);
        wait();
      },
      [](Napi::Env env) { return env.Undefined(); });
}

}  // namespace custos
