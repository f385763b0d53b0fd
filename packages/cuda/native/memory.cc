#include "memory.h"

#include <iterator>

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

Memory::Memory(cu::Context context, cu::Address first, size_t bytes, uint64_t buffer_id)
    : context_(context),
      kind_(kForeign),
      base_(first - first % kAllocationAlignment),
      lead_(first - base_),
      end_(lead_ + bytes),
      buffer_id_(buffer_id) {
  CheckNotFreed();
}

void Memory::CheckNotFreed() const {
  if (PointerFacts(base_ + lead_).buffer_id != buffer_id_) {
    throw CodedError("FREED_BY_OWNER",
                     "the wrapped memory was freed by its owner; call ptrOf and wrap for the new memory");
  }
}

Memory::~Memory() {
  if (foreign()) return;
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
  int attributes[] = {cu::kPointerMemoryType,    cu::kPointerIsManaged,  cu::kPointerBufferId, cu::kPointerCard,
                      cu::kPointerDeviceAddress, cu::kPointerRangeStart, cu::kPointerRangeSize};
  void* values[] = {&memory_type, &managed, &buffer_id, &card, &device_address, &start, &bytes};
  CU(cuPointerGetAttributes, std::size(attributes), attributes, values, address);
}

}  // namespace custos
