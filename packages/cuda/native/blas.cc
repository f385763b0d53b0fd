#include "blas.h"

#include <utility>

#include "custos/arguments.h"
#include "custos/shared_library.h"

#define LT(function, ...) blas_->Check(blas_->api.function(__VA_ARGS__), #function)

namespace custos {
namespace {

uint64_t ElementBytes(int type) {
  if (type == lt::kF16 || type == lt::kBF16) return 2;
  if (type == lt::kF32) return 4;
  if (type == lt::kF64) return 8;
  throw std::invalid_argument("unknown type of matrix");
}

}  // namespace

Blas::Blas(const std::string& path) {
  const SharedLibrary library(path);
#define X(name, ...) library.Bind(api.name, #name);
  CUSTOS_BLAS_FUNCTIONS(X)
#undef X
  library.Bind(api.cublasLtGetStatusName, "cublasLtGetStatusName");
  Check(api.cublasLtCreate(&handle), "cublasLtCreate");
}

void Blas::Check(lt::Status status, const char* call) const {
  if (status == 0) return;
  const std::string code = api.cublasLtGetStatusName(status);
  throw CodedError(code, code + " from " + call);
}

Gemm::Gemm(std::shared_ptr<Blas> blas, const Product& product)
    : blas_(std::move(blas)),
      is_double_(product.type == lt::kF64),
      operation_(Describe(product)),
      a_(Describe(product, product.matrices[0])),
      b_(Describe(product, product.matrices[1])),
      c_(Describe(product, product.matrices[2])) {
  for (size_t i = 0; i < product.matrices.size(); i++) {
    const Matrix& matrix = product.matrices[i];
    const uint64_t last = (product.batch - 1) * matrix.batch_stride + (matrix.columns - 1) * matrix.leading;
    bytes_[i] = (last + matrix.rows) * ElementBytes(product.type);
  }
  Choose(product);
  bytes_.back() = choice_.workspace_bytes;
}

Gemm::Descriptor<lt::OperationTag> Gemm::Describe(const Product& product) const {
  lt::Operation operation;
  LT(cublasLtMatmulDescCreate, &operation, is_double_ ? lt::kComputeF64 : lt::kComputeF32,
     is_double_ ? lt::kF64 : lt::kF32);
  Descriptor<lt::OperationTag> owned(operation, blas_->api.cublasLtMatmulDescDestroy);
  const int32_t transpose_a = product.matrices[0].transposed, transpose_b = product.matrices[1].transposed;
  LT(cublasLtMatmulDescSetAttribute, operation, lt::kTransposeA, &transpose_a, sizeof transpose_a);
  LT(cublasLtMatmulDescSetAttribute, operation, lt::kTransposeB, &transpose_b, sizeof transpose_b);
  return owned;
}

Gemm::Descriptor<lt::LayoutTag> Gemm::Describe(const Product& product, const Matrix& matrix) const {
  lt::Layout layout;
  LT(cublasLtMatrixLayoutCreate, &layout, product.type, matrix.rows, matrix.columns,
     static_cast<int64_t>(matrix.leading));
  Descriptor<lt::LayoutTag> owned(layout, blas_->api.cublasLtMatrixLayoutDestroy);
  if (product.batch > 1) {
    LT(cublasLtMatrixLayoutSetAttribute, layout, lt::kBatchCount, &product.batch, sizeof product.batch);
    LT(cublasLtMatrixLayoutSetAttribute, layout, lt::kBatchStride, &matrix.batch_stride, sizeof matrix.batch_stride);
  }
  return owned;
}

void Gemm::Choose(const Product& product) {
  lt::Preference preference;
  LT(cublasLtMatmulPreferenceCreate, &preference);
  const Descriptor<lt::PreferenceTag> owned(preference, blas_->api.cublasLtMatmulPreferenceDestroy);
  const auto prefer = [&](int attribute, auto value) {
    LT(cublasLtMatmulPreferenceSetAttribute, preference, attribute, &value, sizeof value);
  };
  prefer(lt::kMaxWorkspace, product.max_workspace_bytes);
  // Otherwise the partial sums of a 16-bit product may be rounded to 16 bits.
  if (ElementBytes(product.type) == 2) prefer(lt::kReductionMask, lt::kReduceInComputeType);
  for (int i = 0; i < 4; i++) prefer(lt::kAlignmentA + i, product.matrices[i < 3 ? i : 2].alignment);

  int found = 0;
  const lt::Status status = blas_->api.cublasLtMatmulAlgoGetHeuristic(
      blas_->handle, operation_.get(), a_.get(), b_.get(), c_.get(), c_.get(), preference, 1, &choice_, &found);
  if (status != lt::kNotSupported) blas_->Check(status, "cublasLtMatmulAlgoGetHeuristic");
  supported_ = status == 0 && found > 0;
}

void Gemm::Run(const uint64_t* addresses, cu::Stream stream) const {
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  const auto factor = [this](int value) -> const void* {
    if (is_double_) return &kDoubles[value];
    return &kFloats[value];
  };
  const auto pointer = [addresses](size_t operand) { return reinterpret_cast<void*>(addresses[operand]); };
  LT(cublasLtMatmul, blas_->handle, operation_.get(), factor(1), pointer(0), a_.get(), pointer(1), b_.get(), factor(0),
     pointer(2), c_.get(), pointer(2), c_.get(), &choice_.algorithm, pointer(3), choice_.workspace_bytes, stream);
}

}  // namespace custos
