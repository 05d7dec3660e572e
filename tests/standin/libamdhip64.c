// A stand-in for AMD's runtime. Each call is passed on to standin.py, in the Python process that loaded this library.
#include <stdint.h>

extern int PyGILState_Ensure(void);
extern void PyGILState_Release(int);
extern int PyRun_SimpleStringFlags(const char*, void*);

int (*standin_dispatch)(const char* name, const uint64_t* arguments);

static int dispatch(const char* name, const uint64_t* arguments) {
    if (!standin_dispatch) {
        int state = PyGILState_Ensure();
        PyRun_SimpleStringFlags("import standin", 0);
        PyGILState_Release(state);
    }
    return standin_dispatch ? standin_dispatch(name, arguments) : 999;
}

// On x86-64 every argument of these calls takes one word, and reading more than were passed does no harm.
#define CALL(name)                                                                                                \
    int name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h,      \
             uint64_t i, uint64_t j, uint64_t k) {                                                                \
        const uint64_t arguments[] = {a, b, c, d, e, f, g, h, i, j, k};                                           \
        return dispatch(#name, arguments);                                                                        \
    }
CALL(hipInit) CALL(hipGetDeviceCount) CALL(hipGetDevicePropertiesR0600) CALL(hipSetDevice) CALL(hipDeviceGetAttribute)
CALL(hipRuntimeGetVersion) CALL(hipDriverGetVersion)
CALL(hipModuleLoadData) CALL(hipModuleUnload) CALL(hipModuleGetFunction) CALL(hipFuncGetAttribute) CALL(hipModuleLaunchKernel)
CALL(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor) CALL(hipStreamQuery)
CALL(hipMalloc) CALL(hipFree) CALL(hipHostMalloc) CALL(hipMemcpyHtoD) CALL(hipMemcpyDtoH) CALL(hipMemcpyDtoDAsync)
CALL(hipMemGetAllocationGranularity) CALL(hipMemAddressReserve) CALL(hipMemAddressFree) CALL(hipMemCreate)
CALL(hipMemRelease) CALL(hipMemMap) CALL(hipMemUnmap) CALL(hipMemSetAccess)
CALL(hipEventCreateWithFlags) CALL(hipEventRecord) CALL(hipEventSynchronize) CALL(hipEventElapsedTime)
