// The vendors' runtime, for a launcher that is compiled for the host: its types, and what only one vendor names so.
// The functions that both have are in functions.h.
#pragma once

#include "hipdriver/host/launch.h"

namespace hipdriver::host {

enum Direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, BY_ADDRESS };
enum FunctionAttribute { MAX_DYNAMIC_SHARED = 8, CARVEOUT = 9 };
enum CachePreference { PREFER_NONE, PREFER_SHARED, PREFER_L1, PREFER_EQUAL };
enum CaptureStatus { NOT_CAPTURING, CAPTURING };
enum MemoryType { UNREGISTERED, ON_HOST, ON_DEVICE, MANAGED };
enum Limit { STACK_SIZE, PRINTF_SIZE, HEAP_SIZE, L2_FETCH_SIZE, PERSISTING_L2_SIZE, LIMIT_COUNT };
enum BankSize { BANK_DEFAULT, BANK_FOUR_BYTES, BANK_EIGHT_BYTES };

// In the order of the answer to "device".
enum Attribute {
    PROCESSORS, WAVE, MAJOR, MINOR, BLOCK_THREADS, PROCESSOR_THREADS, PROCESSOR_BLOCKS, BLOCK_SHARED, BLOCK_SHARED_ON_REQUEST,
    PROCESSOR_SHARED, REGISTERS, BLOCK_X, BLOCK_Y, BLOCK_Z, GRID_X, GRID_Y, GRID_Z, MEMORY, COOPERATIVE, L2_CACHE, BUS_WIDTH,
    CLOCK, MEMORY_CLOCK, CONSTANT_MEMORY, CUDA_RELEASE, HIP_RELEASE, ATTRIBUTE_COUNT
};

struct Properties {
    char name[256], gcnArchName[256];
    int multiProcessorCount, warpSize, major, minor, maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
    size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor, maxSharedMemoryPerMultiProcessor, totalGlobalMem;
    int regsPerBlock, regsPerMultiprocessor, maxThreadsDim[3], maxGridSize[3], cooperativeLaunch;
    int l2CacheSize, memoryBusWidth, clockRate, memoryClockRate;
    size_t totalConstMem;
};

struct PointerAttributes {
    MemoryType type;
    int device;
    void *devicePointer, *hostPointer;
};

// A limit is remembered, and has no effect.
inline size_t limits[LIMIT_COUNT] = {1024, 1 << 20, 8 << 20, 64, 0};

struct FunctionAttributes {
    int maxThreadsPerBlock, maxDynamicSharedSizeBytes;
    size_t sharedSizeBytes;
};

inline Properties device_properties() {
    const int64_t* values = ask("device", Place());
    Properties device{};
    snprintf(device.name, sizeof device.name, "%s", reinterpret_cast<const char*>(values + ATTRIBUTE_COUNT));
    strcpy(device.gcnArchName, device.name);
    device.multiProcessorCount = values[PROCESSORS];
    device.warpSize = values[WAVE];
    device.major = values[MAJOR];
    device.minor = values[MINOR];
    device.maxThreadsPerBlock = values[BLOCK_THREADS];
    device.maxThreadsPerMultiProcessor = values[PROCESSOR_THREADS];
    device.maxBlocksPerMultiProcessor = values[PROCESSOR_BLOCKS];
    device.sharedMemPerBlock = values[BLOCK_SHARED];
    device.sharedMemPerBlockOptin = values[BLOCK_SHARED_ON_REQUEST];
    device.sharedMemPerMultiprocessor = device.maxSharedMemoryPerMultiProcessor = values[PROCESSOR_SHARED];
    device.totalGlobalMem = values[MEMORY];
    device.regsPerBlock = device.regsPerMultiprocessor = values[REGISTERS];
    for (int axis = 0; axis < 3; ++axis) {
        device.maxThreadsDim[axis] = values[BLOCK_X + axis];
        device.maxGridSize[axis] = values[GRID_X + axis];
    }
    device.cooperativeLaunch = values[COOPERATIVE];
    device.l2CacheSize = values[L2_CACHE];
    device.memoryBusWidth = values[BUS_WIDTH];
    device.clockRate = values[CLOCK];
    device.memoryClockRate = values[MEMORY_CLOCK];
    device.totalConstMem = values[CONSTANT_MEMORY];
    return device;
}

