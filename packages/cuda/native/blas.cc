#include "blas.h"

#include <utility>

#include "custos/arguments.h"
#include "custos/shared_library.h"

#define LT(function, ...) blas_->Check(blas_->api.function(__VA_ARGS__), #function)

namespace custos {
namespace {

uint64_t ElementBytes(int type) {
  if (type == lt::kI8) return 1;
  if (type == lt::kF16 || type == lt::kBF16) return 2;
  if (type == lt::kF32 || type == lt::kI32) return 4;
  if (type == lt::kF64) return 8;
  throw std::invalid_argument("unknown type of matrix");
}

uint64_t SpanOf(const Product& product, const Matrix& matrix) {
  const uint64_t last = (product.batch - 1) * matrix.batch_stride + (matrix.columns - 1) * matrix.leading;
  return (last + matrix.rows) * ElementBytes(matrix.type);
}

int SumTypeOf(int factors) { return factors == lt::kF64 ? lt::kF64 : factors == lt::kI8 ? lt::kI32 : lt::kF32; }

int ComputeTypeOf(const Product& product) {
  const int type = product.a.type;
  if (type == lt::kF64) return lt::kComputeF64;
  if (type == lt::kI8) return lt::kComputeI32;
  return type == lt::kF32 && product.tf32 ? lt::kComputeTF32 : lt::kComputeF32;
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
      sum_type_(SumTypeOf(product.a.type)),
      adds_matrix_(product.c.has_value()),
      adds_bias_(product.bias),
      operation_(Describe(product)),
      a_(Describe(product, product.a)),
      b_(Describe(product, product.b)),
      c_(Describe(product, product.c.value_or(product.d))),
      d_(Describe(product, product.d)) {
  if (adds_matrix_ && adds_bias_) throw std::invalid_argument("a product adds a matrix or a bias");
  Choose(product);
  const uint64_t bias_bytes = adds_bias_ ? product.d.rows * ElementBytes(product.d.type) : 0;
  bytes_ = {SpanOf(product, product.a), SpanOf(product, product.b),
            adds_matrix_ ? SpanOf(product, *product.c) : bias_bytes, SpanOf(product, product.d),
            choice_.workspace_bytes};
}

Gemm::Descriptor<lt::OperationTag> Gemm::Describe(const Product& product) const {
  lt::Operation operation;
  LT(cublasLtMatmulDescCreate, &operation, ComputeTypeOf(product), sum_type_);
  Descriptor<lt::OperationTag> owned(operation, blas_->api.cublasLtMatmulDescDestroy);
  const auto set = [&](int attribute, auto value) {
    LT(cublasLtMatmulDescSetAttribute, operation, attribute, &value, sizeof value);
  };
  set(lt::kTransposeA, int32_t{product.a.transposed});
  set(lt::kTransposeB, int32_t{product.b.transposed});
  const uint32_t epilogue = (product.bias ? lt::kBias : 0) | (product.relu ? lt::kRelu : 0);
  set(lt::kEpilogue, epilogue ? epilogue : lt::kNoEpilogue);
  // The heuristic looks only at its alignment.
  if (product.bias) set(lt::kBiasPointer, uint64_t{16});
  return owned;
}

Gemm::Descriptor<lt::LayoutTag> Gemm::Describe(const Product& product, const Matrix& matrix) const {
  lt::Layout layout;
  LT(cublasLtMatrixLayoutCreate, &layout, matrix.type, matrix.rows, matrix.columns,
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
  if (ElementBytes(product.d.type) == 2) prefer(lt::kReductionMask, lt::kReduceInComputeType);
  int attribute = lt::kAlignmentA;
  for (const Matrix& matrix : {product.a, product.b, product.c.value_or(product.d), product.d})
    prefer(attribute++, matrix.alignment);

  int found = 0;
  const lt::Status status = blas_->api.cublasLtMatmulAlgoGetHeuristic(
      blas_->handle, operation_.get(), a_.get(), b_.get(), c_.get(), d_.get(), preference, 1, &choice_, &found);
  if (status != lt::kNotSupported) blas_->Check(status, "cublasLtMatmulAlgoGetHeuristic");
  supported_ = status == 0 && found > 0;
}

void Gemm::Run(const uint64_t* addresses, cu::Stream stream) const {
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  static constexpr int32_t kIntegers[] = {0, 1};
  const auto factor = [this](int value) -> const void* {
    if (sum_type_ == lt::kF64) return &kDoubles[value];
    if (sum_type_ == lt::kI32) return &kIntegers[value];
    return &kFloats[value];
  };
  const auto pointer = [addresses](Operand operand) { return reinterpret_cast<void*>(addresses[operand]); };
  if (adds_bias_) LT(cublasLtMatmulDescSetAttribute, operation_.get(), lt::kBiasPointer, &addresses[kAddend], 8);
  LT(cublasLtMatmul, blas_->handle, operation_.get(), factor(1), pointer(kA), a_.get(), pointer(kB), b_.get(),
     factor(adds_matrix_), pointer(adds_matrix_ ? kAddend : kD), c_.get(), pointer(kD), d_.get(), &choice_.algorithm,
     pointer(kWorkspace), choice_.workspace_bytes, stream);
}

}  // namespace custos
