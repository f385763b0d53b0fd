// One device: its threads, memory and programs. Every handle and range from JS is checked here.
#pragma once

#include <custos/handle_table.h>
#include <napi.h>

#include <cmath>

#include "background.h"
#include "program.h"

namespace custos {

// Memory behind a handle: a block of the engine's, or an adopted ArrayBuffer.
class Memory {
 public:
  Memory(Napi::Env env, size_t bytes);
  explicit Memory(Napi::ArrayBuffer adopted);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  char* data() const { return data_; }
  size_t size() const { return size_; }
  // Throws unless the range lies inside.
  char* At(uint64_t offset, uint64_t length) const;
  // If this is the last holder, frees an adopted buffer now, rather than when it is collected. This calls into JS.
  static void Release(std::shared_ptr<Memory> memory);

  // The last queued task that reads or writes it.
  Queue::Ticket last_use = 0;

 private:
  Napi::Env env_;
  Block block_;
  Napi::Reference<Napi::ArrayBuffer> adopted_;
  char* data_;
  size_t size_;
};

class Engine {
 public:
  Engine(Napi::Env env, const Primitives& primitives, size_t threads, bool background);

  // Null where work ends within its call.
  Background* background() const { return background_.get(); }

  uint32_t Alloc(size_t bytes) { return memories_.Add(NewMemory(bytes)); }
  uint32_t Adopt(Napi::ArrayBuffer buffer) { return memories_.Add(std::make_shared<Memory>(buffer)); }
  size_t Free(uint32_t memory);
  // Blocks until no queued work uses the memory.
  const std::shared_ptr<Memory>& Idle(uint32_t memory);
  void Write(uint32_t memory, uint64_t offset, const char* from, size_t bytes);
  void ReadNow(uint32_t memory, uint64_t offset, Napi::ArrayBuffer to);
  // Only in the background.
  Napi::Promise ReadLater(uint32_t memory, uint64_t offset, Napi::ArrayBuffer to);

  uint32_t Compile(const double* words, size_t count);
  size_t ScratchBytes(uint32_t program) const { return programs_.Get(program).scratch_bytes; }
  void DropProgram(uint32_t program) { programs_.Remove(program); }

  // These read the layouts that src/native/addon.ts describes, and say whether every check is known to have passed.
  bool Submit(const double* command);
  uint32_t Record(const double* words, size_t count);
  bool Replay(uint32_t recording, const double* arguments, size_t count);
  void DropRecording(uint32_t recording) { recordings_.Remove(recording); }

 private:
  struct Compiled {
    std::shared_ptr<const Program> program;
    size_t scratch_bytes;
    std::vector<Span> spans;
    std::vector<size_t> element_bytes;
    std::vector<DType> scalars;
  };

  // Each member but the program is a place in a replay's arguments.
  struct Recorded {
    std::shared_ptr<Compiled> compiled;
    size_t scratch;
    std::vector<size_t> bindings;
    std::vector<int64_t> offsets;
    std::vector<size_t> scalars;
  };

  // What a handle names, so that a warm replay need not look it up among memory that has left the caches.
  struct Binding {
    // Equal to none.
    double handle = NAN;
    Memory* memory = nullptr;
    char* data = nullptr;
    size_t size = 0;
  };

  struct Recording {
    std::vector<Recorded> commands;
    // They hold while no memory is freed.
    std::vector<Binding> bindings;
    uint64_t frees = 0;
  };

  std::shared_ptr<Memory> NewMemory(size_t bytes);
  Binding BindingOf(double handle) const;
  // Notes that the next task uses the memory.
  void Use(Memory& memory) const;
  // Parallel where that pays. Only for the thread that runs programs.
  void Copy(char* to, const char* from, size_t bytes);
  void CopyNow(char* to, const char* from, size_t bytes);
  // In the background, it joins the batch instead, which `End` starts.
  void Run(const Compiled& compiled, Launch& launch, Batch& batch) const;
  bool End(const Launch& launch, Batch& batch);
  void Bind(Launch& launch, const Compiled& compiled, size_t operand, const Binding& memory, double byte_offset) const;
  char* Scratch(const Compiled& compiled, const Binding& memory) const;

  Napi::Env env_;
  const Primitives& primitives_;
  ThreadPool pool_;
  HandleTable<Memory> memories_{"memory"};
  HandleTable<Compiled> programs_{"program"};
  HandleTable<Recording> recordings_{"recording"};
  uint64_t frees_ = 0;
  // Last, so that its work stops before anything is freed.
  std::unique_ptr<Background> background_;
};

// The most numbers in one command.
constexpr size_t kCommandWords = 2 + 2 * kMaxOperands + kMaxScalars;

}  // namespace custos
