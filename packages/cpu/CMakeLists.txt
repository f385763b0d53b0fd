cmake_minimum_required(VERSION 3.19)
include(../native/addon.cmake)
project(custos_cpu CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "The engine is written with the vector extensions of GCC and Clang. On Windows, build it with "
                      "clang-cl, from Visual Studio's component 'C++ Clang tools for Windows'")
endif()

# Every float operation is rounded by itself, and untyped memory is read as whatever a kernel says.
set(COMMON_FLAGS -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing)

function(add_flags target)
  set(flags ${COMMON_FLAGS} ${ARGN})
  if(MSVC)
    list(TRANSFORM flags PREPEND "/clang:")
  endif()
  target_compile_options(${target} PRIVATE ${flags})
endfunction()

file(GLOB ENGINE_SOURCES CONFIGURE_DEPENDS native/*.cc native/attention/*.cc native/conv/*.cc native/expression/*.cc)
file(GLOB SIMD_SOURCES CONFIGURE_DEPENDS native/simd/*.cc)

custos_addon(custos_cpu ${ENGINE_SOURCES})
add_flags(custos_cpu -O2)

# On x86, GCC interleaves independent chains of instructions only when asked.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(native/simd/arithmetic.cc PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

# Compiles the vector primitives once more, with these flags, into the namespace custos::<name>.
function(add_instruction_set name)
  add_library(${name} OBJECT ${SIMD_SOURCES})
  custos_cxx_settings(${name})
  add_flags(${name} ${ARGN})
  target_compile_definitions(${name} PRIVATE CUSTOS_ISA=${name})
  target_link_libraries(custos_cpu PRIVATE ${name})
endfunction()

add_instruction_set(baseline)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGETS_X86_64)
if(TARGETS_X86_64)
  set(AVX2_FLAGS -mavx2 -mfma -mf16c)
  add_instruction_set(avx2 ${AVX2_FLAGS})
  add_instruction_set(avx512 ${AVX2_FLAGS} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
endif()
