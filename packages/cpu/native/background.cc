#include "background.h"

#include "engine.h"

namespace custos {
namespace {

constexpr size_t kMostRetiredBytes = 256 << 20;

}  // namespace

void Batch::Add(std::shared_ptr<const Program> program, const Launch& launch, size_t operands, size_t scalars) {
  entries_.push_back({std::move(program), operands, scalars, launch.scratch, launch.faults});
  for (size_t i = 0; i < operands; i++) operands_.emplace_back(launch.operands[i], launch.limits[i]);
  scalars_.insert(scalars_.end(), launch.scalars, launch.scalars + scalars);
}

void Batch::Run(const Queue& queue) const {
  Launch launch;
  auto operand = operands_.begin();
  auto scalar = scalars_.begin();
  for (const Entry& entry : entries_) {
    if (queue.stopping()) return;
    for (size_t i = 0; i < entry.operands; i++) std::tie(launch.operands[i], launch.limits[i]) = *operand++;
    for (size_t i = 0; i < entry.scalars; i++) launch.scalars[i] = *scalar++;
    launch.scratch = entry.scratch;
    launch.faults = entry.faults;
    entry.program->Run(launch);
  }
}

void Background::Start(Batch batch) {
  queue_.Add([this, batch = std::move(batch)] { batch.Run(queue_); });
}

Napi::Promise Background::After(std::function<void()> task, Waiter::Finish finish) {
  const Queue::Ticket ticket = queue_.Add(std::move(task));
  const auto wait = [this, ticket] {
    queue_.Await(ticket);
    if (!queue_.HasEnded(ticket)) queue_.Check();
  };
  return waiter_.Add(wait, [this, finish = std::move(finish)](Napi::Env env) {
    Reap();
    return finish(env);
  });
}

void Background::Retire(std::shared_ptr<Memory> memory) {
  Reap();
  if (queue_.HasEnded(std::min(memory->last_use, queue_.last()))) return Memory::Release(std::move(memory));
  retired_bytes_ += memory->size();
  retired_.emplace_back(queue_.last(), std::move(memory));
}

void Background::MakeRoom() {
  for (Reap(); retired_bytes_ > kMostRetiredBytes; Reap()) {
    queue_.Await(retired_.front().first);
    queue_.Check();
  }
}

void Background::Reap() {
  for (; !retired_.empty() && queue_.HasEnded(retired_.front().first); retired_.pop_front()) {
    retired_bytes_ -= retired_.front().second->size();
    Memory::Release(std::move(retired_.front().second));
  }
}

void Background::Close() {
  waiter_.Close();
  queue_.Stop();
}

}  // namespace custos
