#include "context.h"

#include <algorithm>
#include <cstring>

#include "program.h"

namespace custos::opencl {

namespace {

// What generated kernels assume of the start of a buffer.
constexpr uintptr_t kBufferAlignment = 16;
// A larger write waits for the queue, which costs less than a second copy of it.
constexpr size_t kMaxStagedBytes = size_t{32} << 20;

// The kinds of argument in a list of launches, as src/launch-list.ts writes them.
enum ArgumentKind : uint32_t { kMemory = 0, kValue = 1, kLocal = 2 };

class WordReader {
 public:
  WordReader(const uint32_t* words, size_t count) : next_(words), left_(count) {}
  bool done() const { return left_ == 0; }
  uint32_t Next() { return *Take(1); }

  const uint32_t* Take(size_t count) {
    if (count > left_) throw std::out_of_range("the list of launches ends inside a launch");
    left_ -= count;
    return std::exchange(next_, next_ + count);
  }

 private:
  const uint32_t* next_;
  size_t left_;
};

bool Aligned(Bytes bytes) { return reinterpret_cast<uintptr_t>(bytes.data) % kBufferAlignment == 0; }

cl_context CreateContext(Device device) {
  const intptr_t properties[] = {CL_CONTEXT_PLATFORM, reinterpret_cast<intptr_t>(device.platform), 0};
  return CUSTOS_CL_CREATE(clCreateContext, properties, 1, &device.id, nullptr, nullptr);
}

}  // namespace

Context::Context(Napi::Env env, Device device)
    : device_(device), context_(CreateContext(device)), queue_(context_.get(), device.id), waiter_(env) {}

Context::~Context() {
  for (const Mapping& mapping : mappings_) {
    api.clEnqueueUnmapMemObject(queue_.get(), mapping.memory->buffer.get(), mapping.address, 0, nullptr, nullptr);
  }
}

void Context::Close() {
  for (Mapping& mapping : mappings_) mapping.loan.End();
  waiter_.Close();
}

Napi::Value Context::Alloc(Call call) {
  const size_t size = ToSize(call[0]);
  const uint64_t flags = CL_MEM_READ_WRITE | (call[1].ToBoolean() ? CL_MEM_ALLOC_HOST_PTR : 0);
  queue_.LimitBacklog();
  auto memory = std::make_shared<Memory>();
  memory->buffer = Owned<cl_mem>(CUSTOS_CL_CREATE(clCreateBuffer, context_.get(), flags, size, nullptr));
  memory->size = size;
  // Drivers put off the allocation until the first use, so this also makes a refusal show here, where it can be
  // retried.
  const uint32_t zeros[4] = {};
  CUSTOS_CL(clEnqueueFillBuffer, queue_.get(), memory->buffer.get(), zeros, sizeof zeros, 0, size, 0, nullptr, nullptr);
  return Napi::Number::New(call.Env(), memory_.Add(std::move(memory)));
}

Napi::Value Context::IsAligned(Call call) { return Napi::Boolean::New(call.Env(), Aligned(ToBytes(call[0]))); }

Napi::Value Context::UseHostMemory(Call call) {
  const Bytes bytes = ToBytes(call[0]);
  if (!Aligned(bytes)) throw std::invalid_argument("host memory must be aligned to 16 bytes");
  queue_.LimitBacklog();
  auto memory = std::make_shared<Memory>();
  memory->host = Napi::Persistent(call[0].As<Napi::Object>());
  memory->buffer = Owned<cl_mem>(CUSTOS_CL_CREATE(clCreateBuffer, context_.get(),
                                                  CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes.size, bytes.data));
  memory->size = bytes.size;
  return Napi::Number::New(call.Env(), memory_.Add(std::move(memory)));
}

Napi::Value Context::Free(Call call) {
  const uint32_t handle = ToUint32(call[0]);
  const std::shared_ptr<Memory> memory = memory_.Share(handle);
  // The driver keeps its buffer for the work that is queued, but cannot keep a JS array.
  queue_.Retire(queue_.Mark(), memory->host.IsEmpty() ? nullptr : memory, memory->size);
  memory_.Remove(handle);
  queue_.Flush();
  queue_.Reap();
  return {};
}

Napi::Value Context::Write(Call call) {
  const Memory& memory = memory_.Get(ToUint32(call[0]));
  const size_t offset = ToSize(call[1]);
  const Bytes bytes = ToBytes(call[2]);
  CheckRange(offset, bytes.size, memory.size);
  if (bytes.size > kMaxStagedBytes) {
    CUSTOS_CL(clEnqueueWriteBuffer, queue_.get(), memory.buffer.get(), CL_TRUE, offset, bytes.size, bytes.data, 0,
              nullptr, nullptr);
    return {};
  }
  queue_.LimitBacklog();
  auto staged = std::make_shared<std::vector<uint8_t>>(bytes.data, bytes.data + bytes.size);
  cl_event event = nullptr;
  CUSTOS_CL(clEnqueueWriteBuffer, queue_.get(), memory.buffer.get(), CL_FALSE, offset, bytes.size, staged->data(), 0,
            nullptr, &event);
  queue_.Retire(Share(event), std::move(staged), bytes.size);
  queue_.Flush();
  return {};
}

Napi::Value Context::Read(Call call) {
  const Memory& memory = memory_.Get(ToUint32(call[0]));
  const size_t offset = ToSize(call[1]);
  const Bytes bytes = ToBytes(call[2]);
  CheckRange(offset, bytes.size, memory.size);
  auto target = std::make_shared<Napi::ObjectReference>(Napi::Persistent(call[2].As<Napi::Object>()));
  cl_event read = nullptr;
  CUSTOS_CL(clEnqueueReadBuffer, queue_.get(), memory.buffer.get(), CL_FALSE, offset, bytes.size, bytes.data, 0,
            nullptr, &read);
  const Event event = Share(read);
  queue_.Retire(event, std::move(target), 0);
  return After(event, [](Napi::Env env) { return env.Undefined(); });
}

Napi::Value Context::Map(Call call) {
  const std::shared_ptr<Memory> memory = memory_.Share(ToUint32(call[0]));
  const size_t offset = ToSize(call[1]);
  const size_t size = ToSize(call[2]);
  CheckRange(offset, size, memory->size);
  void* address = CUSTOS_CL_CREATE(clEnqueueMapBuffer, queue_.get(), memory->buffer.get(), CL_TRUE,
                                   CL_MAP_READ | CL_MAP_WRITE, offset, size, 0, nullptr, nullptr);
  try {
    mappings_.push_back({memory, address, Loan(call.Env(), address, size, nullptr)});
  } catch (...) {
    api.clEnqueueUnmapMemObject(queue_.get(), memory->buffer.get(), address, 0, nullptr, nullptr);
    throw;
  }
  return mappings_.back().loan.buffer();
}

Napi::Value Context::Unmap(Call call) {
  const auto mapping = std::find_if(mappings_.begin(), mappings_.end(),
                                    [&](const Mapping& entry) { return entry.loan.buffer() == call[0]; });
  if (mapping == mappings_.end()) throw std::invalid_argument("that is not a mapped range");
  mapping->loan.End();
  const Mapping ended = std::move(*mapping);
  mappings_.erase(mapping);
  cl_event event = nullptr;
  CUSTOS_CL(clEnqueueUnmapMemObject, queue_.get(), ended.memory->buffer.get(), ended.address, 0, nullptr, &event);
  queue_.Retire(Share(event), ended.memory, 0);
  queue_.Flush();
  return {};
}

Napi::Value Context::Build(Call call) {
  auto program = CreateProgram(context_.get(), device_.id, call[0]);
  BuildProgram(program.get(), device_.id, call[1].As<Napi::String>());
  return Napi::Number::New(call.Env(), programs_->Add(std::move(program)));
}

Napi::Value Context::BuildAsync(Call call) {
  // A program keeps its OpenCL context alive.
  const std::shared_ptr<_cl_program> program = CreateProgram(context_.get(), device_.id, call[0]);
  const std::string options = call[1].As<Napi::String>();
  return InBackground(
      call.Env(), [program, device = device_.id, options] { BuildProgram(program.get(), device, options); },
      [program, table = std::weak_ptr(programs_)](Napi::Env env) {
        const auto programs = table.lock();
        if (!programs) throw std::logic_error("the device is closed");
        return Napi::Number::New(env, programs->Add(program));
      });
}

Napi::Value Context::Binary(Call call) { return ProgramBinary(call.Env(), &programs_->Get(ToUint32(call[0]))); }

Napi::Value Context::KernelNames(Call call) {
  const cl_program program = &programs_->Get(ToUint32(call[0]));
  return Napi::String::New(call.Env(), QueryText(api.clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES));
}

Napi::Value Context::CreateKernel(Call call) {
  const std::string name = call[1].As<Napi::String>();
  auto kernel = std::make_shared<Kernel>();
  kernel->kernel.reset(CUSTOS_CL_CREATE(clCreateKernel, &programs_->Get(ToUint32(call[0])), name.c_str()));
  kernel->parameters = Query<uint32_t>(api.clGetKernelInfo, kernel->kernel.get(), CL_KERNEL_NUM_ARGS);
  return Napi::Number::New(call.Env(), kernels_.Add(std::move(kernel)));
}

Napi::Value Context::DropProgram(Call call) {
  programs_->Remove(ToUint32(call[0]));
  return {};
}

Napi::Value Context::DropKernel(Call call) {
  kernels_.Remove(ToUint32(call[0]));
  return {};
}

Napi::Value Context::GroupLimit(Call call) {
  const cl_kernel kernel = kernels_.Get(ToUint32(call[0])).kernel.get();
  const auto limit = Query<size_t>(api.clGetKernelWorkGroupInfo, kernel, device_.id, CL_KERNEL_WORK_GROUP_SIZE);
  return Napi::Number::New(call.Env(), static_cast<double>(limit));
}

Napi::Value Context::Signature(Call call) {
  return KernelSignature(call.Env(), kernels_.Get(ToUint32(call[0])).kernel.get(), device_.id);
}

Napi::Value Context::SetLaunches(Call call) {
  if (!call[0].IsArrayBuffer()) throw std::invalid_argument("an ArrayBuffer was expected");
  launches_ = Napi::Persistent(call[0].As<Napi::ArrayBuffer>());
  return {};
}

void Context::Enqueue(uint64_t words, std::vector<Event>* events) {
  if (launches_.IsEmpty()) throw std::logic_error("there is no list of launches");
  Napi::ArrayBuffer list = launches_.Value();
  CheckRange(0, words * sizeof(uint32_t), list.ByteLength());
  WordReader reader(static_cast<const uint32_t*>(list.Data()), words);
  while (!reader.done()) {
    const Kernel& kernel = kernels_.Get(reader.Next());
    size_t global[3];
    size_t local[3];
    for (int axis = 0; axis < 3; axis++) {
      local[axis] = reader.Next();
      global[axis] = local[axis] * reader.Next();
    }
    // Every argument is set anew, since the last launch's may name memory that is gone.
    for (uint32_t i = 0; i < kernel.parameters; i++) {
      const uint32_t kind = reader.Next();
      const size_t number = reader.Next();
      if (kind == kMemory) {
        const cl_mem buffer = memory_.Get(static_cast<uint32_t>(number)).buffer.get();
        CUSTOS_CL(clSetKernelArg, kernel.kernel.get(), i, sizeof buffer, &buffer);
      } else if (kind == kValue) {
        CUSTOS_CL(clSetKernelArg, kernel.kernel.get(), i, number, reader.Take((number + 3) / 4));
      } else if (kind == kLocal) {
        CUSTOS_CL(clSetKernelArg, kernel.kernel.get(), i, number, nullptr);
      } else {
        throw std::invalid_argument("the list of launches has an unknown kind of argument");
      }
    }
    cl_event event = nullptr;
    CUSTOS_CL(clEnqueueNDRangeKernel, queue_.get(), kernel.kernel.get(), 3, nullptr, global, local, 0, nullptr,
              events ? &event : nullptr);
    if (events) events->push_back(Share(event));
    queue_.LimitLaunches();
  }
}

Napi::Value Context::Run(Call call) {
  Enqueue(ToUint32(call[0]), nullptr);
  queue_.Flush();
  return {};
}

Napi::Value Context::RunTimed(Call call) {
  std::vector<Event> events;
  Enqueue(ToUint32(call[0]), &events);
  return After(queue_.Mark(), [events](Napi::Env env) {
    uint64_t nanoseconds = 0;
    for (const Event& event : events) {
      nanoseconds += Query<uint64_t>(api.clGetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_END) -
                     Query<uint64_t>(api.clGetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_START);
    }
    return Napi::Number::New(env, static_cast<double>(nanoseconds) / 1e6);
  });
}

Napi::Value Context::Sync(Call) {
  return After(queue_.Mark(), [](Napi::Env env) { return env.Undefined(); });
}

Napi::Value Context::Finish(Call) {
  queue_.Finish();
  return {};
}

Napi::Value Context::After(Event event, Waiter::Finish finish) {
  queue_.Flush();
  return waiter_.Add([event] { Await(event.get()); },
                     [this, finish = std::move(finish)](Napi::Env env) {
                       const Napi::Value value = finish(env);
                       queue_.Reap();
                       return value;
                     });
}

}  // namespace custos::opencl
