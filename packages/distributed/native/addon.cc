// Transfers as JS sees them. They run in the order of their starts, on the addon's thread or on the one that waits for
// them.
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "custos/exports.h"
#include "world.h"

namespace custos {
namespace {

class Transfers {
 public:
  explicit Transfers(const mpi::Api& mpi) : world(mpi) {
    std::thread([this] {
      for (std::unique_lock lock(queueing_);;) {
        queued_.wait(lock, [this] { return wanted_ > finished_; });
        const uint64_t ticket = wanted_;
        lock.unlock();
        RunUntil(ticket);
        lock.lock();
      }
    }).detach();
  }

  // Gives a ticket. The caller keeps the memory until it has finished that.
  uint64_t Start(std::shared_ptr<const Plan> plan, Bytes in, Bytes out, bool in_background) {
    if (world.SizesOf(*plan) != std::array{in.size, out.size}) throw std::invalid_argument("arrays of the wrong size");
    const std::lock_guard lock(queueing_);
    jobs_.push_back({std::move(plan), in, out});
    if (!in_background) return ++started_;
    queued_.notify_one();
    return wanted_ = ++started_;
  }

  bool IsFinished(uint64_t ticket) const { return finished_ >= ticket; }

  // After a failure nothing runs, and each ticket from that one on throws it.
  void Finish(uint64_t ticket) {
    RunUntil(ticket);
    if (ticket >= failed_) std::rethrow_exception(failure_);
  }

  World world;

 private:
  struct Job {
    std::shared_ptr<const Plan> plan;
    Bytes in, out;
  };

  void RunUntil(uint64_t ticket) {
    while (!IsFinished(ticket)) {
      const std::lock_guard running(running_);
      if (IsFinished(ticket)) return;
      std::unique_lock lock(queueing_);
      const Job job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      try {
        if (!failure_) world.Run(*job.plan, job.in, job.out);
      } catch (...) {
        failure_ = std::current_exception();
        failed_ = finished_ + 1;
      }
      finished_++;
    }
  }

  std::mutex queueing_, running_;
  std::condition_variable queued_;
  std::deque<Job> jobs_;
  uint64_t started_ = 0, wanted_ = 0;
  std::atomic<uint64_t> finished_ = 0, failed_ = UINT64_MAX;
  std::exception_ptr failure_;
};

// MPI starts once in a process, so these are never freed.
std::optional<mpi::Api> api;
Transfers* transfers = nullptr;
// Unless the ranks have ended together, the job is aborted with it.
int exit_status = 1;

// The launcher drops the output that it has not yet passed on.
void LetOutputPass() { std::this_thread::sleep_for(std::chrono::milliseconds(200)); }

// Some launchers let the other ranks wait for one that has failed. This runs after Node has printed the cause.
void AbortUnlessFinalized() {
  if (exit_status == 0) return;
  LetOutputPass();
  api->MPI_Abort(api->world, exit_status);
}

void Terminate() {
  LetOutputPass();
  std::signal(SIGTERM, SIG_DFL);
  std::raise(SIGTERM);
}

Transfers& Started() {
  if (!transfers) throw std::logic_error("MPI has not started");
  return *transfers;
}

uint64_t HashOf(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

using PlanHandle = Napi::External<std::shared_ptr<const Plan>>;

Plan ToPlan(const Napi::Object& given) {
  const auto within = [&](const char* name, int least, int64_t end) {
    const int64_t value = given.Get(name).As<Napi::Number>().Int64Value();
    if (value < least || value >= end) throw std::out_of_range(std::string(name) + " is out of range");
    return static_cast<int>(value);
  };
  const int size = Started().world.size, type = within("type", 0, 4), bytes = within("bytes", 0, INT32_MAX);
  const mpi::Handle types[] = {api->i32, api->f32, api->i64, api->f64};
  return {static_cast<Plan::Action>(within("action", 0, Plan::kExchange + 1)),
          types[type],
          bytes / (type < 2 ? 4 : 8),
          bytes,
          within("root", 0, size),
          within("to", -1, size),
          within("from", -1, size),
          HashOf(ToText(given.Get("key"))),
          ToText(given.Get("text"))};
}

uint64_t Start(Call call, bool in_background) {
  return Started().Start(*call[0].As<PlanHandle>().Data(), ToBytes(call[1]), ToBytes(call[2]), in_background);
}

void Finish(Napi::Env env, uint64_t ticket) {
  try {
    Started().Finish(ticket);
  } catch (const Disagreement& found) {
    Napi::Error error = Napi::Error::New(env, "the ranks disagree");
    error.Set("ranks", ToArray<int>(env, {found.ranks[0], found.ranks[1]}));
    error.Set("texts", ToArray<std::string>(env, {found.texts[0], found.texts[1]}));
    throw error;
  }
}

Napi::Object Init(Napi::Env, Napi::Object exports) {
  Export(exports, "load", [](Call call) {
    if (!transfers) api = mpi::Api(ToText(call[0]));
  });
  Export(exports, "init", [](Call call) {
    if (!transfers) {
      transfers = new Transfers(api.value());
      std::atexit(AbortUnlessFinalized);
    }
    const World& world = transfers->world;
    return ToArray<int>(call.Env(), {world.rank, world.size, world.local_rank});
  });
  Export(exports, "plan", [](Call call) {
    auto plan = std::make_shared<const Plan>(ToPlan(call[0].As<Napi::Object>()));
    return PlanHandle::New(call.Env(), new auto(std::move(plan)), [](Napi::Env, auto* held) { delete held; });
  });
  Export(exports, "run", [](Call call) { Finish(call.Env(), Start(call, false)); });
  Export(exports, "start", [](Call call) { return static_cast<double>(Start(call, true)); });
  Export(exports, "isFinished", [](Call call) { return Started().IsFinished(ToSize(call[0])); });
  Export(exports, "finish", [](Call call) { Finish(call.Env(), ToSize(call[0])); });
  Export(exports, "end", [](Call call) {
    exit_status = call[0].As<Napi::Number>().Int32Value();
    if (exit_status == 0) mpi::Check(api.value().MPI_Finalize(), "MPI_Finalize");
  });
  Export(exports, "endBySignal", [](Call) { std::atexit(Terminate); });
  return exports;
}

}  // namespace
}  // namespace custos

using custos::Init;
NODE_API_MODULE(custos_distributed, Init)
