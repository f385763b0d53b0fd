#include "array.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace custos {
namespace {

// Of a CUarray_format.
size_t ChannelBytes(int format) {
  switch (format) {
    case 0x01:
    case 0x08:
      return 1;
    case 0x02:
    case 0x09:
    case 0x10:
      return 2;
    case 0x03:
    case 0x0a:
    case 0x20:
      return 4;
    default:
      throw std::invalid_argument("unknown array format");
  }
}

}  // namespace

Array::Array(const cu::ArrayDescriptor& descriptor)
    : row_bytes_(descriptor.width * descriptor.channels * ChannelBytes(descriptor.format)),
      rows_(std::max<size_t>(descriptor.height, 1)),
      planes_(std::max<size_t>(descriptor.depth, 1)) {
  cu::Array array;
  CU(cuArray3DCreate_v2, &array, &descriptor);
  array_.reset(array);
}

void Array::Copy(cu::Address linear, bool to_array, cu::Stream stream) const {
  cu::Copy3D copy = {};
  copy.from.memory_type = cu::kMemoryArray;
  copy.from.array = get();
  copy.to.memory_type = cu::kMemoryUnified;
  copy.to.address = linear;
  copy.to.pitch = copy.width_bytes = row_bytes_;
  copy.to.height = copy.height = rows_;
  copy.depth = planes_;
  if (to_array) std::swap(copy.from, copy.to);
  CU(cuMemcpy3DAsync_v2, &copy, stream);
}

ArrayView::ArrayView(std::shared_ptr<Array> array, const cu::TextureDescriptor* sampling)
    : array_(std::move(array)), is_texture_(sampling != nullptr) {
  const cu::ResourceDescriptor resource = {cu::kResourceArray, array_->get(), {}, 0};
  if (is_texture_) {
    CU(cuTexObjectCreate, &object_, &resource, sampling, nullptr);
  } else {
    CU(cuSurfObjectCreate, &object_, &resource);
  }
}

ArrayView::~ArrayView() {
  array_->Drain();
  (is_texture_ ? driver.cuTexObjectDestroy : driver.cuSurfObjectDestroy)(object_);
}

}  // namespace custos
