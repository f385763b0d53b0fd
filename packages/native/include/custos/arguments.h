// Checked conversions of what JS passes to an addon, and errors that JS can tell apart.
#pragma once

#include <napi.h>

#include <cmath>
#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

namespace custos {

// Reaches JS as an Error whose `code` is, for instance, the driver's own name for the failure.
class CodedError : public std::runtime_error {
 public:
  CodedError(std::string code, const std::string& message) : std::runtime_error(message), code_(std::move(code)) {}
  const std::string& code() const { return code_; }

 private:
  std::string code_;
};

inline Napi::Error ToJsError(Napi::Env env, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Napi::Error& error) {
    return error;
  } catch (const CodedError& error) {
    Napi::Error result = Napi::Error::New(env, error.what());
    result.Set("code", error.code());
    return result;
  } catch (const std::exception& error) {
    return Napi::Error::New(env, error.what());
  }
}

inline uint64_t ToSize(double value) {
  if (!(value >= 0 && value <= 0x1p53) || value != std::floor(value)) {
    throw std::invalid_argument(std::to_string(value) + " is not a size or an offset");
  }
  return static_cast<uint64_t>(value);
}

inline uint64_t ToSize(const Napi::Value& value) { return ToSize(value.As<Napi::Number>().DoubleValue()); }

inline uint32_t ToUint32(const Napi::Value& value) {
  const uint64_t size = ToSize(value);
  if (size > UINT32_MAX) throw std::out_of_range(std::to_string(size) + " does not fit 32 bits");
  return static_cast<uint32_t>(size);
}

inline void CheckRange(uint64_t offset, uint64_t length, uint64_t size) {
  if (offset > size || length > size - offset) {
    throw std::out_of_range(std::to_string(length) + " bytes at " + std::to_string(offset) + " do not fit in " +
                            std::to_string(size));
  }
}

struct Bytes {
  uint8_t* data;
  size_t size;
};

// The memory of any typed array, on a shared buffer too. Valid while the array is held and not detached.
inline Bytes ToBytes(const Napi::Value& value) {
  void* data = nullptr;
  if (napi_get_typedarray_info(value.Env(), value, nullptr, nullptr, &data, nullptr, nullptr) != napi_ok) {
    throw std::invalid_argument("a typed array was expected");
  }
  return {static_cast<uint8_t*>(data), value.As<Napi::TypedArray>().ByteLength()};
}

}  // namespace custos
