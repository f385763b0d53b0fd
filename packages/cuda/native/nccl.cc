// Collectives through NCCL, which is optional.
#include <cstring>

#include "custos/promise.h"
#include "custos/shared_library.h"
#include "exporter.h"

namespace custos {
namespace {

struct UniqueId {
  char bytes[128];
};
using Comm = struct CommTag*;
constexpr int kSum = 0, kMax = 2;

#define CUSTOS_NCCL_FUNCTIONS(X)                                               \
  X(ncclGetUniqueId, UniqueId*)                                                \
  X(ncclCommInitRank, Comm*, int, UniqueId, int)                               \
  X(ncclGroupStart, void)                                                      \
  X(ncclGroupEnd, void)                                                        \
  X(ncclAllReduce, const void*, void*, size_t, int, int, Comm, cu::Stream)     \
  X(ncclReduceScatter, const void*, void*, size_t, int, int, Comm, cu::Stream) \
  X(ncclAllGather, const void*, void*, size_t, int, Comm, cu::Stream)          \
  X(ncclBroadcast, const void*, void*, size_t, int, int, Comm, cu::Stream)     \
  X(ncclSend, const void*, size_t, int, int, Comm, cu::Stream)                 \
  X(ncclRecv, void*, size_t, int, int, Comm, cu::Stream)

#define NCCL(owner, name, ...) (owner).Check((owner).name(__VA_ARGS__), #name)

}  // namespace

// `comm` ends with the process. ncclCommDestroy waits for the machine's other ranks, which would hang one that has
// failed alone, and ncclCommAbort drops what they have yet to receive.
class Communicator {
 public:
  explicit Communicator(const std::string& path) {
    const SharedLibrary library(path);
#define X(name, ...) library.Bind(name, #name);
    CUSTOS_NCCL_FUNCTIONS(X)
#undef X
    library.Bind(error_string_, "ncclGetErrorString");
  }

  void Check(int status, const char* call) const {
    if (status != 0) throw CodedError("NCCL", std::string(call) + ": " + error_string_(status));
  }

#define X(name, ...) int (*name)(__VA_ARGS__);
  CUSTOS_NCCL_FUNCTIONS(X)
#undef X
  Comm comm = nullptr;

 private:
  const char* (*error_string_)(int);
};

namespace {

class Collective : public LibraryCall {
 public:
  Collective(std::shared_ptr<Communicator> nccl, const Napi::Object& given)
      : nccl_(std::move(nccl)),
        action_(ToText(given.Get("action"))),
        type_(ToUint32(given.Get("type"))),
        count_(ToSize(given.Get("count"))),
        peers_(ToVector(given.Get("peers"), ToUint32)) {
    bytes_ = ToVector(given.Get("bytes"), [](const Napi::Value& bytes) { return ToSize(bytes); });
    bytes_.resize(3);
  }

  void Run(const uint64_t* addresses, cu::Stream stream) const override {
    const Communicator& n = *nccl_;
    void *const in = reinterpret_cast<void*>(addresses[0]), *const out = reinterpret_cast<void*>(addresses[1]);
    if (action_ == "gather") return NCCL(n, ncclAllGather, in, out, count_, type_, n.comm, stream);
    if (action_ == "scatter") return NCCL(n, ncclReduceScatter, in, out, count_, type_, kSum, n.comm, stream);
    if (action_ == "broadcast") return NCCL(n, ncclBroadcast, in, out, count_, type_, peers_.at(0), n.comm, stream);
    if (action_ != "exchange")
      return NCCL(n, ncclAllReduce, in, out, count_, type_, action_ == "max" ? kMax : kSum, n.comm, stream);
    const int to = peers_.at(0), from = peers_.at(1);
    n.Check(n.ncclGroupStart(), "ncclGroupStart");
    const int sent = n.ncclSend(in, count_, type_, to, n.comm, stream);
    const int received = n.ncclRecv(out, count_, type_, from, n.comm, stream);
    n.Check(n.ncclGroupEnd(), "ncclGroupEnd");
    n.Check(sent ? sent : received, "ncclSend and ncclRecv");
  }

 private:
  const std::shared_ptr<Communicator> nccl_;
  const std::string action_;
  const int type_;
  const size_t count_;
  const std::vector<uint32_t> peers_;
};

const std::shared_ptr<Communicator>& NcclOf(const Device& device) {
  if (!device.libraries->nccl) throw std::logic_error("NCCL is not loaded");
  return device.libraries->nccl;
}

}  // namespace

void ExportNccl(const Exporter& add) {
  add("loadNccl",
      [](Device& device, Call call) { device.libraries->nccl = std::make_shared<Communicator>(ToText(call[0])); });
  add("newNcclId", [](Device& device, Call call) {
    Napi::Uint8Array id = Napi::Uint8Array::New(call.Env(), sizeof(UniqueId));
    NCCL(*NcclOf(device), ncclGetUniqueId, reinterpret_cast<UniqueId*>(id.Data()));
    return id;
  });
  add("connectNccl", [](Device& device, Call call) {
    const Bytes given = ToBytes(call[0]);
    UniqueId id;
    CheckRange(0, sizeof id, given.size);
    std::memcpy(&id, given.data, sizeof id);
    const auto connect = [nccl = NcclOf(device), context = device.context, id, rank = ToUint32(call[1]),
                          size = ToUint32(call[2])] {
      CU(cuCtxSetCurrent, context);
      Comm comm = nullptr;
      NCCL(*nccl, ncclCommInitRank, &comm, size, id, rank);
      nccl->comm = comm;
    };
    return InBackground(call.Env(), connect, [](Napi::Env env) { return env.Undefined(); });
  });
  add("addCollective", [](Device& device, Call call) {
    return device.calls.Add(std::make_shared<Collective>(NcclOf(device), call[0].As<Napi::Object>()));
  });
  add("removeCollective", [](Device& device, Call call) { device.calls.Remove(ToUint32(call[0])); });
}

}  // namespace custos