inline const char* error_text(Error error) {
    if (error == SUCCESS) return "no error";
    if (error == INVALID_VALUE) return "invalid argument";
    if (error == INVALID_CONFIGURATION) return "invalid configuration argument";
    if (error == OUT_OF_MEMORY) return "out of memory";
    return "unknown error";
}

inline Error request(const char* verb, Place at, const Numbers& numbers = {}, Bytes bytes = {}) { return Error(*ask(verb, at, numbers, bytes)); }

template <typename Handle> Error create(Handle* handle, const char* verb, Place at, const Numbers& numbers = {}) {
    *handle = reinterpret_cast<Handle>(*ask(verb, at, numbers));
    return SUCCESS;
}

// Host memory that the device can reach. A copy into it arrives only once the host has waited for it.
struct Pinned {
    struct Arrival { void* to; std::string bytes; };
    static inline std::vector<std::pair<char*, size_t>> blocks;
    static inline std::vector<Arrival> on_their_way;

    template <typename T> static Error allocate(T** pointer, size_t size, Place at) {
        char* block = static_cast<char*>(memset(malloc(size + 1), 0xFF, size));
        blocks.emplace_back(block, size);
        *pointer = reinterpret_cast<T*>(block);
        return request("pinned", at, {number_of(block), int64_t(size)});
    }

    static Error release(void* pointer) {
        arrive();
        blocks.erase(std::remove_if(blocks.begin(), blocks.end(), [&](auto block) { return block.first == pointer; }), blocks.end());
        free(pointer);
        return SUCCESS;
    }

    static bool holds(const void* pointer) {
        return std::any_of(blocks.begin(), blocks.end(), [&](auto block) { return size_t(number_of(pointer) - number_of(block.first)) < block.second; });
    }

    static void arrive() {
        for (const Arrival& each : std::exchange(on_their_way, {})) memcpy(each.to, each.bytes.data(), each.bytes.size());
    }
};

inline PointerAttributes attributes_at(const void* address) {
    void* pointer = const_cast<void*>(address);
    if (is_on_device(pointer)) return {ON_DEVICE, 0, pointer, nullptr};
    if (Pinned::holds(pointer)) return {ON_HOST, 0, pointer, pointer};
    return {UNREGISTERED, -2, nullptr, pointer};
}

// Makes the host wait. `verb` says for what.
inline Error wait_for(const char* verb, const void* handle, Place at) {
    Pinned::arrive();
    return request(verb, at, {number_of(handle)});
}

// `pattern` has eight bytes, which repeat along each row.
inline Error fill(void* to, size_t pitch, uint64_t pattern, size_t width, size_t height, Stream stream, Place at) {
    return request("fill", at, {number_of(to), int64_t(pitch), int64_t(width), int64_t(height), number_of(stream), int64_t(pattern)});
}

inline uint64_t repeated_byte(int value) { return 0x0101010101010101ull * uint8_t(value); }

// Both runtimes go by where the addresses lie, whatever direction is named.
inline Error copy(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, Stream stream, bool waits, Place at) {
    if (is_on_device(to) && is_on_device(from))
        return request("copy", at, {number_of(to), int64_t(to_pitch), int64_t(width), int64_t(height), number_of(stream), number_of(from), int64_t(from_pitch)});
    if (width && (!to || !from)) return INVALID_VALUE;
    for (size_t row = 0; row < height && width; ++row) {
        char* destination = static_cast<char*>(to) + row * to_pitch;
        const char* source = static_cast<const char*>(from) + row * from_pitch;
        if (is_on_device(destination)) {
            Pinned::arrive();
            ask("upload", at, {number_of(destination), number_of(stream)}, {source, width});
        } else if (!is_on_device(source)) {
            memmove(destination, source, width);
        } else {
            const bool arrives_later = !waits && Pinned::holds(destination);
            const void* bytes = ask("download", at, {number_of(source), int64_t(width), number_of(stream), !arrives_later});
            if (arrives_later) Pinned::on_their_way.push_back({destination, std::string(static_cast<const char*>(bytes), width)});
            else memcpy(destination, bytes, width);
        }
    }
    const bool has_waited = waits || (is_on_device(from) && !Pinned::holds(to));
    return has_waited ? wait_for("wait_for_stream", stream, at) : SUCCESS;
}

