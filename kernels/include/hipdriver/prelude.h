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
#include "hipdriver/groups.h"
#include "hipdriver/describe.h"

#ifdef HIPDRIVER_WANTS_AMD_BUILTINS
#include "hipdriver/cpu/amd.h"
#endif
