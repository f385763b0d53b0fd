// CUDA arrays, and the textures and surfaces through which kernels reach them.
#pragma once

#include <memory>

#include "queue.h"

namespace custos {

class Array : public Tracked {
 public:
  explicit Array(const cu::ArrayDescriptor& descriptor);
  ~Array() { Drain(); }

  cu::Array get() const { return array_.get(); }
  size_t bytes() const { return row_bytes_ * rows_ * planes_; }
  // Copies the whole array from or to packed linear memory.
  void Copy(cu::Address linear, bool to_array, cu::Stream stream) const;

 private:
  size_t row_bytes_, rows_, planes_;
  Owned<cu::Array, &cu::Api::cuArrayDestroy> array_;
};

// A texture or a surface. It keeps its array alive.
class ArrayView {
 public:
  // A surface where `sampling` is null.
  ArrayView(std::shared_ptr<Array> array, const cu::TextureDescriptor* sampling);
  ~ArrayView();
  ArrayView(const ArrayView&) = delete;
  ArrayView& operator=(const ArrayView&) = delete;

  Array& array() const { return *array_; }
  // What a kernel takes as its argument.
  unsigned long long object() const { return object_; }

 private:
  std::shared_ptr<Array> array_;
  bool is_texture_;
  unsigned long long object_;
};

}  // namespace custos
