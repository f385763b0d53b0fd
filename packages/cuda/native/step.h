// Loaded kernels, and single pieces of work with every handle resolved.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "driver.h"
#include "library_call.h"

namespace custos {

class Kernel {
 public:
  // `image` is PTX, a cubin or a fat binary. `waits` says that, from sm_90 on, it begins with griddepcontrol.wait.
  Kernel(const std::string& image, const std::string& name, bool waits, int card);

  cu::Function function;
  // Whether it may be launched while the kernel before it still runs, which makes a launch a quarter cheaper.
  bool starts_early;
  int max_threads;
  int max_shared_bytes;
  // Absent where the driver is too old to tell.
  std::optional<std::vector<size_t>> parameter_bytes;

 private:
  Owned<cu::Module, &cu::Api::cuModuleUnload> module_;
};

struct Step {
  // In the order of StepKind in commands.ts.
  enum Kind { kLaunch, kCall, kCopy };

  bool operator==(const Step& other) const { return handle == other.handle && words == other.words; }

  void Run(cu::Stream stream) const;
  // A launch as the driver takes it. Valid until the next call on this thread.
  cu::KernelNode AsNode() const;

  Kind kind;
  // Of the kernel or the call. The pointer to it is valid only during the call that decoded the step.
  uint32_t handle;
  const Kernel* kernel;
  const LibraryCall* call;
  // A launch's grid, block and shared bytes, which are the same in every replay of a graph.
  std::array<unsigned, 7> geometry;
  // How many of the words begin an argument of a launch. The last argument may take several.
  size_t arguments;
  // A launch's arguments; a call's operands; or a copy's target, source and length.
  std::vector<uint64_t> words;
};

}  // namespace custos
