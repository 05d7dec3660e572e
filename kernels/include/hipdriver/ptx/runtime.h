// All that the rules in driver/devices/cpu/ptx/rules.py call. Before it, the translator defines SHARED_SPAN,
// FUNCTION_COUNT and HAS_WGMMA.
#pragma once

#include "asynchronous.h"
#include "library.h"
