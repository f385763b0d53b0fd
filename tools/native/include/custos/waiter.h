// Waiting for a device off the event loop.
#pragma once

#include <napi.h>

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "custos/arguments.h"
#include "custos/teardown.h"

namespace custos {

// Runs blocking waits in order on one thread of its own, and settles a promise for each. A device's work ends in
// order, so one thread serves any number of waits, and libuv's pool stays free. The process is kept alive only while
// a wait is pending. Every member is for the JS thread.
class Waiter {
 public:
  // Runs on the waiting thread. What it throws rejects the promise.
  using Wait = std::function<void()>;
  // Runs on the JS thread after a wait that did not throw, and gives the promise's value.
  using Finish = std::function<Napi::Value(Napi::Env)>;

  explicit Waiter(Napi::Env env)
      : env_(env),
        self_(std::make_shared<Waiter*>(this)),
        signal_(NewSignal(env, self_)),
        teardown_(env, [this] { Abandon(); }),
        thread_([this] { Work(); }) {}

  ~Waiter() {
    Abandon();
    *self_ = nullptr;
  }

  // Both functions are destroyed on the JS thread, so they may hold references to JS values.
  Napi::Promise Add(Wait wait, Finish finish) {
    if (!thread_.joinable()) throw std::logic_error("the device is closed");
    auto job = std::make_unique<Job>(Job{std::move(wait), std::move(finish), Napi::Promise::Deferred(env_), nullptr});
    const Napi::Promise promise = job->deferred.Promise();
    if (pending_++ == 0) napi_ref_threadsafe_function(env_, signal_);
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      waiting_.push_back(std::move(job));
    }
    wake_.notify_one();
    return promise;
  }

  // Blocks until every wait has ended, and settles the promises. Only from a call made by JS.
  void Close() {
    Join();
    Settle();
  }

  // As Close, for where JS cannot run (a finalizer or a teardown hook): the promises stay pending.
  void Abandon() {
    Join();
    ended_.clear();
  }

 private:
  struct Job {
    Wait wait;
    Finish finish;
    Napi::Promise::Deferred deferred;
    std::exception_ptr failure;
  };
  // A signal may arrive after its waiter has gone, and then finds null here.
  using Self = std::shared_ptr<Waiter*>;

  static napi_threadsafe_function NewSignal(Napi::Env env, const Self& self) {
    const auto release = [](napi_env, void* data, void*) { delete static_cast<Self*>(data); };
    const auto receive = [](napi_env live, napi_value, void* context, void*) {
      if (!live) return;
      if (Waiter* waiter = **static_cast<Self*>(context)) waiter->Settle();
    };
    auto* context = new Self(self);
    napi_threadsafe_function signal = nullptr;
    if (napi_create_threadsafe_function(env, nullptr, nullptr, Napi::String::New(env, "custos.wait"), 0, 1, context,
                                        release, context, receive, &signal) != napi_ok) {
      delete context;
      throw std::runtime_error("could not create a thread-safe function");
    }
    napi_unref_threadsafe_function(env, signal);
    return signal;
  }

  void Work() {
    std::unique_lock<std::mutex> lock(mutex_);
    while (true) {
      wake_.wait(lock, [this] { return closing_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      std::unique_ptr<Job> job = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      try {
        job->wait();
      } catch (...) {
        job->failure = std::current_exception();
      }
      lock.lock();
      ended_.push_back(std::move(job));
      if (ended_.size() == 1) napi_call_threadsafe_function(signal_, nullptr, napi_tsfn_nonblocking);
    }
  }

  void Join() {
    if (!thread_.joinable()) return;
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      closing_ = true;
    }
    wake_.notify_one();
    thread_.join();
    napi_release_threadsafe_function(std::exchange(signal_, nullptr), napi_tsfn_release);
  }

  void Settle() {
    std::deque<std::unique_ptr<Job>> ended;
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      ended.swap(ended_);
    }
    pending_ -= ended.size();
    if (pending_ == 0 && signal_) napi_unref_threadsafe_function(env_, signal_);
    for (const auto& job : ended) {
      try {
        Settle(*job);
      } catch (const std::exception&) {
        // The worker is being terminated, so nobody is left to tell.
      }
    }
  }

  void Settle(Job& job) {
    const Napi::HandleScope scope(env_);
    try {
      if (job.failure) std::rethrow_exception(job.failure);
      job.deferred.Resolve(job.finish(env_));
    } catch (const std::exception&) {
      // Node-API's C++ wrapper aborts the process if it fails to build an error, as it does during termination.
      if (CanRunJs()) job.deferred.Reject(ToJsError(env_, std::current_exception()).Value());
    }
  }

  bool CanRunJs() const {
    bool equal = false;
    return napi_strict_equals(env_, env_.Undefined(), env_.Undefined(), &equal) == napi_ok;
  }

  Napi::Env env_;
  Self self_;
  napi_threadsafe_function signal_;
  size_t pending_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::unique_ptr<Job>> waiting_;
  std::deque<std::unique_ptr<Job>> ended_;
  bool closing_ = false;
  // After signal_, so that it runs before Node destroys that.
  TeardownHook teardown_;
  std::thread thread_;
};

}  // namespace custos
