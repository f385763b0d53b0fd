#include "mpi.h"

#include <stdexcept>

#include "custos/shared_library.h"

namespace custos::mpi {
namespace {

constexpr Constants kMpich = {0x44000000, 0x1c000000, 0x58000003, 0x58000001, 0x4c00010d, 0x4c000439,
                              0x4c00083a, 0x4c00040a, 0x4c00080b, 2,          1};
constexpr Constants kStandard = {0x101, 0x130, 0x21, 0x23, 0x247, 0x250, 0x258, 0x210, 0x214, 2048, 221};

Constants ConstantsOf(const SharedLibrary& library, const std::string& path) {
  const auto address = [&](const char* name) {
    char* symbol;
    library.BindOptional(symbol, name);
    return reinterpret_cast<Handle>(symbol);
  };
  // A library of the standard interface has the other kinds' symbols too, so only its name tells.
  if (path.find("mpi_abi") != std::string::npos) return kStandard;
  if (!address("ompi_mpi_comm_world")) return kMpich;
  return {address("ompi_mpi_comm_world"),
          address("ompi_mpi_info_null"),
          address("ompi_mpi_op_sum"),
          address("ompi_mpi_op_max"),
          address("ompi_mpi_byte"),
          address("ompi_mpi_int32_t"),
          address("ompi_mpi_int64_t"),
          address("ompi_mpi_float"),
          address("ompi_mpi_double"),
          2,
          0};
}

}  // namespace

Api::Api(const std::string& path) {
  const SharedLibrary library(path);
#define X(name, ...) library.Bind(name, #name);
  CUSTOS_MPI_FUNCTIONS(X)
#undef X
  static_cast<Constants&>(*this) = ConstantsOf(library, path);
}

void Check(int status, const char* call) {
  if (status != 0) throw std::runtime_error(std::string(call) + " failed with the code " + std::to_string(status));
}

}  // namespace custos::mpi
