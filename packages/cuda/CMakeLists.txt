cmake_minimum_required(VERSION 3.19)
include(../native/addon.cmake)
project(custos_cuda CXX)

custos_addon(custos_cuda
  native/addon.cc
  native/array.cc
  native/blas.cc
  native/compiler.cc
  native/device.cc
  native/device_exports.cc
  native/dnn.cc
  native/dnn_search.cc
  native/driver.cc
  native/fft.cc
  native/graph.cc
  native/library_exports.cc
  native/memory.cc
  native/nccl.cc
  native/solver.cc
  native/step.cc
  native/transfer.cc
  native/trial.cc)
