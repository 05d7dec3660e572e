// The sum of each row, in which a block has 64 elements. `outer` picks the way in which the blocks' sums meet.

// op: reduce
// requires: outer <= 16
// assume: zero-output
// define: BLOCKS = cdiv(length, 64)
// workspace: 4 * outer * (2 * BLOCKS + 2)
// block: 64
// launch: clear
// grid: outer, cdiv(2 * BLOCKS + 2, 64)
// launch: sum
// grid: BLOCKS, outer
#include <hip/hip_runtime.h>

#define LOAD(flag) atomicAdd(flag, 0)

enum Way {
    ATOMIC = 1, SWAPS, LOCK, LAST_TICKET, LOOK_BACK, CHAIN_BY_TICKET, CHAIN_AT_BARRIER, CHAIN_BY_LOAD,
    SPLIT_UPDATE, SPLIT_UPDATE_IN_BLOCK, FIRST_BLOCK_CLEARS, LAST_BLOCK_COLLECTS, TICKET_BEFORE_SUM
};

__global__ void clear(int* workspace, int length) {
    const int words = 2 * ((length + 63) / 64) + 2, at = blockIdx.y * 64 + threadIdx.x;
    if (at < words) workspace[blockIdx.x * words + at] = 0;
}

__device__ float read(float* address) { return atomicAdd(address, 0.0f); }

// Adds `value` to what the block before has passed on, and passes that on.
__device__ void pass_on(int place, float value, int* flags, float* sums, float* y) {
    __threadfence();
    if (place) value += read(sums + place - 1);
    atomicExch(sums + place, value);
    __threadfence();
    atomicExch(flags + place, 2);
    if (place == gridDim.x - 1) *y = value;
}

__global__ void sum(const float* x, float* y, int* workspace, int outer, int length) {
    __shared__ float total;
    const int block = blockIdx.x, blocks = gridDim.x, at = block * 64 + threadIdx.x;
    int *counter = workspace + blockIdx.y * (2 * blocks + 2), *flags = counter + 2;
    float *running = (float*)(counter + 1), *sums = (float*)(flags + blocks);
    const float own = at < length ? x[size_t(blockIdx.y) * length + at] : 0.0f;
    y += blockIdx.y;

    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    if (outer != SPLIT_UPDATE_IN_BLOCK) atomicAdd(&total, own);
    else atomicExch(&total, read(&total) + own);
    __syncthreads();
    if (outer == CHAIN_AT_BARRIER && block)
        while (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(flags + block - 1, 0))) {}
    if (threadIdx.x) return;

    switch (outer) {
    case SWAPS:
        for (int seen = 0, guess = 1; seen != guess;)
            guess = seen, seen = atomicCAS((int*)y, guess, __float_as_int(__int_as_float(guess) + total));
        break;
    case LOCK:
        while (atomicCAS(counter, 0, 1)) {}
        __threadfence();
        atomicExch(y, read(y) + total);
        __threadfence();
        atomicExch(counter, 0);
        break;
    case LAST_TICKET:
        atomicAdd(running, total);
        __threadfence();
        if (atomicAdd(counter, 1) == blocks - 1) *y = read(running);
        break;
    case LOOK_BACK: {  // The last block waits for each of the others.
        atomicExch(sums + block, total);
        __threadfence();
        atomicExch(flags + block, 1);
        float all = total;
        for (int before = block - 1; before >= 0 && block == blocks - 1; --before) {
            while (!atomicAdd(flags + before, 0)) {}
            __threadfence();
            all += read(sums + before);
        }
        if (block == blocks - 1) *y = all;
        break;
    }
    case CHAIN_BY_TICKET: {
        const int ticket = atomicAdd(counter, 1);
        while (ticket && !atomicAdd(flags + ticket - 1, 0)) {}
        pass_on(ticket, total, flags, sums, y);
        break;
    }
    case CHAIN_BY_LOAD:
        while (block && !LOAD(flags + block - 1)) {}
    case CHAIN_AT_BARRIER:
        pass_on(block, total, flags, sums, y);
        break;
    case SPLIT_UPDATE:
        atomicExch(y, read(y) + total);
        break;
    case FIRST_BLOCK_CLEARS:
        block ? atomicAdd(y, total) : atomicExch(y, total);
        break;
    case LAST_BLOCK_COLLECTS:
        atomicAdd(running, total);
        __threadfence();
        if (block == blocks - 1) *y = read(running);
        break;
    case TICKET_BEFORE_SUM: {
        const bool is_last = atomicAdd(counter, 1) == blocks - 1;
        atomicAdd(running, total);
        if (is_last) *y = read(running);
        break;
    }
    default:
        atomicAdd(y, total);
    }
}
