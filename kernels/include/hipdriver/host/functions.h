// The runtime's names that CUDA and HIP share. runtime.h includes this once for each, with HIPDRIVER_API adding the prefix.

#define API HIPDRIVER_API
#define HERE Place at = Place()

namespace hipdriver::host::API(Names) {

typedef Error API(Error_t);
typedef Stream API(Stream_t);
typedef Event API(Event_t);
typedef Direction API(MemcpyKind);
typedef FunctionAttribute API(FuncAttribute);
typedef FunctionAttributes API(FuncAttributes);
typedef CaptureStatus API(StreamCaptureStatus);
typedef MemoryType API(MemoryType);

constexpr Error API(Success) = SUCCESS, API(ErrorInvalidValue) = INVALID_VALUE, API(ErrorMemoryAllocation) = OUT_OF_MEMORY,
                API(ErrorOutOfMemory) = OUT_OF_MEMORY, API(ErrorInvalidConfiguration) = INVALID_CONFIGURATION,
                API(ErrorInvalidDevice) = INVALID_DEVICE, API(ErrorLaunchFailure) = LAUNCH_FAILURE,
                API(ErrorNotReady) = NOT_READY, API(ErrorNotSupported) = NOT_SUPPORTED, API(ErrorUnknown) = UNKNOWN;
constexpr Direction API(MemcpyHostToHost) = HOST_TO_HOST, API(MemcpyHostToDevice) = HOST_TO_DEVICE, API(MemcpyDeviceToHost) = DEVICE_TO_HOST,
                    API(MemcpyDeviceToDevice) = DEVICE_TO_DEVICE, API(MemcpyDefault) = BY_ADDRESS;
constexpr FunctionAttribute API(FuncAttributeMaxDynamicSharedMemorySize) = MAX_DYNAMIC_SHARED, API(FuncAttributePreferredSharedMemoryCarveout) = CARVEOUT;
constexpr CachePreference API(FuncCachePreferNone) = PREFER_NONE, API(FuncCachePreferShared) = PREFER_SHARED, API(FuncCachePreferL1) = PREFER_L1,
                          API(FuncCachePreferEqual) = PREFER_EQUAL;
constexpr CaptureStatus API(StreamCaptureStatusNone) = NOT_CAPTURING, API(StreamCaptureStatusActive) = CAPTURING;
constexpr MemoryType API(MemoryTypeUnregistered) = UNREGISTERED, API(MemoryTypeHost) = ON_HOST, API(MemoryTypeDevice) = ON_DEVICE,
                     API(MemoryTypeManaged) = MANAGED;
constexpr Limit API(LimitStackSize) = STACK_SIZE, API(LimitPrintfFifoSize) = PRINTF_SIZE, API(LimitMallocHeapSize) = HEAP_SIZE;
constexpr BankSize API(SharedMemBankSizeDefault) = BANK_DEFAULT, API(SharedMemBankSizeFourByte) = BANK_FOUR_BYTES,
                   API(SharedMemBankSizeEightByte) = BANK_EIGHT_BYTES;
constexpr unsigned API(StreamNonBlocking) = 1, API(HostAllocDefault) = 0, API(OccupancyDefault) = 0;
constexpr unsigned API(EventDefault) = 0, API(EventBlockingSync) = 1, API(EventDisableTiming) = 2;
constexpr int API(SharedmemCarveoutMaxShared) = 100;
inline const Stream API(StreamLegacy) = nullptr, API(StreamPerThread) = reinterpret_cast<Stream>(2);

// Errors

inline Error API(GetLastError)(HERE) { return request("last_error", at, {true}); }
inline Error API(PeekAtLastError)(HERE) { return request("last_error", at, {false}); }
inline const char* API(GetErrorString)(Error error) { return error_text(error); }
inline const char* API(GetErrorName)(Error error) { return error_text(error); }

// The device. There is one.

inline Error API(GetDevice)(int* device) { return *device = 0, SUCCESS; }
inline Error API(GetDeviceCount)(int* count) { return *count = 1, SUCCESS; }
inline Error API(SetDevice)(int device) { return device == 0 ? SUCCESS : INVALID_DEVICE; }
inline Error API(GetDeviceProperties)(Properties* properties, int) { return *properties = device_properties(), SUCCESS; }
inline Error API(DeviceGetAttribute)(int* value, Attribute attribute, int, HERE) { return *value = ask("device", at)[attribute], SUCCESS; }
inline Error API(MemGetInfo)(size_t* free, size_t* total, HERE) { return *free = *total = ask("device", at)[MEMORY], SUCCESS; }
inline Error API(DeviceSetCacheConfig)(CachePreference) { return SUCCESS; }
inline Error API(DeviceSetSharedMemConfig)(BankSize) { return SUCCESS; }
inline Error API(DeviceSetLimit)(Limit limit, size_t value) { return limits[limit] = value, SUCCESS; }
inline Error API(DeviceGetLimit)(size_t* value, Limit limit) { return *value = limits[limit], SUCCESS; }
inline Error API(DeviceSynchronize)(HERE) { return wait_for("wait_for_device", nullptr, at); }

// Kernels

inline Error API(LaunchKernel)(Kernel kernel, dim3 grid, dim3 block, void** arguments, size_t shared = 0, Stream stream = nullptr, HERE) {
    configurations.push_back({grid, block, shared, stream, at, arguments});
    kernel.function();
    return last_launch_error;
}

inline Error API(LaunchCooperativeKernel)(Kernel, dim3, dim3, void**, size_t = 0, Stream = nullptr, HERE) {
    give_up("makes a cooperative launch", at);
}

inline Error API(FuncSetAttribute)(Kernel kernel, FunctionAttribute attribute, int value, HERE) {
    return attribute == MAX_DYNAMIC_SHARED ? request("allow_shared", at, {kernel.identity().kernel, value}) : SUCCESS;
}

inline Error API(FuncSetCacheConfig)(Kernel, CachePreference) { return SUCCESS; }
inline Error API(FuncGetAttributes)(FunctionAttributes* attributes, Kernel kernel, HERE) { return *attributes = attributes_of(kernel, at), SUCCESS; }

inline Error API(OccupancyMaxActiveBlocksPerMultiprocessor)(int* blocks, Kernel kernel, int threads, size_t shared, HERE) {
    return *blocks = resident_blocks(kernel, threads, shared, at), SUCCESS;
}

// Chooses the largest block that keeps the most threads resident.
inline Error API(OccupancyMaxPotentialBlockSize)(int* grid, int* block, Kernel kernel, size_t shared = 0, int limit = 0, HERE) {
    const Properties device = device_properties();
    const int most = std::min(attributes_of(kernel, at).maxThreadsPerBlock, limit ? limit : INT_MAX);
    *grid = *block = 0;
    for (int threads = most; threads > 0; threads = (threads - 1) / device.warpSize * device.warpSize) {
        const int blocks = resident_blocks(kernel, threads, shared, at) * device.multiProcessorCount;
        if (blocks * threads > *grid * *block) *grid = blocks, *block = threads;
    }
    return SUCCESS;
}

// Memory

template <typename T> Error API(Malloc)(T** pointer, size_t size, HERE) {
    const int64_t* answer = ask("allocate", at, {int64_t(size)});
    *pointer = reinterpret_cast<T*>(answer[1]);
    return Error(answer[0]);
}

template <typename T> Error API(MallocPitch)(T** pointer, size_t* pitch, size_t width, size_t height, HERE) {
    *pitch = (width + 511) / 512 * 512;
    return API(Malloc)(pointer, *pitch * height, at);
}

template <typename T> Error API(MallocAsync)(T** pointer, size_t size, Stream, HERE) { return API(Malloc)(pointer, size, at); }
template <typename T> Error API(MallocManaged)(T**, size_t, unsigned = 0, HERE) { give_up("uses managed memory", at); }
inline Error API(FreeAsync)(void* pointer, Stream, HERE) { return request("free", at, {number_of(pointer)}); }
inline Error API(Free)(void* pointer, HERE) { return API(DeviceSynchronize)(at), API(FreeAsync)(pointer, nullptr, at); }

template <typename T> Error API(MallocHost)(T** pointer, size_t size, unsigned = 0, HERE) { return Pinned::allocate(pointer, size, at); }
template <typename T> Error API(HostAlloc)(T** pointer, size_t size, unsigned, HERE) { return Pinned::allocate(pointer, size, at); }
inline Error API(FreeHost)(void* pointer) { return Pinned::release(pointer); }
inline Error API(PointerGetAttributes)(PointerAttributes* attributes, const void* pointer) { return *attributes = attributes_at(pointer), SUCCESS; }

inline Error API(Memset2DAsync)(void* to, size_t pitch, int value, size_t width, size_t height, Stream stream = nullptr, HERE) {
    return fill(to, pitch, repeated_byte(value), width, height, stream, at);
}

inline Error API(Memset2D)(void* to, size_t pitch, int value, size_t width, size_t height, HERE) {
    return fill(to, pitch, repeated_byte(value), width, height, nullptr, at);
}

inline Error API(MemsetAsync)(void* to, int value, size_t size, Stream stream = nullptr, HERE) { return fill(to, size, repeated_byte(value), size, 1, stream, at); }
inline Error API(Memset)(void* to, int value, size_t size, HERE) { return fill(to, size, repeated_byte(value), size, 1, nullptr, at); }

inline Error API(Memcpy2DAsync)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, Direction,
                                Stream stream = nullptr, HERE) {
    return copy(to, to_pitch, from, from_pitch, width, height, stream, false, at);
}

