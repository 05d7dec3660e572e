// Stands in for hipCUB's headers under NVRTC. On NVIDIA, hipCUB is CUB under another name.
#pragma once

#include "hipdriver/cub.h"

namespace hipcub {

using namespace cub;

// CUB 3 has dropped these, and hipCUB has not.
struct Sum { template <typename T> __device__ T operator()(const T& p, const T& q) const { return p + q; } };
struct Max { template <typename T> __device__ T operator()(const T& p, const T& q) const { return q > p ? q : p; } };
struct Min { template <typename T> __device__ T operator()(const T& p, const T& q) const { return q < p ? q : p; } };

}  // namespace hipcub
