// One opened device: its memory, programs and queue, under handles. src/addon.ts describes each method.
#pragma once

#include <napi.h>

#include <vector>

#include "custos/handle_table.h"
#include "custos/loan.h"
#include "custos/waiter.h"
#include "queue.h"

namespace custos::opencl {

class Context {
 public:
  Context(Napi::Env env, Device device);
  ~Context();

  using Call = const Napi::CallbackInfo&;
  Napi::Value Alloc(Call call);
  Napi::Value IsAligned(Call call);
  Napi::Value UseHostMemory(Call call);
  Napi::Value Free(Call call);
  Napi::Value Write(Call call);
  Napi::Value Read(Call call);
  Napi::Value Map(Call call);
  Napi::Value Unmap(Call call);
  Napi::Value Build(Call call);
  Napi::Value BuildAsync(Call call);
  Napi::Value Binary(Call call);
  Napi::Value KernelNames(Call call);
  Napi::Value CreateKernel(Call call);
  Napi::Value DropProgram(Call call);
  Napi::Value DropKernel(Call call);
  Napi::Value GroupLimit(Call call);
  Napi::Value Signature(Call call);
  Napi::Value SetLaunches(Call call);
  Napi::Value Run(Call call);
  Napi::Value RunTimed(Call call);
  Napi::Value Sync(Call call);
  Napi::Value Finish(Call call);

  // Settles the pending promises and detaches what is mapped. Only from a call made by JS.
  void Close();

 private:
  struct Memory {
    // Before `buffer`, so that it is dropped after it.
    Napi::ObjectReference host;
    Owned<cl_mem> buffer;
    size_t size;
  };
  struct Mapping {
    std::shared_ptr<Memory> memory;
    void* address;
    Loan loan;
  };
  struct Kernel {
    Owned<cl_kernel> kernel;
    uint32_t parameters;
  };

  // Adds each launch's event to `events` unless that is null.
  void Enqueue(uint64_t words, std::vector<Event>* events);
  Napi::Value After(Event event, Waiter::Finish finish);

  // Members go in reverse order: the waits end, then the queue drains, and only then is memory released.
  Device device_;
  Owned<cl_context> context_;
  HandleTable<Memory> memory_{"memory"};
  // A build in the background may end after the context.
  const std::shared_ptr<HandleTable<_cl_program>> programs_ = std::make_shared<HandleTable<_cl_program>>("program");
  HandleTable<Kernel> kernels_{"kernel"};
  std::vector<Mapping> mappings_;
  Napi::Reference<Napi::ArrayBuffer> launches_;
  Queue queue_;
  Waiter waiter_;
};

}  // namespace custos::opencl
