// Matrix products through cuBLASLt. Unlike the classic interface it takes the algorithm and the workspace with each
// call, so a product allocates nothing during a capture, and two of them can run side by side in a graph.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "blas_api.h"

namespace custos {

class Blas {
 public:
  explicit Blas(const std::string& path);
  ~Blas() { api.cublasLtDestroy(handle); }
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  void Check(lt::Status status, const char* call) const;

  lt::Api api;
  lt::Handle handle;
};

// A column-major matrix as it is stored, in elements.
struct Matrix {
  uint64_t rows, columns, leading, batch_stride;
  bool transposed;
  // In bytes, of its address in every call.
  uint32_t alignment;
};

// C = op(A) × op(B) for each matrix of a batch.
struct Product {
  int type;
  uint32_t batch;
  std::array<Matrix, 3> matrices;
  uint64_t max_workspace_bytes;
};

// A product with its algorithm chosen.
class Gemm {
 public:
  // A, B, C and the workspace.
  static constexpr size_t kOperands = 4;

  Gemm(std::shared_ptr<Blas> blas, const Product& product);

  // False where the library has no algorithm for the product.
  bool supported() const { return supported_; }
  // The bytes that an operand spans.
  uint64_t bytes(size_t operand) const { return bytes_[operand]; }
  void Run(const uint64_t* addresses, cu::Stream stream) const;

 private:
  template <typename Tag>
  using Descriptor = std::unique_ptr<Tag, lt::Status (*)(Tag*)>;

  Descriptor<lt::OperationTag> Describe(const Product& product) const;
  Descriptor<lt::LayoutTag> Describe(const Product& product, const Matrix& matrix) const;
  void Choose(const Product& product);

  std::shared_ptr<Blas> blas_;
  bool is_double_;
  Descriptor<lt::OperationTag> operation_;
  Descriptor<lt::LayoutTag> a_, b_, c_;
  lt::Heuristic choice_ = {};
  bool supported_ = false;
  std::array<uint64_t, kOperands> bytes_ = {};
};

}  // namespace custos