inline FunctionAttributes attributes_of(Kernel kernel, Place at) {
    const Identity identity = kernel.identity();
    const int64_t* values = ask("attributes", at, {identity.kernel, identity.bound});
    return {int(values[0]), int(values[1]), size_t(values[2])};
}

inline int resident_blocks(Kernel kernel, int threads, size_t shared, Place at) {
    return *ask("occupancy", at, {kernel.identity().kernel, threads, int64_t(shared)});
}

}  // namespace hipdriver::host

#define HIPDRIVER_API(name) cuda##name
#include "hipdriver/host/functions.h"
#undef HIPDRIVER_API
#define HIPDRIVER_API(name) hip##name
#include "hipdriver/host/functions.h"
#undef HIPDRIVER_API

// These are flags, but are often given as streams, which only a literal 0 can be.
#define cudaStreamDefault 0
#define hipStreamDefault 0

typedef hipdriver::host::Error cudaError;
typedef hipdriver::host::Stream CUstream;
typedef hipdriver::host::Properties cudaDeviceProp, hipDeviceProp_t;
typedef hipdriver::host::Attribute cudaDeviceAttr, hipDeviceAttribute_t;
typedef hipdriver::host::CachePreference cudaFuncCache, hipFuncCache_t;
typedef hipdriver::host::PointerAttributes cudaPointerAttributes, hipPointerAttribute_t;
typedef hipdriver::host::Limit cudaLimit, hipLimit_t;

inline cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDeviceGetAttribute(version, hipdriver::host::CUDA_RELEASE, 0); }
inline hipError_t hipRuntimeGetVersion(int* version) { return hipDeviceGetAttribute(version, hipdriver::host::HIP_RELEASE, 0); }
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
inline hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }
constexpr cudaLimit cudaLimitMaxL2FetchGranularity = hipdriver::host::L2_FETCH_SIZE, cudaLimitPersistingL2CacheSize = hipdriver::host::PERSISTING_L2_SIZE;

#define HIPDRIVER_ATTRIBUTE(value, of_cuda, of_hip) \
    constexpr auto cudaDevAttr##of_cuda = hipdriver::host::value, hipDeviceAttribute##of_hip = hipdriver::host::value;
HIPDRIVER_ATTRIBUTE(PROCESSORS, MultiProcessorCount, MultiprocessorCount)
HIPDRIVER_ATTRIBUTE(WAVE, WarpSize, WarpSize)
HIPDRIVER_ATTRIBUTE(MAJOR, ComputeCapabilityMajor, ComputeCapabilityMajor)
HIPDRIVER_ATTRIBUTE(MINOR, ComputeCapabilityMinor, ComputeCapabilityMinor)
HIPDRIVER_ATTRIBUTE(BLOCK_THREADS, MaxThreadsPerBlock, MaxThreadsPerBlock)
HIPDRIVER_ATTRIBUTE(PROCESSOR_THREADS, MaxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor)
HIPDRIVER_ATTRIBUTE(PROCESSOR_BLOCKS, MaxBlocksPerMultiprocessor, MaxBlocksPerMultiProcessor)
HIPDRIVER_ATTRIBUTE(BLOCK_SHARED, MaxSharedMemoryPerBlock, MaxSharedMemoryPerBlock)
HIPDRIVER_ATTRIBUTE(BLOCK_SHARED_ON_REQUEST, MaxSharedMemoryPerBlockOptin, SharedMemPerBlockOptin)
HIPDRIVER_ATTRIBUTE(PROCESSOR_SHARED, MaxSharedMemoryPerMultiprocessor, MaxSharedMemoryPerMultiprocessor)
HIPDRIVER_ATTRIBUTE(REGISTERS, MaxRegistersPerBlock, MaxRegistersPerBlock)
HIPDRIVER_ATTRIBUTE(BLOCK_X, MaxBlockDimX, MaxBlockDimX)
HIPDRIVER_ATTRIBUTE(BLOCK_Y, MaxBlockDimY, MaxBlockDimY)
HIPDRIVER_ATTRIBUTE(BLOCK_Z, MaxBlockDimZ, MaxBlockDimZ)
HIPDRIVER_ATTRIBUTE(GRID_X, MaxGridDimX, MaxGridDimX)
HIPDRIVER_ATTRIBUTE(GRID_Y, MaxGridDimY, MaxGridDimY)
HIPDRIVER_ATTRIBUTE(GRID_Z, MaxGridDimZ, MaxGridDimZ)
HIPDRIVER_ATTRIBUTE(COOPERATIVE, CooperativeLaunch, CooperativeLaunch)
HIPDRIVER_ATTRIBUTE(L2_CACHE, L2CacheSize, L2CacheSize)
HIPDRIVER_ATTRIBUTE(BUS_WIDTH, GlobalMemoryBusWidth, MemoryBusWidth)
HIPDRIVER_ATTRIBUTE(CLOCK, ClockRate, ClockRate)
HIPDRIVER_ATTRIBUTE(MEMORY_CLOCK, MemoryClockRate, MemoryClockRate)
HIPDRIVER_ATTRIBUTE(CONSTANT_MEMORY, TotalConstantMemory, TotalConstantMemory)
HIPDRIVER_ATTRIBUTE(REGISTERS, MaxRegistersPerMultiprocessor, MaxRegistersPerMultiprocessor)
#undef HIPDRIVER_ATTRIBUTE

