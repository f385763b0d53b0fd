#include "engine.h"

#include <custos/arguments.h>

#include <cstring>
#include <utility>

namespace custos {
namespace {

// Anything that is no handle becomes 0, which names nothing.
uint32_t ToHandle(double value) {
  const uint32_t handle = value >= 1 && value <= INT32_MAX ? static_cast<uint32_t>(value) : 0;
  return handle == value ? handle : 0;
}

// A 64-bit integer comes as its bits, and any other scalar as a number.
uint64_t ScalarBits(const double& word, DType type) {
  uint64_t bits = 0;
  if (type == DType::kF32) {
    const auto single = static_cast<float>(word);
    std::memcpy(&bits, &single, sizeof single);
  } else if (RegisterBytes(type) == sizeof bits) {
    std::memcpy(&bits, &word, sizeof bits);
  } else if (word >= INT32_MIN && word <= UINT32_MAX) {
    bits = type == DType::kBool ? word != 0 : static_cast<uint32_t>(static_cast<int64_t>(word));
  } else {
    throw std::out_of_range("the scalar " + std::to_string(word) + " does not fit 32 bits");
  }
  return bits;
}

std::unique_ptr<Program> CompileKernel(Kernel kernel, Machine machine) {
  switch (kernel.kind) {
    case Kind::kReduce:
      return CompileReduce(kernel, machine);
    case Kind::kScan:
      return CompileScan(kernel, machine);
    case Kind::kSort:
      return CompileSort(kernel, machine);
    case Kind::kGemm:
      return CompileGemm(kernel, machine);
    case Kind::kQuantizedGemm:
      return CompileQuantizedGemm(kernel, machine);
    case Kind::kConv:
      return CompileConv(kernel, machine);
    case Kind::kAttention:
      return CompileAttention(kernel, machine);
    case Kind::kAttentionGrad:
      return CompileAttentionGrad(kernel, machine);
    case Kind::kFactorize:
      return CompileFactorize(kernel, machine);
    case Kind::kFft:
      return CompileFft(kernel, machine);
    case Kind::kMap:
    case Kind::kScatter:
      return CompileMap(std::move(kernel), machine);
    default:
      throw std::invalid_argument("the engine does not run this kind of kernel");
  }
}

}  // namespace

Memory::Memory(Napi::Env env, size_t bytes) : env_(env), block_(bytes), data_(block_.data()), size_(bytes) {
  int64_t total = 0;
  napi_adjust_external_memory(env_, static_cast<int64_t>(size_), &total);
}

Memory::Memory(Napi::ArrayBuffer adopted)
    : env_(adopted.Env()),
      adopted_(Napi::Persistent(adopted)),
      data_(static_cast<char*>(adopted.Data())),
      size_(adopted.ByteLength()) {}

Memory::~Memory() {
  int64_t total = 0;
  napi_adjust_external_memory(env_, -static_cast<int64_t>(block_.size()), &total);
}

char* Memory::At(uint64_t offset, uint64_t length) const {
  CheckRange(offset, length, size_);
  return data_ + offset;
}

void Memory::Release(std::shared_ptr<Memory> memory) {
  if (memory.use_count() > 1 || memory->adopted_.IsEmpty()) return;
  napi_detach_arraybuffer(memory->env_, memory->adopted_.Value());
}

Engine::Engine(Napi::Env env, const Primitives& primitives, size_t threads, bool background)
    : env_(env),
      primitives_(primitives),
      pool_(threads),
      background_(background ? std::make_unique<Background>(env) : nullptr) {}

std::shared_ptr<Memory> Engine::NewMemory(size_t bytes) {
  if (background_) background_->MakeRoom();
  return std::make_shared<Memory>(env_, bytes);
}

size_t Engine::Free(uint32_t handle) {
  if (!memories_.Has(handle)) return 0;
  std::shared_ptr<Memory> memory = memories_.Share(handle);
  memories_.Remove(handle);
  frees_++;
  const size_t bytes = memory->size();
  background_ ? background_->Retire(std::move(memory)) : Memory::Release(std::move(memory));
  return bytes;
}

Engine::Binding Engine::BindingOf(double handle) const {
  Memory& memory = memories_.Get(ToHandle(handle));
  return {handle, &memory, memory.data(), memory.size()};
}

void Engine::Use(Memory& memory) const {
  if (background_) memory.last_use = background_->queue().last() + 1;
}

const std::shared_ptr<Memory>& Engine::Idle(uint32_t handle) {
  const std::shared_ptr<Memory>& memory = memories_.Share(handle);
  if (background_) {
    // A call that threw has marked its memory for a task that it did not add.
    Queue& queue = background_->queue();
    queue.Await(std::min(memory->last_use, queue.last()));
    queue.Check();
  }
  return memory;
}

void Engine::Write(uint32_t handle, uint64_t offset, const char* from, size_t bytes) {
  Memory& memory = memories_.Get(handle);
  char* const to = memory.At(offset, bytes);
  if (!background_ || background_->queue().HasEnded(memory.last_use)) return CopyNow(to, from, bytes);
  std::shared_ptr<Memory> staged = NewMemory(bytes);
  CopyNow(staged->data(), from, bytes);
  Use(memory);
  staged->last_use = background_->queue().Add([this, to, data = staged->data(), bytes] { Copy(to, data, bytes); });
  background_->Retire(std::move(staged));
}

void Engine::ReadNow(uint32_t handle, uint64_t offset, Napi::ArrayBuffer to) {
  CopyNow(static_cast<char*>(to.Data()), Idle(handle)->At(offset, to.ByteLength()), to.ByteLength());
}

Napi::Promise Engine::ReadLater(uint32_t handle, uint64_t offset, Napi::ArrayBuffer to) {
  const size_t bytes = to.ByteLength();
  Memory& memory = memories_.Get(handle);
  const char* const from = memory.At(offset, bytes);
  Use(memory);
  const auto held = std::make_shared<Napi::Reference<Napi::ArrayBuffer>>(Napi::Persistent(to));
  return background_->After([this, data = static_cast<char*>(to.Data()), from, bytes] { Copy(data, from, bytes); },
                            [held](Napi::Env) { return held->Value(); });
}

void Engine::CopyNow(char* to, const char* from, size_t bytes) {
  // The data may be a lent view of this very memory.
  const bool overlaps = from < to + bytes && to < from + bytes;
  if (!background_ && !overlaps) return Copy(to, from, bytes);
  if (bytes > 0) std::memmove(to, from, bytes);
}

void Engine::Copy(char* to, const char* from, size_t bytes) {
  const auto count = static_cast<int64_t>(bytes);
  if (count == 0) return;
  pool_.RunRanges(count, pool_.TasksFor(static_cast<double>(bytes) / 4, count), 0,
                  [&](int64_t begin, int64_t end, Worker) { std::memcpy(to + begin, from + begin, end - begin); });
}

uint32_t Engine::Compile(const double* words, size_t count) {
  Kernel kernel = DecodeKernel(words, count);
  auto compiled = std::make_shared<Compiled>();
  compiled->spans = SpansOf(kernel);
  for (const Operand& operand : kernel.operands) compiled->element_bytes.push_back(StoredBytes(operand.dtype));
  if (kernel.checks > 0) {
    compiled->spans.push_back({0, kernel.checks * int64_t{sizeof(uint32_t)}});
    compiled->element_bytes.push_back(sizeof(uint32_t));
  }
  compiled->scalars = kernel.scalars;
  compiled->program = CompileKernel(std::move(kernel), {primitives_, pool_});
  compiled->scratch_bytes = compiled->program->ScratchBytes();
  return programs_.Add(std::move(compiled));
}

void Engine::Bind(Launch& launch, const Compiled& compiled, size_t operand, const Binding& memory,
                  double byte_offset) const {
  Use(*memory.memory);
  const Span span = compiled.spans[operand];
  const auto size = static_cast<int64_t>(memory.size);
  const int64_t offset = byte_offset >= 0 && byte_offset <= 0x1p53 ? static_cast<int64_t>(byte_offset) : -1;
  const bool whole =
      static_cast<double>(offset) == byte_offset && (offset & (compiled.element_bytes[operand] - 1)) == 0;
  if (!whole || offset + span.begin < 0 || offset + span.end > size) {
    throw std::out_of_range("operand " + std::to_string(operand) + " at byte " + std::to_string(byte_offset) +
                            " does not lie in whole elements within its " + std::to_string(size) + " bytes");
  }
  launch.operands[operand] = memory.data + offset;
  launch.limits[operand] = memory.data + size;
  // Where a kernel has fault words, they are bound last.
  launch.faults = reinterpret_cast<uint32_t*>(launch.operands[operand]);
}

char* Engine::Scratch(const Compiled& compiled, const Binding& memory) const {
  Use(*memory.memory);
  CheckRange(0, compiled.scratch_bytes, memory.size);
  return memory.data;
}

void Engine::Run(const Compiled& compiled, Launch& launch, Batch& batch) const {
  if (!background_) return compiled.program->Run(launch);
  batch.Add(compiled.program, launch, compiled.spans.size(), compiled.scalars.size());
}

bool Engine::End(const Launch& launch, Batch& batch) {
  if (background_) background_->Start(std::move(batch));
  return !background_ && !launch.failed;
}

bool Engine::Submit(const double* command) {
  const Compiled& compiled = programs_.Get(ToHandle(*command++));
  Launch launch;
  launch.scratch = compiled.scratch_bytes == 0 ? nullptr : Scratch(compiled, BindingOf(*command));
  command++;
  for (size_t i = 0; i < compiled.spans.size(); i++, command += 2) {
    Bind(launch, compiled, i, BindingOf(command[0]), command[1] * static_cast<double>(compiled.element_bytes[i]));
  }
  for (size_t i = 0; i < compiled.scalars.size(); i++) launch.scalars[i] = ScalarBits(command[i], compiled.scalars[i]);
  Batch batch;
  Run(compiled, launch, batch);
  return End(launch, batch);
}

uint32_t Engine::Record(const double* words, size_t count) {
  const double* const end = words + count;
  const auto next = [&] {
    if (words == end) throw std::invalid_argument("a recorded command is incomplete");
    return *words++;
  };
  auto recording = std::make_shared<Recording>();
  while (words < end) {
    Recorded command{programs_.Share(ToHandle(next())), ToSize(next()), {}, {}, {}};
    for (const size_t bytes : command.compiled->element_bytes) {
      command.bindings.push_back(ToSize(next()));
      const double offset = next();
      const auto distance = static_cast<int64_t>(ToSize(std::abs(offset)) * bytes);
      command.offsets.push_back(offset < 0 ? -distance : distance);
    }
    for (size_t i = 0; i < command.compiled->scalars.size(); i++) command.scalars.push_back(ToSize(next()));
    recording->commands.push_back(std::move(command));
  }
  return recordings_.Add(std::move(recording));
}

bool Engine::Replay(uint32_t handle, const double* arguments, size_t count) {
  if (count == 0) throw std::invalid_argument("a replay has no arguments");
  const size_t bindings = ToSize(arguments[0]);
  CheckRange(1, 2 * bindings, count);
  const double* const scalars = arguments + 1 + 2 * bindings;
  Recording& recording = recordings_.Get(handle);
  if (std::exchange(recording.frees, frees_) != frees_) recording.bindings.clear();
  recording.bindings.resize(bindings);
  const auto binding = [&](size_t place) -> const Binding& {
    if (place >= bindings) throw std::out_of_range("a replay lacks binding " + std::to_string(place));
    Binding& known = recording.bindings[place];
    if (known.handle != arguments[1 + 2 * place]) known = BindingOf(arguments[1 + 2 * place]);
    return known;
  };
  Launch launch;
  Batch batch;
  for (const Recorded& command : recording.commands) {
    const Compiled& compiled = *command.compiled;
    launch.scratch = compiled.scratch_bytes == 0 ? nullptr : Scratch(compiled, binding(command.scratch));
    for (size_t i = 0; i < command.bindings.size(); i++) {
      const size_t place = command.bindings[i];
      const Binding& memory = binding(place);
      Bind(launch, compiled, i, memory, arguments[2 + 2 * place] + static_cast<double>(command.offsets[i]));
    }
    for (size_t i = 0; i < command.scalars.size(); i++) {
      const size_t place = command.scalars[i];
      if (place >= count - 1 - 2 * bindings) throw std::out_of_range("a replay lacks scalar " + std::to_string(place));
      launch.scalars[i] = ScalarBits(scalars[place], compiled.scalars[i]);
    }
    Run(compiled, launch, batch);
  }
  return End(launch, batch);
}

}  // namespace custos
