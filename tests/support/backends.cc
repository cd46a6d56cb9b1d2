#include "tests/support/backends.h"

#include "core/cpu/cpu_backend.h"
#ifdef SPLATD_TEST_CUDA
#include "cuda/cuda_backend.h"
#endif

namespace splatd {

std::vector<std::string> BackendNames() {
#ifdef SPLATD_TEST_CUDA
  return {"cpu", "cuda"};
#else
  return {"cpu"};
#endif
}

absl::StatusOr<std::unique_ptr<Backend>> MakeNamedBackend(const std::string& name,
                                                          int cpu_threads) {
  if (name == "cpu") return MakeCpuBackend(cpu_threads);
#ifdef SPLATD_TEST_CUDA
  if (name == "cuda") return MakeCudaBackend();
#endif
  return absl::FailedPreconditionError("this build has no back end named '" + name + "'");
}

}  // namespace splatd
