// The driver, loaded once a process: checked calls, and owners of its simplest objects.
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include "driver_api.h"

namespace custos {

// Filled in by LoadDriver, before anything else here is used.
extern cu::Api driver;

// Loads and initialises the driver. After one success it does nothing.
void LoadDriver(const std::string& path);

// The card's primary context. It is kept for the life of the process, since making one takes a third of a second.
cu::Context PrimaryContext(int card);

// Throws a CodedError that carries the driver's name for the result.
[[noreturn]] void Fail(cu::Result result, const char* call);

inline void Check(cu::Result result, const char* call) {
  if (result != cu::kSuccess) Fail(result, call);
}

#define CU(function, ...) ::custos::Check(::custos::driver.function(__VA_ARGS__), #function)

// Failures to destroy are ignored: they happen only once the context is lost, which other calls report.
template <auto Destroy>
struct DestroyWith {
  template <typename Handle>
  void operator()(Handle handle) const {
    (driver.*Destroy)(handle);
  }
};

template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyWith<Destroy>>;

using OwnedStream = Owned<cu::Stream, &cu::Api::cuStreamDestroy_v2>;
using OwnedGraph = Owned<cu::Graph, &cu::Api::cuGraphDestroy>;

OwnedStream NewStream();

class Event {
 public:
  enum Timing { kUntimed, kTimed };

  explicit Event(Timing timing = kUntimed);
  cu::Event get() const { return event_.get(); }
  void Record(cu::Stream stream) const { CU(cuEventRecord, get(), stream); }
  // Makes the stream's later work wait for this event.
  void Delay(cu::Stream stream) const { CU(cuStreamWaitEvent, stream, get(), 0); }
  bool Done() const;
  // Blocks this thread. Returns at once if the event was never recorded.
  void Wait() const;

 private:
  Owned<cu::Event, &cu::Api::cuEventDestroy_v2> event_;
};

}  // namespace custos
