// Waiting for a device off the event loop.
#pragma once

#include <napi.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "custos/promise.h"
#include "custos/teardown.h"

namespace custos {

// Runs blocking waits in order on one thread of its own, and settles a promise for each. A device's work ends in
// order, so one thread serves any number of waits, and libuv's pool stays free. The process is kept alive only while
// a wait is pending. Every member is for the JS thread.
class Waiter {
 public:
  using Wait = Job::Work;
  using Finish = Job::Finish;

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
    auto job = std::make_unique<Job>(env_, std::move(wait), std::move(finish));
    const Napi::Promise promise = job->promise();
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
      job->Run();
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
    for (const auto& job : ended) job->Settle();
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
