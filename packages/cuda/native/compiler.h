// NVRTC, which needs neither a driver nor a card.
#pragma once

#include <napi.h>

#include <string>

namespace custos {

// NativeCompiler in native.ts describes the result.
Napi::Object LoadCompiler(Napi::Env env, const std::string& path);

}  // namespace custos
