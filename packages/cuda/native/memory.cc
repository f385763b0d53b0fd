#include "memory.h"

namespace custos {

Memory::Memory(cu::Context context, Kind kind, size_t bytes) : context_(context), kind_(kind), end_(bytes) {
  switch (kind) {
    case kDevice:
      CU(cuMemAlloc_v2, &base_, bytes);
      break;
    case kManaged:
      CU(cuMemAllocManaged, &base_, bytes, cu::kAttachGlobal);
      host_ = reinterpret_cast<void*>(base_);
      break;
    case kPageLocked:
      // With unified addressing, which every 64-bit process has, the device uses the host's address.
      CU(cuMemHostAlloc, &host_, bytes, cu::kHostPortable | cu::kHostDeviceMap);
      base_ = reinterpret_cast<cu::Address>(host_);
      break;
    default:
      throw std::invalid_argument("unknown kind of memory");
  }
}

Memory::Memory(cu::Context context, Bytes host) : context_(context), kind_(kRegistered), host_(host.data) {
  CU(cuMemHostRegister_v2, host_, host.size, cu::kHostPortable | cu::kHostDeviceMap);
  cu::Address first;
  if (const cu::Result result = driver.cuMemHostGetDevicePointer_v2(&first, host_, 0)) {
    driver.cuMemHostUnregister(host_);
    Fail(result, "cuMemHostGetDevicePointer_v2");
  }
  lead_ = first % kAllocationAlignment;
  base_ = first - lead_;
  end_ = lead_ + host.size;
}

Memory::~Memory() {
  // A loan to the host may outlive the device, so the context need not be current here.
  driver.cuCtxSetCurrent(context_);
  Drain();
  if (kind_ == kRegistered) {
    driver.cuMemHostUnregister(host_);
  } else if (kind_ == kPageLocked) {
    driver.cuMemFreeHost(host_);
  } else {
    driver.cuMemFree_v2(base_);
  }
}

void* Memory::HostAt(uint64_t offset, uint64_t length) const {
  if (!host_) throw std::invalid_argument("the host cannot reach device memory");
  return static_cast<uint8_t*>(host_) + (At(offset, length) - base_ - lead_);
}

PointerFacts::PointerFacts(cu::Address address) {
  int attributes[] = {cu::kPointerMemoryType, cu::kPointerIsManaged, cu::kPointerBufferId};
  void* values[] = {&memory_type, &managed, &buffer_id};
  CU(cuPointerGetAttributes, 3, attributes, values, address);
}

}  // namespace custos
