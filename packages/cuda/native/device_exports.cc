// A Device as JS sees it: arguments are checked and converted here, and nothing is decided.
#include <optional>

#include "custos/loan.h"
#include "exporter.h"

namespace custos {
namespace {

uint64_t ToUint64(const Napi::Value& value) {
  bool lossless;
  const uint64_t number = value.As<Napi::BigInt>().Uint64Value(&lossless);
  if (!lossless) throw std::out_of_range("the number does not fit 64 bits");
  return number;
}

Napi::Object Describe(Napi::Env env, cu::Address address) {
  const PointerFacts facts(address);
  const bool page_locked = facts.memory_type == cu::kMemoryHost && !facts.managed;
  Napi::Object result = Napi::Object::New(env);
  result.Set("headAddress", Napi::BigInt::New(env, static_cast<uint64_t>(address)));
  result.Set("memoryType", facts.memory_type == 0 ? "host" : page_locked ? "pageLocked" : "device");
  result.Set("bufferId", Napi::BigInt::New(env, static_cast<uint64_t>(facts.buffer_id)));
  return result;
}

// The loan keeps the memory until it ends, even past the device's end.
Napi::Object Lend(Napi::Env env, const std::shared_ptr<Memory>& memory, uint64_t offset, uint64_t length) {
  void* const data = memory->HostAt(offset, length);
  memory->Drain();
  return LendToJs(env, data, length, memory);
}

void ExportMemory(const Exporter& add) {
  add("alloc", [](Device& device, Call call) {
    const auto kind = static_cast<Memory::Kind>(std::min<uint32_t>(ToUint32(call[1]), Memory::kRegistered));
    return device.Alloc(kind, ToSize(call[0]));
  });
  add("register", [](Device& device, Call call) { return device.Register(call[0].As<Napi::TypedArray>()); });
  add("lead", [](Device& device, Call call) { return device.memory.Get(ToUint32(call[0])).lead(); });
  add("free", [](Device& device, Call call) { device.Free(ToUint32(call[0])); });
  add("write", [](Device& device, Call call) {
    const Bytes bytes = ToBytes(call[2]);
    const cu::Address to = device.Use(ToUint32(call[0]), ToSize(call[1]), bytes.size);
    device.uploader.Upload(to, bytes.data, bytes.size, device.queue.stream());
  });
  add("read", [](Device& device, Call call) {
    return device.Read(ToUint32(call[0]), ToSize(call[1]), call[2].As<Napi::ArrayBuffer>());
  });
  add("readNow", [](Device& device, Call call) {
    auto into = call[2].As<Napi::ArrayBuffer>();
    const cu::Address from = device.Use(ToUint32(call[0]), ToSize(call[1]), into.ByteLength());
    CU(cuMemcpyAsync, reinterpret_cast<cu::Address>(into.Data()), from, into.ByteLength(), device.queue.stream());
    CU(cuStreamSynchronize, device.queue.stream());
  });
  add("beginSmallRead", [](Device& device, Call call) {
    const uint64_t bytes = ToSize(call[3]);
    const cu::Address from = device.Use(ToUint32(call[1]), ToSize(call[2]), bytes);
    device.small_reads.Begin(ToUint32(call[0]), from, bytes, device.queue.stream());
  });
  add("pollSmallRead", [](Device& device, Call call) {
    const uint32_t slot = ToUint32(call[0]);
    auto into = call[1].As<Napi::ArrayBuffer>();
    if (!device.small_reads.Poll(slot)) return false;
    device.small_reads.Collect(slot, static_cast<uint8_t*>(into.Data()), into.ByteLength());
    return true;
  });
  add("awaitSmallRead", [](Device& device, Call call) {
    return device.AwaitInto(call[1].As<Napi::ArrayBuffer>(),
                            [&device, slot = ToUint32(call[0])](uint8_t* to, size_t bytes) {
                              device.small_reads.Collect(slot, to, bytes);
                            });
  });
  add("lend", [](Device& device, Call call) {
    return Lend(call.Env(), device.memory.Share(ToUint32(call[0])), ToSize(call[1]), ToSize(call[2]));
  });
  add("describe", [](Device& device, Call call) {
    return Describe(call.Env(), device.memory.Get(ToUint32(call[0])).At(ToSize(call[1]), 0));
  });
  add("describeHost",
      [](Device&, Call call) { return Describe(call.Env(), reinterpret_cast<cu::Address>(ToBytes(call[0]).data)); });
  add("describeAddress", [](Device& device, Call call) {
    const cu::Address address = ToUint64(call[0]);
    const PointerFacts facts(address);
    Napi::Object result = Describe(call.Env(), address);
    result.Set("own", device.Owns(address));
    result.Set("reachable", facts.device_address == address && (facts.managed || facts.card == device.card));
    result.Set("start", Napi::BigInt::New(call.Env(), static_cast<uint64_t>(facts.start)));
    result.Set("bytes", facts.bytes);
    return result;
  });
  add("addForeign", [](Device& device, Call call) {
    return device.memory.Add(
        std::make_shared<Memory>(device.context, ToUint64(call[0]), ToSize(call[1]), ToUint64(call[2])));
  });
  add("memoryInfo", [](Device&, Call call) {
    size_t free, total;
    CU(cuMemGetInfo_v2, &free, &total);
    Napi::Object info = Napi::Object::New(call.Env());
    info.Set("free", free);
    info.Set("total", total);
    return info;
  });
}

void ExportArrays(const Exporter& add) {
  add("addArray", [](Device& device, Call call) {
    const unsigned flags = (ToBool(call[5]) ? cu::kArrayLayered : 0) | cu::kArraySurface;
    const cu::ArrayDescriptor descriptor = {ToUint32(call[0]), ToUint32(call[1]),
                                            ToUint32(call[2]), static_cast<int>(ToUint32(call[3])),
                                            ToUint32(call[4]), flags};
    return device.arrays.Add(std::make_shared<Array>(descriptor));
  });
  add("removeArray", [](Device& device, Call call) { device.arrays.Remove(ToUint32(call[0])); });
  add("arrayAddress", [](Device& device, Call call) {
    return Napi::BigInt::New(call.Env(), reinterpret_cast<uint64_t>(device.arrays.Get(ToUint32(call[0])).get()));
  });
  add("copyArray", [](Device& device, Call call) {
    Array& array = device.arrays.Get(ToUint32(call[0]));
    const cu::Address linear = device.Use(ToUint32(call[1]), ToSize(call[2]), array.bytes());
    device.queue.Use(array);
    array.Copy(linear, ToBool(call[3]), device.queue.stream());
  });
  add("addTexture", [](Device& device, Call call) {
    const auto mode = static_cast<int>(ToUint32(call[1]));
    const cu::TextureDescriptor sampling = {
        {mode, mode, mode}, static_cast<int>(ToUint32(call[2])), ToUint32(call[3]), {}};
    return device.views.Add(std::make_shared<ArrayView>(device.arrays.Share(ToUint32(call[0])), &sampling));
  });
  add("addSurface", [](Device& device, Call call) {
    return device.views.Add(std::make_shared<ArrayView>(device.arrays.Share(ToUint32(call[0])), nullptr));
  });
  add("removeView", [](Device& device, Call call) { device.views.Remove(ToUint32(call[0])); });
}

void ExportPrograms(const Exporter& add) {
  add("addKernel", [](Device& device, Call call) {
    const Bytes image = ToBytes(call[0]);
    const auto kernel = std::make_shared<Kernel>(std::string(image.data, image.data + image.size), ToText(call[1]),
                                                 ToBool(call[2]), device.card);
    Napi::Object result = Napi::Object::New(call.Env());
    result.Set("handle", device.kernels.Add(kernel));
    result.Set("maxThreads", kernel->max_threads);
    result.Set("maxSharedBytes", kernel->max_shared_bytes);
    if (kernel->parameter_bytes) result.Set("parameterBytes", ToArray(call.Env(), *kernel->parameter_bytes));
    return result;
  });
  add("removeKernel", [](Device& device, Call call) {
    device.Drain();
    device.kernels.Remove(ToUint32(call[0]));
  });
  add("addGraph", [](Device& device, Call call) {
    const auto after = ToVector(call[0], [](const Napi::Value& list) { return ToVector(list, ToUint32); });
    return device.graphs.Add(std::make_shared<Graph>(after, ToUint32(call[1]), ToUint32(call[2])));
  });
  add("removeGraph", [](Device& device, Call call) { device.graphs.Remove(ToUint32(call[0])); });
}

void ExportQueue(const Exporter& add) {
  add("setCommandBuffer", [](Device& device, Call call) { device.SetCommandBuffer(call[0].As<Napi::Float64Array>()); });
  add("submit", [](Device& device, Call call) { device.Submit(ToSize(call[0])); });
  add("replay",
      [](Device& device, Call call) { device.Replay(device.graphs.Get(ToUint32(call[0])), ToSize(call[1])); });
  add("sync", [](Device& device, Call) { return device.Sync(); });
  add("checkHealth", [](Device& device, Call) {
    const cu::Result state = driver.cuStreamQuery(device.own_stream.get());
    if (state != cu::kNotReady) Check(state, "the device");
  });
  add("addStream", [](Device& device, Call) { return device.AddStream(); });
  add("removeStream", [](Device& device, Call call) { device.RemoveStream(ToUint32(call[0])); });
  add("switchStream", [](Device& device, Call call) { device.queue.Switch(device.StreamOf(ToUint32(call[0]))); });
  add("addEvent", [](Device& device, Call) {
    const auto event = std::make_shared<Event>(Event::kTimed);
    event->Record(device.queue.stream());
    return device.events.Add(event);
  });
  add("removeEvent", [](Device& device, Call call) { device.events.Remove(ToUint32(call[0])); });
  add("delayUntil",
      [](Device& device, Call call) { device.events.Get(ToUint32(call[0])).Delay(device.queue.stream()); });
  add("eventDone", [](Device& device, Call call) { return device.events.Get(ToUint32(call[0])).Done(); });
  add("awaitEvent", [](Device& device, Call call) {
    return device.Await([event = device.events.Share(ToUint32(call[0]))] { event->Wait(); });
  });
  add("elapsed", [](Device& device, Call call) {
    const auto start = device.events.Share(ToUint32(call[0])), end = device.events.Share(ToUint32(call[1]));
    const auto milliseconds = std::make_shared<float>();
    return device.waiter.Add(
        [=, context = device.context] {
          CU(cuCtxSetCurrent, context);
          start->Wait();
          end->Wait();
          CU(cuEventElapsedTime, milliseconds.get(), start->get(), end->get());
        },
        [milliseconds](Napi::Env env) { return Napi::Number::New(env, *milliseconds); });
  });
}

}  // namespace

Napi::Object OpenDevice(Napi::Env env, int card) {
  const cu::Context context = PrimaryContext(card);
  CU(cuCtxSetCurrent, context);
  const auto session = std::make_shared<Session>(env, card, context);
  Napi::Object target = Napi::Object::New(env);
  const Exporter add(target, session);
  ExportMemory(add);
  ExportArrays(add);
  ExportPrograms(add);
  ExportLibraries(add);
  ExportNccl(add);
  ExportQueue(add);
  Export(target, "close", [session](Call) {
    const std::unique_ptr<Device> device = std::move(session->device);
    if (!device) return;
    driver.cuCtxSetCurrent(device->context);
    device->waiter.Close();
  });
  return target;
}

}  // namespace custos
