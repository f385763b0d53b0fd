// Putting functions on the JS object of a Device.
#pragma once

#include <memory>
#include <utility>

#include "custos/exports.h"
#include "device.h"

namespace custos {

// Shared by the exported functions. The device ends with `close`, with their collection, or with the thread.
struct Session {
  Session(Napi::Env env, int card, cu::Context context)
      : device(std::make_unique<Device>(env, card, context)), teardown(env, [this] { device.reset(); }) {}

  std::unique_ptr<Device> device;
  TeardownHook teardown;
};

struct LeaveFence {
  void operator()(DefaultStreamFence* fence) const { fence->Leave(); }
};

class Exporter {
 public:
  Exporter(Napi::Object target, std::shared_ptr<Session> session) : target_(target), session_(std::move(session)) {}

  template <typename Body>
  void operator()(const char* name, Body body) const {
    Export(target_, name, [session = session_, body](Call call) {
      if (!session->device) throw std::logic_error("the device is closed");
      CU(cuCtxSetCurrent, session->device->context);
      const std::unique_ptr<DefaultStreamFence, LeaveFence> fence(&session->device->fence);
      return body(*session->device, call);
    });
  }

 private:
  Napi::Object target_;
  std::shared_ptr<Session> session_;
};

void ExportLibraries(const Exporter& add);
void ExportNccl(const Exporter& add);

}  // namespace custos
