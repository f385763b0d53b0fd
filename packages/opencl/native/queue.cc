#include "queue.h"

#include "custos/arguments.h"

namespace custos::opencl {

namespace {

constexpr size_t kMaxBacklogBytes = size_t{128} << 20;
constexpr size_t kMaxBacklogEntries = 4096;
constexpr size_t kLaunchesPerCheckpoint = 512;
constexpr size_t kMaxCheckpoints = 4;

[[noreturn]] void FailQueuedWork(int32_t status) {
  throw CodedError("QUEUED_WORK_FAILED", "queued work failed with " + ErrorName(status));
}

// Positive while the command is pending, and negative once it has failed.
int32_t StatusOf(cl_event event) {
  int32_t status = CL_COMPLETE;
  const int32_t asked = api.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return asked == CL_SUCCESS ? status : asked;
}

}  // namespace

void Await(cl_event event) {
  const int32_t waited = api.clWaitForEvents(1, &event);
  const int32_t status = StatusOf(event);
  if (status < 0) FailQueuedWork(status);
  if (waited != CL_SUCCESS) FailQueuedWork(waited);
}

Queue::Queue(cl_context context, cl_device_id device)
    : queue_(CUSTOS_CL_CREATE(clCreateCommandQueue, context, device, CL_QUEUE_PROFILING_ENABLE)) {}

Queue::~Queue() { api.clFinish(get()); }

Event Queue::Mark() {
  cl_event event = nullptr;
  CUSTOS_CL(clEnqueueMarkerWithWaitList, get(), 0, nullptr, &event);
  return Share(event);
}

void Queue::Flush() { CUSTOS_CL(clFlush, get()); }

void Queue::Finish() {
  const int32_t status = api.clFinish(get());
  if (status != CL_SUCCESS) FailQueuedWork(status);
  Reap();
}

void Queue::Retire(Event event, std::shared_ptr<void> resource, size_t bytes) {
  retired_.push_back({std::move(event), std::move(resource), bytes});
  retired_bytes_ += bytes;
}

void Queue::Reap() {
  while (!retired_.empty() && StatusOf(retired_.front().event.get()) <= CL_COMPLETE) DropOldest();
}

void Queue::LimitBacklog() {
  Reap();
  while (retired_bytes_ > kMaxBacklogBytes || retired_.size() > kMaxBacklogEntries) DropOldest();
}

void Queue::LimitLaunches() {
  if (++launches_ % kLaunchesPerCheckpoint != 0) return;
  checkpoints_.push_back(Mark());
  if (checkpoints_.size() <= kMaxCheckpoints) return;
  Flush();
  Await(checkpoints_.front().get());
  checkpoints_.pop_front();
}

void Queue::DropOldest() {
  Await(retired_.front().event.get());
  retired_bytes_ -= retired_.front().bytes;
  retired_.pop_front();
}

}  // namespace custos::opencl
