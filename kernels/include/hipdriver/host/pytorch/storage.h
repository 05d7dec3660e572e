// The memory that some tensors share.
#pragma once

#include "hipdriver/host/pytorch/streams.h"

namespace c10 {

struct Storage {
    char* data;
    size_t size;
    bool is_ours;

    // Memory that someone else owns.
    Storage(void* data, size_t size) : data(static_cast<char*>(data)), size(size), is_ours(false) {}

    Storage(size_t size, Device device, Place at) : size(size), is_ours(true) {
        if (device.is_cpu()) {
            data = static_cast<char*>(memset(new char[size], 0xFF, size));
            hipdriver::host::ask("host_tensor", at, {hipdriver::host::number_of(data), int64_t(size)});
        } else if (cudaMalloc(&data, size, at)) {
            throw Error(at, "out of memory");
        }
    }

    Storage(const Storage&) = delete;

    // PyTorch's allocator leaves the memory in place for the work that is already on its way, so this is no cudaFree.
    ~Storage() {
        if (is_ours && hipdriver::host::is_on_device(data)) hipdriver::host::ask("release", Place(), {hipdriver::host::number_of(data)});
        else if (is_ours) delete[] data;
    }

    // Moves the contents to a larger allocation.
    void grow(size_t new_size, Device device, Place at) {
        if (!is_ours) hipdriver::host::give_up("enlarges a tensor whose memory is not its own", at);
        Storage larger(new_size, device, at);
        hipdriver::host::copy(larger.data, size, data, size, size, 1, cuda::getCurrentCUDAStream(), false, at);
        std::swap(data, larger.data);
        std::swap(size, larger.size);
    }
};

}  // namespace c10
