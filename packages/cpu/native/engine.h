// One device: its threads, memory and programs. Every handle and range from JS is checked here.
#pragma once

#include <custos/handle_table.h>
#include <napi.h>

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
  // Frees an adopted buffer now, rather than when it is collected. This calls into JS.
  void Detach();

 private:
  Napi::Env env_;
  Block block_;
  Napi::Reference<Napi::ArrayBuffer> adopted_;
  char* data_;
  size_t size_;
};

class Engine {
 public:
  Engine(const Primitives& primitives, size_t threads) : primitives_(primitives), pool_(threads) {}

  HandleTable<Memory>& memories() { return memories_; }
  // Parallel where that pays.
  void Copy(char* to, const char* from, size_t bytes);

  uint32_t Compile(const double* words, size_t count);
  size_t ScratchBytes(uint32_t program) const { return programs_.Get(program).scratch_bytes; }
  void DropProgram(uint32_t program) { programs_.Remove(program); }

  // These read the layouts that src/native/addon.ts describes, and say whether every check passed.
  bool Submit(const double* command);
  uint32_t Record(const double* words, size_t count);
  bool Replay(uint32_t recording, const double* arguments, size_t count);
  void DropRecording(uint32_t recording) { recordings_.Remove(recording); }

 private:
  struct Compiled {
    std::unique_ptr<Program> program;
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

  void Bind(Launch& launch, const Compiled& compiled, size_t operand, double handle, double byte_offset) const;
  void BindScratch(Launch& launch, const Compiled& compiled, double handle) const;

  const Primitives& primitives_;
  ThreadPool pool_;
  HandleTable<Memory> memories_{"memory"};
  HandleTable<Compiled> programs_{"program"};
  HandleTable<std::vector<Recorded>> recordings_{"recording"};
};

// The most numbers in one command.
constexpr size_t kCommandWords = 2 + 2 * kMaxOperands + kMaxScalars;

}  // namespace custos