enum cudaLaunchAttributeID { cudaLaunchAttributeCooperative = 2, cudaLaunchAttributeClusterDimension = 4, cudaLaunchAttributeProgrammaticStreamSerialization = 6 };

struct cudaLaunchAttribute {
    cudaLaunchAttributeID id;
    union { int cooperative, programmaticStreamSerializationAllowed; uint3 clusterDim; } val;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute* attrs;
    unsigned numAttrs;
};

// A launch that may overlap the one before it simply waits for it.
template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(hipdriver::host::Placed<const cudaLaunchConfig_t*> given, void (*kernel)(Parameters...), Arguments&&... arguments) {
    const cudaLaunchConfig_t& launch = *given.value;
    for (unsigned at = 0; at < launch.numAttrs; ++at)
        if (launch.attrs[at].id != cudaLaunchAttributeProgrammaticStreamSerialization) hipdriver::host::give_up("launches clusters, or cooperatively", given.at);
    hipdriver::host::configure(launch.gridDim, launch.blockDim, launch.dynamicSmemBytes, launch.stream, given.at);
    kernel(std::forward<Arguments>(arguments)...);
    return hipdriver::host::last_launch_error;
}

template <typename T> hipError_t hipHostMalloc(T** pointer, size_t size, unsigned flags = 0, hipdriver::host::Place at = hipdriver::host::Place()) {
    return hipdriver::host::Pinned::allocate(pointer, size, at);
}
inline hipError_t hipHostFree(void* pointer) { return hipdriver::host::Pinned::release(pointer); }
constexpr unsigned hipHostMallocDefault = 0;

// HIP also has the memsets and copies of CUDA's driver.
typedef void* hipDeviceptr_t;
#define HIPDRIVER_MEMSET(bits, repeater)                                                                                    \
    inline hipError_t hipMemsetD##bits##Async(void* to, uint##bits##_t value, size_t count, hipStream_t stream = nullptr,   \
                                              hipdriver::host::Place at = hipdriver::host::Place()) {                       \
        return hipdriver::host::fill(to, count * sizeof value, value * repeater, count * sizeof value, 1, stream, at);      \
    }                                                                                                                       \
    inline hipError_t hipMemsetD##bits(void* to, uint##bits##_t value, size_t count, hipdriver::host::Place at = hipdriver::host::Place()) { \
        return hipMemsetD##bits##Async(to, value, count, nullptr, at);                                                      \
    }
HIPDRIVER_MEMSET(8, 0x0101010101010101ull)
HIPDRIVER_MEMSET(16, 0x0001000100010001ull)
HIPDRIVER_MEMSET(32, 0x0000000100000001ull)
#undef HIPDRIVER_MEMSET
#define hipMemcpyHtoD(...) hipMemcpy(__VA_ARGS__, hipMemcpyDefault)
#define hipMemcpyDtoH hipMemcpyHtoD
#define hipMemcpyDtoD hipMemcpyHtoD
#define hipMemcpyHtoDAsync(to, from, size, stream) hipMemcpyAsync(to, from, size, hipMemcpyDefault, stream)
#define hipMemcpyDtoHAsync hipMemcpyHtoDAsync
#define hipMemcpyDtoDAsync hipMemcpyHtoDAsync
