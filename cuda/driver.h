// The driver's calls for virtual memory, which the runtime does not offer. They are looked up and
// not linked, so that the program starts where there is no driver.

#pragma once

#include <cuda.h>

#include "core/status.h"

namespace splatd::cuda {

struct Driver {
  static absl::StatusOr<Driver> Load();

  decltype(cuMemAddressReserve)* reserve;
  decltype(cuMemAddressFree)* free;
  decltype(cuMemCreate)* create;
  decltype(cuMemRelease)* release;
  decltype(cuMemMap)* map;
  decltype(cuMemUnmap)* unmap;
  decltype(cuMemSetAccess)* set_access;
  decltype(cuMemExportToShareableHandle)* share;

  // Of memory on a GPU.
  static CUmemAllocationProp PropertiesOn(int device);
  // Maps an allocation there for `device` to read and write, or else leaves it unmapped.
  CUresult MapFor(int device, CUdeviceptr address, size_t bytes,
                  CUmemGenericAllocationHandle allocation) const;
};

// As Check.
absl::Status CheckDriver(CUresult result, const char* doing);

}  // namespace splatd::cuda
