// The part of cuDNN's ABI that the addon uses. test/declarations.cc holds it against cudnn_graph.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "driver_api.h"

namespace custos::dnn {

using Status = int;
using Handle = struct HandleTag*;
using Descriptor = struct DescriptorTag*;

// Kinds of descriptor.
constexpr int kEngine = 2;
constexpr int kConfiguration = 3;
constexpr int kHeuristic = 4;
constexpr int kPlan = 5;
constexpr int kVariantPack = 16;
constexpr int kKernelCache = 34;

// Attributes.
constexpr int kHeuristicMode = 200;
constexpr int kHeuristicGraph = 201;
constexpr int kHeuristicResults = 202;
constexpr int kConfigurationEngine = 300;
constexpr int kPlanHandle = 400;
constexpr int kPlanConfiguration = 401;
constexpr int kPlanWorkspace = 402;
constexpr int kPlanJson = 405;
constexpr int kPlanKernelCache = 406;
constexpr int kPackIds = 1000;
constexpr int kPackPointers = 1001;
constexpr int kPackWorkspace = 1003;
constexpr int kEngineNotes = 1303;
constexpr int kKernelCacheGraph = 2400;

// Types of an attribute's elements. Every other one that is used is an enum.
constexpr int kTypeHandle = 0;
constexpr int kTypeBoolean = 2;
constexpr int kTypeInt64 = 3;
constexpr int kTypeFloat = 4;
constexpr int kTypeDouble = 5;
constexpr int kTypePointer = 6;
constexpr int kTypeHeuristicMode = 8;
constexpr int kTypeNote = 11;
constexpr int kTypeDescriptor = 15;
constexpr int kTypeChar = 24;

constexpr int kModeFallback = 2;
constexpr int kModeA = 3;

// clang-format off
#define CUSTOS_DNN_FUNCTIONS(X) \
  X(cudnnCreate, Handle*) \
  X(cudnnDestroy, Handle) \
  X(cudnnSetStream, Handle, cu::Stream) \
  X(cudnnBackendCreateDescriptor, int, Descriptor*) \
  X(cudnnBackendDestroyDescriptor, Descriptor) \
  X(cudnnBackendSetAttribute, Descriptor, int, int, int64_t, const void*) \
  X(cudnnBackendGetAttribute, Descriptor, int, int, int64_t, int64_t*, void*) \
  X(cudnnBackendFinalize, Descriptor) \
  X(cudnnBackendExecute, Handle, Descriptor, Descriptor)
// clang-format on

struct Api {
#define X(name, ...) Status (*name)(__VA_ARGS__);
  CUSTOS_DNN_FUNCTIONS(X)
#undef X
  size_t (*cudnnGetVersion)();
  size_t (*cudnnGetCudartVersion)();
  const char* (*cudnnGetErrorString)(Status);
  void (*cudnnGetLastErrorString)(char*, size_t);
};

}  // namespace custos::dnn
