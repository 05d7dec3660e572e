// Stand-ins for PyTorch's streams, events and guards, under their CUDA names and under those that hipify gives them.
#pragma once

#include "hipdriver/host/pytorch/types.h"

namespace c10::cuda {

struct CUDAStream {
    cudaStream_t handle;

    operator cudaStream_t() const { return handle; }
    cudaStream_t stream() const { return handle; }
    void synchronize(Place at = Place()) const { cudaStreamSynchronize(handle, at); }
};

inline optional<CUDAStream> chosen_stream;

inline CUDAStream getCurrentCUDAStream(int = 0) {
    return chosen_stream ? *chosen_stream : CUDAStream{reinterpret_cast<cudaStream_t>(*hipdriver::host::ask("callers_stream", Place()))};
}

inline CUDAStream getDefaultCUDAStream(int = 0) { return {nullptr}; }
inline void setCurrentCUDAStream(CUDAStream stream) { chosen_stream = stream; }

inline CUDAStream getStreamFromPool(bool = false, int = 0) {
    CUDAStream stream;
    cudaStreamCreateWithFlags(&stream.handle, cudaStreamNonBlocking);
    return stream;
}

struct CUDAStreamGuard {
    optional<CUDAStream> before;

    explicit CUDAStreamGuard(CUDAStream stream) : before(std::exchange(chosen_stream, stream)) {}
    ~CUDAStreamGuard() { chosen_stream = before; }
};

struct CUDAEvent {
    cudaEvent_t handle;

    CUDAEvent(unsigned = 0) { cudaEventCreate(&handle); }
    void record(CUDAStream stream = getCurrentCUDAStream()) { cudaEventRecord(handle, stream); }
    void block(CUDAStream stream) { cudaStreamWaitEvent(stream, handle); }
    void synchronize() const { cudaEventSynchronize(handle); }
};

// There is one device, so a guard has nothing to do.
struct CUDAGuard {
    template <typename... Device> CUDAGuard(const Device&...) {}
    void set_device(Device) {}
    void set_index(int) {}
};
using OptionalCUDAGuard = CUDAGuard;

inline DeviceIndex current_device() { return 0; }
inline void device_synchronize() { cudaDeviceSynchronize(); }
inline int warp_size() { return hipdriver::host::device_properties().warpSize; }

inline cudaDeviceProp* getDeviceProperties(int) {
    static cudaDeviceProp properties = hipdriver::host::device_properties();
    return &properties;
}

inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }

using HIPStream = CUDAStream;
using HIPGuard = CUDAGuard;
using OptionalHIPGuard = CUDAGuard;
using HIPGuardMasqueradingAsCUDA = CUDAGuard;
using OptionalHIPGuardMasqueradingAsCUDA = CUDAGuard;
inline CUDAStream getCurrentHIPStream(int = 0) { return getCurrentCUDAStream(); }
inline CUDAStream getCurrentHIPStreamMasqueradingAsCUDA(int = 0) { return getCurrentCUDAStream(); }

}  // namespace c10::cuda

namespace c10 {

namespace hip = cuda;
using DeviceGuard = cuda::CUDAGuard;
using OptionalDeviceGuard = cuda::CUDAGuard;
struct NoGradGuard {};

namespace cuda {
inline void synchronize() { device_synchronize(); }
}  // namespace cuda

}  // namespace c10
