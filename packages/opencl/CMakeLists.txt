cmake_minimum_required(VERSION 3.19)
project(custos_opencl CXX)
include(../../tools/native/addon.cmake)

custos_addon(custos_opencl native/addon.cc native/context.cc native/driver.cc native/program.cc native/queue.cc)
