// Native memory, lent to JS as an ArrayBuffer.
#pragma once

#include <napi.h>

#include <cstring>
#include <memory>
#include <utility>

namespace custos {

// The buffer is the memory itself. Where the runtime refuses that, as Electron does, it is a copy, which End writes
// back.
class Loan {
 public:
  // `owner` keeps the memory until the loan ends, or else for as long as JS can reach it.
  Loan(Napi::Env env, void* data, size_t size, std::shared_ptr<void> owner)
      : owner_(std::make_shared<Owner>(std::move(owner))) {
    napi_value buffer = nullptr;
    auto held = std::make_unique<std::shared_ptr<Owner>>(owner_);
    const auto let_go = [](auto, void*, void* hint) { delete static_cast<std::shared_ptr<Owner>*>(hint); };
    const napi_status status = napi_create_external_arraybuffer(env, data, size, let_go, held.get(), &buffer);
    if (status == napi_ok) {
      static_cast<void>(held.release());
    } else if (status == napi_no_external_buffers_allowed) {
      buffer = CopyOf(env, data, size);
      original_ = data;
    } else {
      throw Napi::Error::New(env);
    }
    buffer_ = Napi::Persistent(Napi::ArrayBuffer(env, buffer));
  }

  Napi::ArrayBuffer buffer() const { return buffer_.Value(); }

  // Detaches the buffer. May be called twice.
  void End() {
    Napi::ArrayBuffer lent = buffer();
    // One that is detached already may have been transferred, and then its finalizer lets go.
    if (lent.IsDetached()) return;
    if (original_ && lent.ByteLength() > 0) std::memcpy(original_, lent.Data(), lent.ByteLength());
    lent.Detach();
    owner_->reset();
  }

 private:
  using Owner = std::shared_ptr<void>;

  static Napi::ArrayBuffer CopyOf(Napi::Env env, const void* data, size_t size) {
    // JS's own constructor throws where there is no room. Node-API's would end the process.
    const auto construct = env.Global().Get("ArrayBuffer").As<Napi::Function>();
    auto copy = construct.New({Napi::Number::New(env, static_cast<double>(size))}).As<Napi::ArrayBuffer>();
    if (size > 0) std::memcpy(copy.Data(), data, size);
    return copy;
  }

  std::shared_ptr<Owner> owner_;
  // Null unless the buffer is a copy.
  void* original_ = nullptr;
  Napi::Reference<Napi::ArrayBuffer> buffer_;
};

// A loan as JS takes it: `{ buffer, end() }`.
inline Napi::Object LendToJs(Napi::Env env, void* data, size_t size, std::shared_ptr<void> owner) {
  const auto loan = std::make_shared<Loan>(env, data, size, std::move(owner));
  Napi::Object result = Napi::Object::New(env);
  result.Set("buffer", loan->buffer());
  result.Set("end", Napi::Function::New(env, [loan](const Napi::CallbackInfo&) { loan->End(); }));
  return result;
}

}  // namespace custos
