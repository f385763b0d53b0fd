// Matrix products through cuBLASLt. Unlike the classic interface it takes the algorithm and the workspace with each
// call, so a product allocates nothing during a capture, and two of them can run side by side in a graph.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "blas_api.h"
#include "library_call.h"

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
  int type;
  uint64_t rows, columns, leading, batch_stride;
  bool transposed;
  // In bytes, of its address in every call.
  uint32_t alignment;
};

// NativeProduct in native.ts describes it.
struct Product {
  uint32_t batch;
  Matrix a, b, d;
  std::optional<Matrix> c;
  bool bias, relu, tf32;
  uint64_t max_workspace_bytes;
};

// A product with its algorithm chosen.
class Gemm : public LibraryCall {
 public:
  Gemm(std::shared_ptr<Blas> blas, const Product& product);

  // False where the library has no algorithm for the product.
  bool supported() const { return supported_; }
  void Run(const uint64_t* addresses, cu::Stream stream) const override;

 private:
  enum Operand { kA, kB, kAddend, kD, kWorkspace };

  template <typename Tag>
  using Descriptor = std::unique_ptr<Tag, lt::Status (*)(Tag*)>;

  Descriptor<lt::OperationTag> Describe(const Product& product) const;
  Descriptor<lt::LayoutTag> Describe(const Product& product, const Matrix& matrix) const;
  void Choose(const Product& product);

  std::shared_ptr<Blas> blas_;
  int sum_type_;
  bool adds_matrix_, adds_bias_;
  Descriptor<lt::OperationTag> operation_;
  Descriptor<lt::LayoutTag> a_, b_, c_, d_;
  lt::Heuristic choice_ = {};
  bool supported_ = false;
};

}  // namespace custos
