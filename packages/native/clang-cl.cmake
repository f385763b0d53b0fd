# A toolchain file for Visual Studio. Its own compiler lacks the vector extensions that the CPU engine is written with.
set(CMAKE_GENERATOR_TOOLSET ClangCL)
