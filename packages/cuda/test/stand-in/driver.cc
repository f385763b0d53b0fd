// A stand-in for libcuda, so that the addon's own logic is tested where there is no card. Its memory is the host's, its
// copies happen at once, and its kernels do nothing. It is compiled twice: with DEFAULTS, every function just succeeds.
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "../../native/driver_api.h"

using namespace custos::cu;

extern "C" {
#ifdef DEFAULTS
#define X(name, ...) \
  __attribute__((weak)) Result name(__VA_ARGS__) { return kSuccess; }
CUSTOS_DRIVER_FUNCTIONS(X)
#else
// Tests read these as the card's attributes from 1000 on. Asking for one also ends the running kernel.
enum {
  kLiveBlocks,
  kInstances,
  kPatches,
  kGraphLaunches,
  kManagedBlocks,
  kLaunches,
  kRecordsOnDefault,
  kWaitsOnDefault,
  kCounters
};
static std::atomic<int> counters[kCounters];
static std::atomic<Result> fault;
// A launch of one thread keeps the card busy for a millisecond for each byte of shared memory. This grid faults.
static std::atomic<std::chrono::steady_clock::time_point> busy_until;
constexpr unsigned kFaultingGrid = 666;
constexpr size_t kCardBytes = 64 << 20;

struct Allocation {
  size_t bytes;
  int memory_type;
  unsigned long long id;
};
// By their starts. Never destroyed, since the addon may free memory as the process ends.
static auto& allocations = *new std::map<Address, Allocation>;
static std::mutex allocations_mutex;

static Result Allocate(void* result, size_t bytes, int memory_type = 2) {
  if (bytes > kCardBytes) return 2;
  counters[kLiveBlocks]++;
  if (posix_memalign(static_cast<void**>(result), 256, bytes)) return 2;
  const std::lock_guard<std::mutex> lock(allocations_mutex);
  static unsigned long long last_id;
  allocations[*static_cast<Address*>(result)] = {bytes, memory_type, ++last_id};
  // The driver promises nothing of new memory.
  return std::memset(*static_cast<void**>(result), 0xa5, bytes), kSuccess;
}
static Result Free(Address address) {
  counters[kLiveBlocks]--;
  const std::lock_guard<std::mutex> lock(allocations_mutex);
  allocations.erase(address);
  std::free(reinterpret_cast<void*>(address));
  return kSuccess;
}
static Result Name(void* result) {
  static std::atomic<Address> last;
  *static_cast<Address*>(result) = ++last;
  return kSuccess;
}
static Result Finish() {
  while (std::chrono::steady_clock::now() < busy_until.load())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return fault;
}

Result cuDriverGetVersion(int* version) { return *version = 13000, kSuccess; }
Result cuDeviceGetCount(int* count) { return *count = 1, kSuccess; }
Result cuDeviceGet(int* card, int) { return *card = 0, kSuccess; }
Result cuDeviceGetName(char* name, int, int) { return std::strcpy(name, "Stand-in"), kSuccess; }
Result cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = 2 * kCardBytes, kSuccess; }
Result cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = kCardBytes, cuDeviceTotalMem_v2(total, 0); }
Result cuGetErrorName(Result result, const char** name) {
  return *name = result == 2 ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_ILLEGAL_ADDRESS", kSuccess;
}
Result cuDeviceGetAttribute(int* value, int attribute, int) {
  if (attribute >= 1000) busy_until = std::chrono::steady_clock::now();
  int card[100] = {0, 1024, 1024, 1024, 64, INT32_MAX, 65535, 65535, 49152, 0, 32};
  const char* chosen = std::getenv("STAND_IN_ARCHITECTURE");
  const int architecture = chosen ? std::atoi(chosen) : 90;
  card[16] = 132, card[75] = architecture / 10, card[76] = architecture % 10;
  card[89] = 1, card[kDeviceMaxSharedOptIn] = architecture >= 90 ? 232448 : architecture >= 80 ? 101376 : 65536;
  return *value = attribute >= 1000 ? counters[attribute - 1000].load() : card[attribute], kSuccess;
}
Result cuFuncGetAttribute(int* value, int attribute, Function) { return *value = attribute ? 0 : 1024, kSuccess; }

