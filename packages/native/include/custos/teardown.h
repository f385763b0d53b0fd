// Clean-up for when a worker thread ends or is terminated, and no JS will run in it again.
#pragma once

#include <napi.h>

#include <functional>
#include <utility>

namespace custos {

// Runs `action` when the environment ends, unless this object is destroyed first. Hooks run newest first, before
// finalizers and before any ArrayBuffer is freed. `action` may delete references, but must not call JS or throw.
class TeardownHook {
 public:
  TeardownHook(Napi::Env env, std::function<void()> action) : env_(env), action_(std::move(action)) {
    napi_add_env_cleanup_hook(env_, Run, this);
  }
  ~TeardownHook() {
    if (action_) napi_remove_env_cleanup_hook(env_, Run, this);
  }
  TeardownHook(const TeardownHook&) = delete;
  TeardownHook& operator=(const TeardownHook&) = delete;

 private:
  static void Run(void* self) { std::exchange(static_cast<TeardownHook*>(self)->action_, nullptr)(); }

  napi_env env_;
  std::function<void()> action_;
};

}  // namespace custos
