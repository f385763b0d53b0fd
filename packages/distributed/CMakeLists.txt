cmake_minimum_required(VERSION 3.19)
include(../native/addon.cmake)
project(custos_distributed CXX)

custos_addon(custos_distributed native/addon.cc native/mpi.cc native/world.cc)
