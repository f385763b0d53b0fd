cmake_minimum_required(VERSION 3.19)
include(../native/addon.cmake)
project(custos_opencl CXX)

custos_addon(custos_opencl native/addon.cc native/context.cc native/driver.cc native/program.cc native/queue.cc)