inline Error API(Memcpy2D)(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, Direction, HERE) {
    return copy(to, to_pitch, from, from_pitch, width, height, nullptr, true, at);
}

inline Error API(MemcpyAsync)(void* to, const void* from, size_t size, Direction = BY_ADDRESS, Stream stream = nullptr, HERE) {
    return copy(to, size, from, size, size, 1, stream, false, at);
}

inline Error API(Memcpy)(void* to, const void* from, size_t size, Direction, HERE) { return copy(to, size, from, size, size, 1, nullptr, true, at); }

template <typename T> Error API(GetSymbolAddress)(void** address, const T& symbol, HERE) { return *address = Symbol::find(symbol, at), SUCCESS; }

template <typename T> Error API(MemcpyToSymbol)(const T& symbol, const void* from, size_t size, size_t offset = 0, Direction = BY_ADDRESS, HERE) {
    return copy(Symbol::find(symbol, at) + offset, size, from, size, size, 1, nullptr, true, at);
}

template <typename T>
Error API(MemcpyToSymbolAsync)(const T& symbol, const void* from, size_t size, size_t offset = 0, Direction = BY_ADDRESS, Stream stream = nullptr, HERE) {
    return copy(Symbol::find(symbol, at) + offset, size, from, size, size, 1, stream, false, at);
}

