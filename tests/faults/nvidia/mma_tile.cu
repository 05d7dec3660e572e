// op: gemm
// types: f16->f32
// requires: trans_b == 1 and m % 32 == 0 and n % 8 == 0 and k % 16 == 0 and k > 0
// grid: n / 8, m / 32
// block: 64
// Two warps share a tile of 32 x 8. Slices of 16 pass through two stages of shared memory.

__device__ unsigned in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void copy(half* to, const half* from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(in_shared(to)), "l"(from));
}

__global__ void mma_tile(const half* a, const half* b, float* c, int n, int k) {
    __shared__ __align__(16) half left[2][32][16], right[2][8][16];
    const int line = threadIdx.x / 2, part = threadIdx.x % 2 * 8, lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16;
    const auto request = [&](int slice) {
        if (slice < k / 16) {
            copy(&left[slice % 2][line][part], a + (blockIdx.y * 32 + line) * k + slice * 16 + part);
            if (line < 8) copy(&right[slice % 2][line][part], b + (blockIdx.x * 8 + line) * k + slice * 16 + part);
        }
        asm volatile("cp.async.commit_group;");
    };

    float sums[4] = {};
    request(0);
    for (int slice = 0; slice < k / 16; ++slice) {
        request(slice + 1);
        asm volatile("cp.async.wait_group 1;" ::: "memory");
        __syncthreads();  // The slice has arrived.
        unsigned p[4], q[2];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(p[0]), "=r"(p[1]), "=r"(p[2]), "=r"(p[3]) : "r"(in_shared(&left[slice % 2][top + lane % 16][lane / 16 * 8])));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(q[0]), "=r"(q[1]) : "r"(in_shared(&right[slice % 2][lane % 8][lane / 8 % 2 * 8])));
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(p[0]), "r"(p[1]), "r"(p[2]), "r"(p[3]), "r"(q[0]), "r"(q[1]));
        __syncthreads();  // The stage is free.
    }
    for (int i = 0; i < 4; ++i)
        c[(blockIdx.y * 32 + top + lane / 4 + i / 2 * 8) * n + blockIdx.x * 8 + lane % 4 * 2 + i % 2] = sums[i];
}
