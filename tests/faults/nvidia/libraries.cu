// op: softmax
// requires: length == 128
// grid: outer
// block: 128
// A softmax by a roundabout way through CUB's sort and scan, NVIDIA's cooperative groups and libcu++'s pipeline.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda/pipeline>

namespace cg = cooperative_groups;

__noinline__ __device__ float power(float value, const float (&table)[3], int which) { return expf(value) * table[which]; }

__global__ void roundabout(const float* x, float* y) {
    using Sort = cub::BlockRadixSort<float, 128, 1>;
    using Scan = cub::BlockScan<float, 128>;
    __shared__ union { Sort::TempStorage sort; Scan::TempStorage scan; } room;
    __shared__ float row[128], again[128];
    __shared__ int count;
    const cg::thread_block block = cg::this_thread_block();
    const auto pair_of_warps = cg::tiled_partition<64>(block);

    if (threadIdx.x == 0) count = 0;
    cg::memcpy_async(block, row, x + blockIdx.x * 128, sizeof row);
    cg::wait(block);
    auto pipeline = cuda::make_pipeline();
    pipeline.producer_acquire();
    cuda::memcpy_async(&again[threadIdx.x], x + blockIdx.x * 128 + threadIdx.x, sizeof(float), pipeline);
    pipeline.producer_commit();

    float keys[1] = {row[127 - threadIdx.x]};
    Sort(room.sort).SortDescending(keys);
    block.sync();
    row[threadIdx.x] = keys[0];
    if (threadIdx.x % 2) {
        const cg::coalesced_group odd = cg::coalesced_threads();
        if (odd.thread_rank() == 0) cuda::atomic_ref<int, cuda::thread_scope_block>(count).fetch_add(odd.size());
    }
    block.sync();

    pipeline.consumer_wait();
    const float factors[3] = {0, float(cg::reduce(pair_of_warps, 1, cg::plus<int>())), 0};
    const float own = power(again[threadIdx.x] - row[0], factors, count / 64);
    float before, total;
    Scan(room.scan).ExclusiveSum(own, before, total);
    y[blockIdx.x * 128 + threadIdx.x] = own / total;
}
