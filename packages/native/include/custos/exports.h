// Putting C++ functions on a JS object.
#pragma once

#include <napi.h>

#include <string>
#include <type_traits>
#include <vector>

#include "custos/arguments.h"

namespace custos {

using Call = const Napi::CallbackInfo&;

// `body` takes the call, and returns nothing or whatever converts to a JS value.
template <typename Body>
void Export(Napi::Object target, const char* name, Body body) {
  const auto function = [body](Call call) -> Napi::Value {
    try {
      if constexpr (std::is_void_v<decltype(body(call))>) {
        body(call);
        return Napi::Value();
      } else {
        return Napi::Value::From(call.Env(), body(call));
      }
    } catch (const std::exception&) {
      throw ToJsError(call.Env(), std::current_exception());
    }
  };
  target.Set(name, Napi::Function::New(target.Env(), function, name));
}

inline std::string ToText(const Napi::Value& value) { return value.As<Napi::String>().Utf8Value(); }
inline bool ToBool(const Napi::Value& value) { return value.As<Napi::Boolean>().Value(); }

template <typename Convert>
auto ToVector(const Napi::Value& value, Convert convert) {
  const auto list = value.As<Napi::Array>();
  std::vector<decltype(convert(value))> items;
  for (uint32_t i = 0, length = list.Length(); i < length; i++) items.push_back(convert(list.Get(i)));
  return items;
}

template <typename T>
Napi::Array ToArray(Napi::Env env, const std::vector<T>& items) {
  Napi::Array list = Napi::Array::New(env, items.size());
  for (uint32_t i = 0; i < items.size(); i++) list.Set(i, items[i]);
  return list;
}

}  // namespace custos
