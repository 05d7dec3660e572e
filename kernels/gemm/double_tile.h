// One block's tile on Hopper's f64 tensor cores, which are as fast as its f32 units and far easier to keep busy.
// So f32 goes the same way: it is widened on its way into the registers, summed in f64, and rounded once.
//
// Slices stream through a ring of stages in shared memory by cp.async, and lie there as they do in global memory.
// Each warp holds WARP_HEIGHT x 32 sums. The instruction does not care in which order the lines and depths of a
// fragment come, as long as both operands agree, so each thread takes the two neighbours that one load gives it.
#pragma once

#include "operands.h"

template <typename T, bool ALONG_K, int LINES, int DEPTH, int THREADS, bool ALIGNED> struct DoubleSlice {
    // The padding puts the loads of neighbouring threads in different banks.
    static constexpr int ROWS = ALONG_K ? LINES : DEPTH, COLS = ALONG_K ? DEPTH : LINES, PITCH = COLS + (ALONG_K ? 8 : 16 / sizeof(T));
    static constexpr int SIZE = ROWS * PITCH, RUN = ALIGNED ? 16 / sizeof(T) : 1;
    static constexpr int ACROSS = COLS / RUN < THREADS ? COLS / RUN : THREADS, DOWN = THREADS / ACROSS;

    const T* next;
    Size ld;
    int row, col, lines;

    __device__ DoubleSlice(const Operand<T>& from, Size first_line, Size first_k)
        : ld(from.ld), row(threadIdx.x / ACROSS), col(threadIdx.x % ACROSS * RUN), lines(min(from.lines - first_line, Size(LINES))) {
        next = from.data + ((ALONG_K ? first_line : first_k) + row) * ld + (ALONG_K ? first_k : first_line) + col;
    }

    // Asks for the next slice, of which `depth` exists. The rest is filled with zeros.
    __device__ __forceinline__ void request(T* slice, int depth) {
        const unsigned to = __cvta_generic_to_shared(slice + row * PITCH + col);
        const int rows = (ALONG_K ? lines : depth) - row, cols = (ALONG_K ? depth : lines) - col;
        if (ROWS >= DOWN || row < ROWS) {
#pragma unroll
            for (int i = 0; i < ROWS; i += DOWN)
#pragma unroll
                for (int j = 0; j < COLS; j += ACROSS * RUN)
                    copy(to + (i * PITCH + j) * sizeof(T), next + i * ld + j, i < rows ? min(max(cols - j, 0), RUN) * sizeof(T) : 0);
        }
        next += ALONG_K ? DEPTH : DEPTH * ld;
    }

    // 16 lines by 8 deep: into[h][j] is at line place(lane / 4, h), and at depth 2 (lane % 4) + j.
    __device__ __forceinline__ static void fragment(double (&into)[2][2], const T* slice, int line, int depth) {
        const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const T* from = slice + (ALONG_K ? (line + g + 8 * i) * PITCH + depth + 2 * t : (depth + 2 * t + i) * PITCH + line + 2 * g);
            const Pack<T, 2> pair = load_whole<2>(from);
            (ALONG_K ? into[i][0] : into[0][i]) = pair.at[0];
            (ALONG_K ? into[i][1] : into[1][i]) = pair.at[1];
        }
    }
    __device__ static int place(int g, int h) { return ALONG_K ? g + 8 * h : 2 * g + h; }

private:
    __device__ __forceinline__ static void copy(unsigned to, const T* from, int bytes) {
        if constexpr (ALIGNED) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
        else asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from), "r"(bytes), "n"(sizeof(T)));
    }
};

// The header's `shared` must hold STAGES times, for each operand, its lines by DEPTH + 8 or DEPTH by its lines + 16 bytes.
template <typename T, bool A_ALONG_K, bool B_ALONG_K, bool ALIGNED, int HEIGHT, int WIDTH, int WARP_HEIGHT, int DEPTH, int STAGES>
struct DoubleTile {
    static constexpr int THREADS = HEIGHT / WARP_HEIGHT * WIDTH, STRIPS = WARP_HEIGHT / 16;
    // The instruction wants pairs of lines from its first operand and pairs of depths from its second. Where the loads
    // give just the opposite, it works out the transposed product, and no registers need to be moved.
    static constexpr bool EXCHANGED = A_ALONG_K && !B_ALONG_K;
    using Left = DoubleSlice<T, A_ALONG_K, HEIGHT, DEPTH, THREADS, ALIGNED>;
    using Right = DoubleSlice<T, B_ALONG_K, WIDTH, DEPTH, THREADS, ALIGNED>;