Result cuDevicePrimaryCtxRetain(Context* context, int) { return Name(context); }
Result cuStreamCreate(Stream* stream, unsigned) { return Name(stream); }
Result cuEventCreate(Event* event, unsigned) { return Name(event); }
Result cuMemPoolCreate(Pool* pool, const PoolProperties*) { return Name(pool); }
Result cuModuleLoadDataEx(Module* module, const void*, unsigned, int*, void**) { return Name(module); }
Result cuGraphCreate(Graph* graph, unsigned) { return Name(graph); }
Result cuGraphInstantiateWithFlags(GraphExec* exec, Graph, unsigned long long) {
  return counters[kInstances]++, Name(exec);
}
Result cuGraphExecKernelNodeSetParams_v2(GraphExec, GraphNode, const KernelNode*) { return counters[kPatches]++, 0; }
Result cuGraphLaunch(GraphExec, Stream) { return counters[kGraphLaunches]++, fault; }

Result cuMemAlloc_v2(Address* address, size_t bytes) { return Allocate(address, bytes); }
Result cuMemAllocManaged(Address* address, size_t bytes, unsigned) {
  return counters[kManagedBlocks]++, Allocate(address, bytes);
}
Result cuMemHostAlloc(void** address, size_t bytes, unsigned) { return Allocate(address, bytes, kMemoryHost); }
Result cuMemAllocFromPoolAsync(Address* address, size_t bytes, Pool, Stream) {
  return bytes > kCardBytes / 2 ? 2 : Allocate(address, bytes);
}
Result cuMemFree_v2(Address address) { return Free(address); }
Result cuMemFreeAsync(Address address, Stream) { return Free(address); }
Result cuMemFreeHost(void* address) { return Free(reinterpret_cast<Address>(address)); }
Result cuMemHostGetDevicePointer_v2(Address* address, void* host, unsigned) {
  return *address = reinterpret_cast<Address>(host), kSuccess;
}
Result cuPointerGetAttributes(unsigned count, int* attributes, void** values, Address address) {
  const std::lock_guard<std::mutex> lock(allocations_mutex);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin() || (--found, address >= found->first + found->second.bytes)) return kSuccess;
  const auto& [start, allocation] = *found;
  for (unsigned i = 0; i < count; i++) {
    auto* const wide = static_cast<Address*>(values[i]);
    if (attributes[i] == kPointerMemoryType) *static_cast<int*>(values[i]) = allocation.memory_type;
    if (attributes[i] == kPointerBufferId) *wide = allocation.id;
    if (attributes[i] == kPointerDeviceAddress) *wide = address;
    if (attributes[i] == kPointerRangeStart) *wide = start;
    if (attributes[i] == kPointerRangeSize) *wide = allocation.bytes;
  }
  return kSuccess;
}
Result cuMemsetD8Async(Address to, unsigned char value, size_t bytes, Stream) {
  return std::memset(reinterpret_cast<void*>(to), value, bytes), fault;
}
Result cuMemcpyAsync(Address to, Address from, size_t bytes, Stream) {
  return std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes), fault;
}

Result cuLaunchKernelEx(const LaunchConfig* config, Function, void**, void**) {
  counters[kLaunches]++;
  const std::chrono::milliseconds busy(config->block[0] == 1 ? config->shared_bytes : 0);
  busy_until = std::chrono::steady_clock::now() + busy;
  return config->grid[0] == kFaultingGrid ? fault.exchange(700) : fault.load();
}
Result cuEventRecord(Event, Stream stream) { return counters[kRecordsOnDefault] += !stream, kSuccess; }
Result cuStreamWaitEvent(Stream stream, Event, unsigned) { return counters[kWaitsOnDefault] += !stream, kSuccess; }
Result cuStreamQuery(Stream) { return fault; }
Result cuEventQuery(Event) { return std::chrono::steady_clock::now() < busy_until.load() ? kNotReady : fault.load(); }
Result cuStreamSynchronize(Stream) { return Finish(); }
#endif
}
