<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="hipdriver" tests="4" failures="1" errors="0" skipped="2"                                             >
    <testcase classname="gemm_drops_k_tail.hip" name="gemm f16 m=2 n=3 k=16" />
    <testcase classname="gemm_drops_k_tail.hip" name="gemm f16 m=2 n=3 k=16 trans=TN"><skipped message="unsupported: trans_a is 1, and it takes no 'trans_a'">hipdriver gemm --dtype f16 --layout row -m 2 -n 3 -k 16 --trans-a T --kernel gemm_drops_k_tail.hip --device cpu --wave 64 --data random --seed 3</skipped></testcase>
    <testcase classname="gemm_drops_k_tail.hip" name="gemm f16 m=2 n=3 k=19"><failure message="wrong: 6 of 6 elements of c are wrong. With 'requires: k % 16 == 0' in its header, this case and a sample of others pass">First: c[0, 0, 0] should be -0.838546 within 2.2e-05 before rounding, but is 0.242554.
Smallest that still fails: m=1 n=1 k=17.
hipdriver gemm --dtype f16 --layout row -m 2 -n 3 -k 19 --kernel gemm_drops_k_tail.hip --device cpu --wave 64 --data random --seed 3 --page-align end</failure></testcase>
    <testcase classname="gemm_drops_k_tail.hip" name="gemm f16 m=2 n=3 k=19 trans=TN"><skipped message="unsupported: trans_a is 1, and it takes no 'trans_a'">hipdriver gemm --dtype f16 --layout row -m 2 -n 3 -k 19 --trans-a T --kernel gemm_drops_k_tail.hip --device cpu --wave 64 --data random --seed 3</skipped></testcase>
  </testsuite>
</testsuites>
