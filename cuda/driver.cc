#include "cuda/driver.h"

#include <dlfcn.h>

#include "cuda/runtime.h"

namespace splatd::cuda {
namespace {

// CUDA's own call for this has a form that works on older drivers only from 12.5.
template <typename Function>
absl::Status LookUp(const char* name, Function*& function) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  void* const address = library == nullptr ? nullptr : dlsym(library, name);
  if (address == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat("the driver has no ", name));
  }
  function = reinterpret_cast<Function*>(address);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Driver> Driver::Load() {
  Driver driver = {};
  RETURN_IF_ERROR(LookUp("cuMemAddressReserve", driver.reserve));
  RETURN_IF_ERROR(LookUp("cuMemAddressFree", driver.free));
  RETURN_IF_ERROR(LookUp("cuMemCreate", driver.create));
  RETURN_IF_ERROR(LookUp("cuMemRelease", driver.release));
  RETURN_IF_ERROR(LookUp("cuMemMap", driver.map));
  RETURN_IF_ERROR(LookUp("cuMemUnmap", driver.unmap));
  RETURN_IF_ERROR(LookUp("cuMemSetAccess", driver.set_access));
  RETURN_IF_ERROR(LookUp("cuMemExportToShareableHandle", driver.share));
  return driver;
}

CUmemAllocationProp Driver::PropertiesOn(int device) {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  return properties;
}

CUresult Driver::MapFor(int device, CUdeviceptr address, size_t bytes,
                        CUmemGenericAllocationHandle allocation) const {
  if (const CUresult mapped = map(address, bytes, 0, allocation, 0); mapped != CUDA_SUCCESS) {
    return mapped;
  }
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                  CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const CUresult opened = set_access(address, bytes, &access, 1);
  if (opened != CUDA_SUCCESS) unmap(address, bytes);
  return opened;
}

// The driver and the runtime number their errors alike.
absl::Status CheckDriver(CUresult result, const char* doing) {
  return Check(static_cast<cudaError_t>(result), doing);
}

}  // namespace splatd::cuda
