// What an engine needs to work off the event loop. Every member is for the JS thread.
#pragma once

#include <custos/waiter.h>

#include "program.h"
#include "queue.h"

namespace custos {

class Memory;

// Launches that have been checked, kept in no more room than they use.
class Batch {
 public:
  void Add(std::shared_ptr<const Program> program, const Launch& launch, size_t operands, size_t scalars);
  // Gives up between two launches if the queue is stopping.
  void Run(const Queue& queue) const;

 private:
  struct Entry {
    std::shared_ptr<const Program> program;
    size_t operands, scalars;
    char* scratch;
    uint32_t* faults;
  };

  std::vector<Entry> entries_;
  std::vector<std::pair<char*, const char*>> operands_;
  std::vector<uint64_t> scalars_;
};

class Background {
 public:
  explicit Background(Napi::Env env) : waiter_(env) {}
  // Promises that are pending stay so.
  ~Background() { queue_.Stop(); }

  Queue& queue() { return queue_; }
  void Start(Batch batch);
  // Queues the task, and settles when it has ended. Until then the process stays alive.
  Napi::Promise After(std::function<void()> task, Waiter::Finish finish);

  // Lets go of the memory once the work that uses it has ended.
  void Retire(std::shared_ptr<Memory> memory);
  // Before an allocation: blocks while too much memory waits to be let go.
  void MakeRoom();

  // Settles every promise, and drops the work that none of them waits for.
  void Close();

 private:
  void Reap();

  Queue queue_;
  std::deque<std::pair<Queue::Ticket, std::shared_ptr<Memory>>> retired_;
  size_t retired_bytes_ = 0;
  Waiter waiter_;
};

}  // namespace custos
