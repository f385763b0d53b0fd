// Promises for work that is done off the event loop.
#pragma once

#include <napi.h>

#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>

#include "custos/arguments.h"

namespace custos {

// It is made, settled and destroyed on the JS thread, so its functions may hold references to JS values.
class Job {
 public:
  // Runs on another thread. What it throws rejects the promise.
  using Work = std::function<void()>;
  // Runs on the JS thread after work that did not throw, and gives the promise's value.
  using Finish = std::function<Napi::Value(Napi::Env)>;

  Job(Napi::Env env, Work work, Finish finish) : work_(std::move(work)), finish_(std::move(finish)), deferred_(env) {}

  Napi::Promise promise() const { return deferred_.Promise(); }

  void Run() {
    try {
      work_();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void Settle() {
    try {
      ResolveOrReject(deferred_.Env());
    } catch (const std::exception&) {
      // The worker is being terminated, so nobody is left to tell.
    }
  }

 private:
  void ResolveOrReject(Napi::Env env) {
    const Napi::HandleScope scope(env);
    // Node-API's C++ wrapper aborts the process if it fails to build an error, as it does during termination.
    if (!CanRunJs(env)) return;
    try {
      if (failure_) std::rethrow_exception(failure_);
      deferred_.Resolve(finish_(env));
    } catch (const std::exception&) {
      if (CanRunJs(env)) deferred_.Reject(ToJsError(env, std::current_exception()).Value());
    }
  }

  static bool CanRunJs(Napi::Env env) {
    bool equal = false;
    return napi_strict_equals(env, env.Undefined(), env.Undefined(), &equal) == napi_ok;
  }

  Work work_;
  Finish finish_;
  Napi::Promise::Deferred deferred_;
  std::exception_ptr failure_;
};

// Runs a job on Node's pool of threads, which a process or worker waits for as it ends. The job may outlive its device.
inline Napi::Promise InBackground(Napi::Env env, Job::Work work, Job::Finish finish) {
  struct Queued {
    Job job;
    napi_async_work handle;
  };
  std::unique_ptr<Queued> queued(new Queued{{env, std::move(work), std::move(finish)}, nullptr});
  const auto run = [](napi_env, void* data) { static_cast<Queued*>(data)->job.Run(); };
  const auto end = [](napi_env live, napi_status, void* data) {
    const std::unique_ptr<Queued> ended(static_cast<Queued*>(data));
    napi_delete_async_work(live, ended->handle);
    ended->job.Settle();
  };
  const Napi::String name = Napi::String::New(env, "custos.compile");
  if (napi_create_async_work(env, nullptr, name, run, end, queued.get(), &queued->handle) != napi_ok ||
      napi_queue_async_work(env, queued->handle) != napi_ok) {
    throw std::runtime_error("could not queue work on another thread");
  }
  return queued.release()->job.promise();
}

}  // namespace custos
