// Comes before every kernel, and gives it the same subset of HIP, CUDA and the standard library on every back end.
#pragma once

#include "hipdriver/standard.h"
#include "hipdriver/utilities.h"

#if defined(HIPDRIVER_CPU)
#include "hipdriver/cpu/language.h"
#include "hipdriver/cpu/math.h"
#include "hipdriver/cpu/narrow.h"
#include "hipdriver/cpu/threads.h"
#elif defined(__HIP_PLATFORM_AMD__)
#include "hipdriver/amd.h"
#else
#include "hipdriver/nvidia.h"
#endif

#ifndef HIPDRIVER_BOUND
#define HIPDRIVER_BOUND(...)
#endif

#include "hipdriver/common.h"
#include "hipdriver/counterparts.h"
// NVRTC gets NVIDIA's own cooperative groups for a kernel that needs more than the portable ones have.
#ifdef HIPDRIVER_NVIDIA_GROUPS
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#else
#include "hipdriver/groups.h"
#endif
#include "hipdriver/describe.h"

#ifdef HIPDRIVER_WANTS_AMD_BUILTINS
#include "hipdriver/cpu/amd.h"
#endif
