// AMD's barriers, waits and scheduling hints.
#pragma once

namespace hipdriver::amd {

// The compiler waits for whatever a lane itself goes on to use. So only the wait for shared memory can matter, to the
// other waves that read it after a bare barrier.
HIPDRIVER_INLINE void wait(bool for_shared_memory, HIPDRIVER_LINE) {
    __syncwarp(0, line);
    if (for_shared_memory) hipdriver_finish_writes();
}

// The bits of s_waitcnt's operand that count accesses to shared memory. With all of them set, it waits for none.
#if defined(__GFX11__) || defined(__GFX12__)
constexpr int LGKMCNT = 0x3f0;
#else
constexpr int LGKMCNT = 0xf00;
#endif

}  // namespace hipdriver::amd

HIPDRIVER_BUILTIN void __builtin_amdgcn_wave_barrier(HIPDRIVER_LINE) { __syncwarp(0, line); }
HIPDRIVER_BUILTIN void __builtin_amdgcn_s_waitcnt(int counters, HIPDRIVER_LINE) {
    hipdriver::amd::wait((counters & hipdriver::amd::LGKMCNT) != hipdriver::amd::LGKMCNT, line);
}
// Before gfx90a, the compiler puts an s_waitcnt before every s_barrier.
#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__)
HIPDRIVER_BUILTIN void __builtin_amdgcn_s_barrier() { __syncthreads(); }
#else
HIPDRIVER_BUILTIN void __builtin_amdgcn_s_barrier() { hipdriver_bare_barrier(); }
#endif
// The scopes are "wavefront", "workgroup", and the wide ones, "agent" and "". Names of address spaces may follow.
template <typename... Spaces> HIPDRIVER_INLINE void __builtin_amdgcn_fence(int, const char* scope, Spaces...) {
    hipdriver_fence(scope[0] != 'w' ? hipdriver::GRID : scope[1] == 'a' ? hipdriver::WAVE : hipdriver::BLOCK);
}
HIPDRIVER_BUILTIN void __builtin_amdgcn_s_sleep(int) { hipdriver_yield(); }
HIPDRIVER_BUILTIN void __builtin_amdgcn_s_setprio(int) {}
HIPDRIVER_BUILTIN void __builtin_amdgcn_s_nop(int) {}
HIPDRIVER_BUILTIN void __builtin_amdgcn_sched_barrier(int) {}
HIPDRIVER_BUILTIN void __builtin_amdgcn_sched_group_barrier(int, int, int) {}
HIPDRIVER_BUILTIN void __builtin_amdgcn_iglp_opt(int) {}
