// The calls that only mark work for a profiler. They do nothing here. Templates yield to a file's own versions.
#pragma once

#include "hipdriver/host/runtime.h"

template <int = 0> cudaError_t cudaProfilerStart() { return cudaSuccess; }
template <int = 0> cudaError_t cudaProfilerStop() { return cudaSuccess; }
template <int = 0> hipError_t hipProfilerStart() { return hipSuccess; }
template <int = 0> hipError_t hipProfilerStop() { return hipSuccess; }

typedef uint64_t nvtxRangeId_t, roctx_range_id_t;

#define HIPDRIVER_MARKER(name) template <typename... Arguments> int name(const Arguments&...) { return 0; }
#define HIPDRIVER_MARKERS(prefix)                                                                                         \
    HIPDRIVER_MARKER(prefix##RangePush) HIPDRIVER_MARKER(prefix##RangePushA) HIPDRIVER_MARKER(prefix##RangePop)           \
    HIPDRIVER_MARKER(prefix##RangeStart) HIPDRIVER_MARKER(prefix##RangeStartA) HIPDRIVER_MARKER(prefix##Mark) HIPDRIVER_MARKER(prefix##MarkA)
HIPDRIVER_MARKERS(nvtx)
HIPDRIVER_MARKERS(roctx)
HIPDRIVER_MARKER(nvtxRangeEnd)
HIPDRIVER_MARKER(roctxRangeStop)
HIPDRIVER_MARKER(nvtxNameCudaStreamA)
HIPDRIVER_MARKER(nvtxNameCudaEventA)
#undef HIPDRIVER_MARKERS
#undef HIPDRIVER_MARKER

namespace nvtx3 {

struct scoped_range {
    template <typename... Arguments> explicit scoped_range(const Arguments&...) {}
};
template <typename... Arguments> void mark(const Arguments&...) {}

}  // namespace nvtx3

#define NVTX3_FUNC_RANGE()
