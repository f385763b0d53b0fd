// An in-order command queue, and the bounds on what a synchronous loop can pile up in it.
#pragma once

#include <deque>
#include <memory>

#include "driver.h"

namespace custos::opencl {

using Event = std::shared_ptr<_cl_event>;

inline Event Share(cl_event event) { return Event(event, Release()); }

// Blocks until the command has ended. If it failed, throws with the code QUEUED_WORK_FAILED. For any thread.
void Await(cl_event event);

class Queue {
 public:
  Queue(cl_context context, cl_device_id device);
  // Waits for all work, so that nothing it uses is freed under it.
  ~Queue();

  cl_command_queue get() const { return queue_.get(); }
  // Ends when all that was queued before it has.
  Event Mark();
  void Flush();
  void Finish();

  // Holds `resource` until `event` has ended. Its `bytes` count towards the backlog.
  void Retire(Event event, std::shared_ptr<void> resource, size_t bytes);
  // Drops what is no longer in use.
  void Reap();
  // As Reap, and blocks while the backlog is over its bound. Call it before taking more memory.
  void LimitBacklog();
  // Call it after each launch. Blocks while too many are queued.
  void LimitLaunches();

 private:
  struct Retired {
    Event event;
    std::shared_ptr<void> resource;
    size_t bytes;
  };

  void DropOldest();

  Owned<cl_command_queue> queue_;
  std::deque<Retired> retired_;
  size_t retired_bytes_ = 0;
  std::deque<Event> checkpoints_;
  size_t launches_ = 0;
};

}  // namespace custos::opencl