template <typename T> Error API(MemcpyFromSymbol)(void* to, const T& symbol, size_t size, size_t offset = 0, Direction = BY_ADDRESS, HERE) {
    return copy(to, size, Symbol::find(symbol, at) + offset, size, size, 1, nullptr, true, at);
}

// Streams and events. Asking whether one has finished is taken as waiting for it.

inline Error API(StreamCreateWithFlags)(Stream* stream, unsigned flags, HERE) { return create(stream, "new_stream", at, {flags & API(StreamNonBlocking)}); }
inline Error API(StreamCreateWithPriority)(Stream* stream, unsigned flags, int, HERE) { return API(StreamCreateWithFlags)(stream, flags, at); }
inline Error API(DeviceGetStreamPriorityRange)(int* least, int* greatest) { return *least = *greatest = 0, SUCCESS; }
inline Error API(StreamCreate)(Stream* stream, HERE) { return API(StreamCreateWithFlags)(stream, 0, at); }
inline Error API(StreamDestroy)(Stream) { return SUCCESS; }
inline Error API(StreamSynchronize)(Stream stream, HERE) { return wait_for("wait_for_stream", stream, at); }
inline Error API(StreamQuery)(Stream stream, HERE) { return wait_for("wait_for_stream", stream, at); }
inline Error API(StreamWaitEvent)(Stream stream, Event event, unsigned = 0, HERE) { return request("follow_event", at, {number_of(stream), number_of(event)}); }
inline Error API(StreamIsCapturing)(Stream, CaptureStatus* status) { return *status = NOT_CAPTURING, SUCCESS; }

inline Error API(EventCreateWithFlags)(Event* event, unsigned, HERE) { return create(event, "new_event", at); }
inline Error API(EventCreate)(Event* event, HERE) { return create(event, "new_event", at); }
inline Error API(EventDestroy)(Event) { return SUCCESS; }
inline Error API(EventRecord)(Event event, Stream stream = nullptr, HERE) { return request("record_event", at, {number_of(event), number_of(stream)}); }
inline Error API(EventSynchronize)(Event event, HERE) { return wait_for("wait_for_event", event, at); }
inline Error API(EventQuery)(Event event, HERE) { return wait_for("wait_for_event", event, at); }
// Nothing has run yet, so a launcher that times itself is told the same every time.
inline Error API(EventElapsedTime)(float* milliseconds, Event, Event) { return *milliseconds = 1, SUCCESS; }

}  // namespace hipdriver::host::API(Names)

using namespace hipdriver::host::API(Names);

#undef API
#undef HERE
