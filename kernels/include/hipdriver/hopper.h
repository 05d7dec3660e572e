// Hopper's warpgroup matrix instructions, for f16, bf16 and fp8 with f32 sums.
#pragma once

namespace hopper {

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// A matrix in shared memory, in atoms of 8 rows of 128 bytes with the 128-byte swizzle. `next_atom` is the distance in
// bytes to the next 8 rows, and `next_column` that to the next 128 bytes of a row, which only a transposed one has.
__device__ inline uint64_t describe(unsigned address, unsigned next_atom, unsigned next_column) {
    return (address & 0x3ffff) >> 4 | uint64_t(next_column >> 4) << 16 | uint64_t(next_atom >> 4) << 32 | 1ull << 62;
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> __device__ inline void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory"); }

// Keeps the compiler from moving uses of the sums across a wait.
template <int COUNT> __device__ inline void pin(float (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

#define HOPPER_SUMS_4(at) "+f"(sums[at]), "+f"(sums[at + 1]), "+f"(sums[at + 2]), "+f"(sums[at + 3])
#define HOPPER_SUMS_16(at) HOPPER_SUMS_4(at), HOPPER_SUMS_4(at + 4), HOPPER_SUMS_4(at + 8), HOPPER_SUMS_4(at + 12)
#define HOPPER_SUMS_32(at) HOPPER_SUMS_16(at), HOPPER_SUMS_16(at + 16)
#define HOPPER_SUMS_64(at) HOPPER_SUMS_32(at), HOPPER_SUMS_32(at + 32)
#define HOPPER_SUMS_96(at) HOPPER_SUMS_64(at), HOPPER_SUMS_32(at + 64)
#define HOPPER_SUMS_128(at) HOPPER_SUMS_96(at), HOPPER_SUMS_32(at + 96)
#define HOPPER_NAMES_32 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
    "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define HOPPER_NAMES_64 HOPPER_NAMES_32 \
    ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, " \
    "%51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define HOPPER_NAMES_96 HOPPER_NAMES_64 \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, " \
    "%83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define HOPPER_NAMES_128 HOPPER_NAMES_96 \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define HOPPER_PRODUCT(type, width, count, operands)                                                                  \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." type "." type " {" HOPPER_NAMES_##count "}, " operands ";" \
                 : HOPPER_SUMS_##count(0) : "l"(a), "l"(b), "n"(int(!A_ALONG_K)), "n"(int(!B_ALONG_K)))
#define HOPPER_PRODUCTS(type)                                                           \
    if constexpr (COUNT == 32) HOPPER_PRODUCT(type, 64, 32, "%32, %33, 1, 1, 1, %34, %35");     \
    else if constexpr (COUNT == 64) HOPPER_PRODUCT(type, 128, 64, "%64, %65, 1, 1, 1, %66, %67"); \
    else if constexpr (COUNT == 96) HOPPER_PRODUCT(type, 192, 96, "%96, %97, 1, 1, 1, %98, %99"); \
    else HOPPER_PRODUCT(type, 256, 128, "%128, %129, 1, 1, 1, %130, %131")

#define HOPPER_FP8_PRODUCT(types, width, count, operands)                                                             \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k32.f32." types " {" HOPPER_NAMES_##count "}, " operands ", 1, 1;" \
                 : HOPPER_SUMS_##count(0) : "l"(a), "l"(b), "n"(int(ADDS)))
#define HOPPER_FP8_PRODUCTS(types)                                               \
    if constexpr (COUNT == 32) HOPPER_FP8_PRODUCT(types, 64, 32, "%32, %33, %34"); \
    else HOPPER_FP8_PRODUCT(types, 128, 64, "%64, %65, %66")

// Starts sums = A B, or with ADDS sums += A B, for fp8 that runs along k and is 32 deep. The sums lie as in `multiply`.
template <bool A_IS_E4M3, bool B_IS_E4M3, bool ADDS, int COUNT> __device__ inline void multiply_fp8(float (&sums)[COUNT], uint64_t a, uint64_t b) {
    if constexpr (A_IS_E4M3 && B_IS_E4M3) { HOPPER_FP8_PRODUCTS("e4m3.e4m3"); }
    else if constexpr (A_IS_E4M3) { HOPPER_FP8_PRODUCTS("e4m3.e5m2"); }
    else if constexpr (B_IS_E4M3) { HOPPER_FP8_PRODUCTS("e5m2.e4m3"); }
    else { HOPPER_FP8_PRODUCTS("e5m2.e5m2"); }
}

// Starts sums += A B, for a 64 x 16 A and a 16 x (2 COUNT) B. Thread t of the warpgroup holds, in sums[4 j + 2 h + i],
// row 16 (t / 32) + t % 32 / 4 + 8 h and column 8 j + 2 (t % 4) + i.
template <typename T, bool A_ALONG_K, bool B_ALONG_K, int COUNT> __device__ inline void multiply(float (&sums)[COUNT], uint64_t a, uint64_t b) {
    if constexpr (std::is_same_v<T, __half>) { HOPPER_PRODUCTS("f16"); }
    else { HOPPER_PRODUCTS("bf16"); }
}

#define HOPPER_FIRST_PRODUCTS(type)                                                         \
    if constexpr (COUNT == 32) HOPPER_PRODUCT(type, 64, 32, "%32, %33, 0, 1, 1, %34, %35"); \
    else HOPPER_PRODUCT(type, 128, 64, "%64, %65, 0, 1, 1, %66, %67")

// Starts sums = A B, whatever the sums held.
template <typename T, bool A_ALONG_K, bool B_ALONG_K, int COUNT> __device__ inline void multiply_afresh(float (&sums)[COUNT], uint64_t a, uint64_t b) {
    static_assert(COUNT == 32 || COUNT == 64, "B is 64 or 128 wide");
    if constexpr (std::is_same_v<T, __half>) { HOPPER_FIRST_PRODUCTS("f16"); }
    else { HOPPER_FIRST_PRODUCTS("bf16"); }
}

#define HOPPER_REGISTER_PRODUCT(type, width, count, operands)                                                                  \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." type "." type " {" HOPPER_NAMES_##count "}, " operands ", 1, 1, 1, 1;" \
                 : HOPPER_SUMS_##count(0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
#define HOPPER_REGISTER_PRODUCTS(type)                                                                 \
    if constexpr (COUNT == 32) HOPPER_REGISTER_PRODUCT(type, 64, 32, "{%32, %33, %34, %35}, %36");       \
    else if constexpr (COUNT == 64) HOPPER_REGISTER_PRODUCT(type, 128, 64, "{%64, %65, %66, %67}, %68"); \
    else HOPPER_REGISTER_PRODUCT(type, 256, 128, "{%128, %129, %130, %131}, %132")

// Starts sums += A B, for a B that does not run along k, and an A in registers: pairs, in the order of eight sums.
template <typename T, int COUNT> __device__ inline void multiply_registers(float (&sums)[COUNT], const unsigned (&a)[4], uint64_t b) {
    if constexpr (std::is_same_v<T, __half>) { HOPPER_REGISTER_PRODUCTS("f16"); }
    else { HOPPER_REGISTER_PRODUCTS("bf16"); }
}

}  // namespace hopper
