// ViewArrays: views that are one pattern, and arrays of the numbers in which they differ.

#pragma once

#include <cstddef>
#include <span>

#include "core/status.h"
#include "core/view/view.h"
#include "splatd/v1/render.pb.h"

namespace splatd {

// InvalidArgument, naming the array, unless each has numbers for every view, for one, or for none.
// The other functions rely on that.
absl::Status CheckArrayLengths(const v1::ViewArrays& arrays);

// Whether each view needs a list of objects of its own.
bool ObjectsVary(const v1::ViewArrays& arrays);

// The view that all of them start from. Where the arrays have intrinsics, a camera that names no
// lens is a pinhole.
v1::View PatternOf(const v1::ViewArrays& arrays);

// These put one view's numbers into the pattern's camera and objects.
void ReadCamera(const v1::ViewArrays& arrays, size_t view, Camera& camera);
void ReadPlacements(const v1::ViewArrays& arrays, size_t view, std::span<Object> objects);

}  // namespace splatd
