// MPI, loaded at run time. Its three binary interfaces differ only in what their handles are.
#pragma once

#include <cstdint>
#include <string>

namespace custos::mpi {

// An int in MPICH, and a pointer in the others. Either fills one argument's register or slot.
using Handle = uintptr_t;

#define CUSTOS_MPI_FUNCTIONS(X)                                          \
  X(MPI_Init_thread, int*, char***, int, int*)                           \
  X(MPI_Finalize, void)                                                  \
  X(MPI_Abort, Handle, int)                                              \
  X(MPI_Comm_rank, Handle, int*)                                         \
  X(MPI_Comm_size, Handle, int*)                                         \
  X(MPI_Comm_split_type, Handle, int, int, Handle, Handle*)              \
  X(MPI_Isend, const void*, int, Handle, int, int, Handle, Handle*)      \
  X(MPI_Irecv, void*, int, Handle, int, int, Handle, Handle*)            \
  X(MPI_Test, Handle*, int*, void*)                                      \
  X(MPI_Bcast, void*, int, Handle, int, Handle)                          \
  X(MPI_Reduce, const void*, void*, int, Handle, Handle, int, Handle)    \
  X(MPI_Reduce_local, const void*, void*, int, Handle, Handle)           \
  X(MPI_Allreduce, const void*, void*, int, Handle, Handle, Handle)      \
  X(MPI_Allgather, const void*, int, Handle, void*, int, Handle, Handle) \
  X(MPI_Reduce_scatter_block, const void*, void*, int, Handle, Handle, Handle)

struct Constants {
  Handle world, no_info, sum, max, byte, i32, i64, f32, f64;
  int thread_serialized, split_shared;
};

struct Api : Constants {
  // Throws with the loader's own message.
  explicit Api(const std::string& path);

#define X(name, ...) int (*name)(__VA_ARGS__);
  CUSTOS_MPI_FUNCTIONS(X)
#undef X
};

void Check(int status, const char* call);

}  // namespace custos::mpi