    double sums[STRIPS][4][4] = {};

    __device__ static int warp_row() { return threadIdx.x / WIDTH * WARP_HEIGHT; }
    __device__ static int warp_col() { return threadIdx.x % WIDTH / 32 * 32; }

    __device__ __forceinline__ void multiply(const Operand<T>& a, const Operand<T>& b, TilePlace place, Size first_k, Size end_k) {
        extern __shared__ __align__(16) char dynamic[];
        T* const ring = reinterpret_cast<T*>(dynamic);
        constexpr int STAGE = Left::SIZE + Right::SIZE, STEPS = DEPTH / 8;
        Left from_a(a, place.row, first_k);
        Right from_b(b, place.col, first_k);
        Size unasked = end_k - first_k;
        int filling = 0, reading = 0;

        const auto request = [&]() __attribute__((always_inline)) {
            if (unasked > 0) {
                from_a.request(ring + filling * STAGE, min(unasked, Size(DEPTH)));
                from_b.request(ring + filling * STAGE + Left::SIZE, min(unasked, Size(DEPTH)));
            }
            asm volatile("cp.async.commit_group;");
            unasked -= DEPTH, filling = filling + 1 == STAGES ? 0 : filling + 1;
        };
        // The next slice has arrived, and everyone holds in registers what they need of the one that is asked for next.
        const auto await = [] {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            __syncthreads();
        };

        // Each step loads the fragments of the next, so that the tensor cores do not wait at the barrier.
        double down[2][STRIPS][2][2], across[2][2][2][2];
        const auto load = [&](int step) __attribute__((always_inline)) {
#pragma unroll
            for (int i = 0; i < STRIPS; ++i) Left::fragment(down[step % 2][i], ring + reading * STAGE, warp_row() + 16 * i, 8 * step);
#pragma unroll
            for (int i = 0; i < 2; ++i) Right::fragment(across[step % 2][i], ring + reading * STAGE + Left::SIZE, warp_col() + 16 * i, 8 * step);
        };

        for (int stage = 0; stage < STAGES - 1; ++stage) request();
        await();
        load(0);
        for (Size left = end_k - first_k; left > 0; left -= DEPTH) {
#pragma unroll
            for (int step = 0; step < STEPS; ++step) {
                if (step == STEPS - 1) await(), reading = reading + 1 == STAGES ? 0 : reading + 1;
                load((step + 1) % STEPS);
                if (step == 0) request();
#pragma unroll
                for (int i = 0; i < STRIPS; ++i)
#pragma unroll
                    for (int j = 0; j < 4; ++j) {
                        if constexpr (EXCHANGED) mma(sums[i][j], across[step % 2][j / 2], down[step % 2][i][j % 2]);
                        else mma(sums[i][j], down[step % 2][i], across[step % 2][j / 2][j % 2]);
                    }
            }
        }
    }

    template <typename Out> __device__ __forceinline__ void store(const Output<Out, double>& output, TilePlace place) const {
        const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
#pragma unroll
        for (int i = 0; i < 2 * STRIPS; ++i)
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                const Size top = place.row + warp_row() + i / 2 * 16, row = top + Left::place(g, i % 2), col = place.col + warp_col() + j / 2 * 16;
                const auto& own = sums[i / 2];
                const int at = i % 2 * 2;
                if constexpr (EXCHANGED) output.template store<2>(top + Left::place(2 * t + i % 2, j % 2), col + 2 * g, {own[j][i % 2], own[j][i % 2 + 2]});
                else if constexpr (B_ALONG_K) output.template store<2>(row, col + j % 2 * 8 + 2 * t, {own[j][at], own[j][at + 1]});
                else output.template store<2>(row, col + 4 * t + j % 2 * 2, {own[j / 2 * 2][at + j % 2], own[j / 2 * 2 + 1][at + j % 2]});
            }
    }

private:
    __device__ __forceinline__ static void mma(double (&sums)[4], const double (&a)[2][2], const double (&b)[2]) {
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"(a[0][0]), "d"(a[1][0]), "d"(a[0][1]), "d"(a[1][1]), "d"(b[0]), "d"(b[1]));
    }
};
