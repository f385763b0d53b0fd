// Where work goes. Work on several streams may overlap, yet whatever touches one allocation runs in the order of the
// calls: each allocation remembers the stretch of work that last used it, and another stream waits for that stretch.
#pragma once

#include <memory>
#include <utility>

#include "driver.h"

namespace custos {

// The work put on one stream between two changes of stream.
struct Stretch {
  explicit Stretch(std::shared_ptr<cu::StreamTag> on) : stream(std::move(on)) {}

  const std::shared_ptr<cu::StreamTag> stream;
  const Event end;
};

// Orders work on memory that someone else owns with the legacy default stream, and so with every blocking stream. Our
// own streams are not blocking ones, so this also orders them with each other, whichever wrappers they use.
class DefaultStreamFence {
 public:
  // Call it before queueing such work.
  void Enter(cu::Stream stream) {
    if (inside_) return;
    event_.Record(nullptr);
    event_.Delay(stream);
    inside_ = stream;
  }

  // Call it before JS runs again. A failure is left for a later call to report.
  void Leave() {
    if (!inside_) return;
    driver.cuEventRecord(event_.get(), std::exchange(inside_, nullptr));
    driver.cuStreamWaitEvent(nullptr, event_.get(), 0);
  }

 private:
  const Event event_;
  cu::Stream inside_ = nullptr;
};

// Something on the device that queued work reads or writes.
class Tracked {
 public:
  // Blocks until no queued work uses it. A failure is left for a later call to report.
  void Drain() const {
    if (last_use_) driver.cuStreamSynchronize(last_use_->stream.get());
  }

 private:
  friend class Queue;
  std::shared_ptr<Stretch> last_use_;
};

class Queue {
 public:
  explicit Queue(std::shared_ptr<cu::StreamTag> stream) : current_(std::make_shared<Stretch>(std::move(stream))) {}

  cu::Stream stream() const { return current_->stream.get(); }

  // The change holds even if this throws, so that a caller can always return to its own stream.
  void Switch(std::shared_ptr<cu::StreamTag> stream) {
    const auto ended = std::exchange(current_, std::make_shared<Stretch>(std::move(stream)));
    ended->end.Record(ended->stream.get());
  }

  // Call it before queueing work that uses `object`.
  void Use(Tracked& object) {
    std::shared_ptr<Stretch>& last = object.last_use_;
    if (last == current_) return;
    if (last && last->stream != current_->stream) last->end.Delay(stream());
    last = current_;
  }

 private:
  std::shared_ptr<Stretch> current_;
};

}  // namespace custos
