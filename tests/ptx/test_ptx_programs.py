"""Programs that are written in PTX: its syntax, calls, and what is reported of barriers and asynchronous copies."""

import re
import struct

import numpy as np
import pytest
from hipdriver.core.buffer import Buffer, Extent, Role
from hipdriver.core.errors import CompileError, NotEmulatedError, UnsupportedError
from hipdriver.core.observation import KernelFailure
from hipdriver.core.plan import Launch, Program
from hipdriver.core.target import cpu_target
from hipdriver.devices import open_device
from hipdriver.devices.base import Job
from hipdriver.refs import dtypes

HEAD = """.version 8.4
.target sm_90a
.address_size 64
.shared .align 16 .b8 tile[512];
.shared .align 8 .b64 full;
.global .u32 primes[4] = {2, 3, 5, 7};
.global .u64 pointers[2] = {generic(primes)+8, factorial};
.extern .func (.param .b64 memory) malloc(.param .b64 size);
.func (.param .b32 result) factorial(.param .b32 n) {
    .reg .b32 %v<2>; .reg .pred %end;
    ld.param.b32 %v0, [n]; mov.b32 %v1, 1; setp.eq.b32 %end, %v0, 0; @%end bra DONE;
    { .param .b32 less, product; .reg .b32 %v1; sub.u32 %v1, %v0, 1; st.param.b32 [less], %v1;
      call.uni (product), factorial, (less); ld.param.b32 %v1, [product]; mul.lo.u32 %v0, %v0, %v1; }
    mov.b32 %v1, %v0;
DONE: st.param.b32 [result], %v1; ret;
}
"""
START = (
    ".reg .b32 %t, %own, %other, %v, %w; .reg .b64 %data, %far; .reg .pred %first, %upper, %p; mov.u32 %t, %tid.x; "
    "ld.param.u64 %data, [data]; mad.wide.u32 %far, %t, 4, %data; setp.eq.u32 %first, %t, 0; "
    "setp.ge.u32 %upper, %t, 32; mov.u32 %v, tile; mad.lo.u32 %own, %t, 4, %v; xor.b32 %other, %own, 128;"
)
BEGIN = "@%first mbarrier.init.shared.b64 [full], {}; bar.sync 0;"
EXPECT = "@%first mbarrier.arrive.expect_tx.shared.b64 _, [full], {};"
LOAD = "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%data+256], 256, [full];"
WAIT = "{{ AGAIN: mbarrier.try_wait.parity.shared.b64 %p, [full], {}; @!%p bra AGAIN; }}"
READ = "ld.shared.b32 %v, [%other]; st.global.b32 [%far], %v;"
STORE = "@%first cp.async.bulk.global.shared::cta.bulk_group [%data], [tile], 256; cp.async.bulk.commit_group;"
COPY = "cp.async.ca.shared.global [%own], [%far+256], 4;"
FILL = "add.u32 %w, %t, 64; st.shared.b32 [%own], %w;"
PUBLISH = "fence.proxy.async; bar.sync 0;"
PARTNERS = [64 + (thread ^ 32) for thread in range(64)]

# Each has 64 threads, and 128 words of data that count from 0. These are what its first 64 words must become.
RIGHT = {
    "bulk_load": (PARTNERS, BEGIN.format(1), EXPECT.format(256), LOAD, WAIT.format(0), READ),
    "bulk_store": (range(64, 128), FILL, PUBLISH, STORE, "cp.async.bulk.wait_group.read 0; bar.sync 0;", FILL),
    "copy_that_arrives": (
        *(PARTNERS, BEGIN.format(64), COPY, "cp.async.mbarrier.arrive.noinc.shared.b64 [full];"),
        *(WAIT.format(0), READ),
    ),
    "named_barrier": (PARTNERS, FILL, "@%upper bar.sync 1, 64; @!%upper barrier.sync 1, 64;", READ),
    "handed_on": (
        [*range(96, 128), *range(32, 64)],
        *(FILL, "@%upper bar.arrive 2, 64; @%upper exit; bar.sync 2, 64;", READ),
    ),
    "flag_within_a_warp": (
        [31] * 32 + [*range(32, 64)],
        "@%upper exit; @%first st.shared.b32 [full], 0; bar.warp.sync -1; setp.eq.u32 %p, %t, 31; @%p bra RAISE;",
        "SPIN: ld.acquire.cta.shared.b32 %v, [full]; setp.eq.u32 %p, %v, 0; @%p bra SPIN;",
        "ld.shared.b32 %v, [tile]; st.global.b32 [%far], %v; ret;",
        "RAISE: ld.relaxed.cta.shared.b32 %v, [full]; st.shared.b32 [tile], %t; st.release.cta.shared.b32 [full], 1;",
    ),
    "calls": (
        [120] * 64,
        "ld.global.u64 %data, [pointers]; ld.u32 %v, [%data]; ld.global.u64 %data, [pointers + 4*2];",
        "{ .param .b32 n, result; st.param.b32 [n], %v; shape: .callprototype (.param .b32 _) _ (.param .b32 _);",
        "call (result), %data, (n), shape; ld.param.b32 %v, [result]; } st.global.b32 [%far], %v;",
    ),
    "jump_table": (
        [10, 0x3F000000] * 32,
        "table: .branchtargets EVEN, ODD; and.b32 %v, %t, 1; brx.idx %v, table; /* not; reached */ trap;",
        "EVEN: st.global.b32 [%far], 012; ret; ODD: st.global.f32 [%far], 0.5; // done;",
    ),
    "unknown_but_not_reached": (range(64), "setp.eq.u32 %p, %t, 64; @%p pmevent 1;"),
}

# The lines of each, of which those that start with * must be named in the report.
WRONG = {
    "no_wait": ("race", "no wait on its mbarrier", BEGIN.format(1), EXPECT.format(256), "*" + LOAD, "*" + READ),
    "wrong_parity": ("race", "wrong parity", BEGIN.format(1), EXPECT.format(256), LOAD, WAIT.format(1), "*" + READ),
    "too_few_bytes": ("race", "asynchronous write", BEGIN.format(1), EXPECT.format(128), LOAD, WAIT.format(0), READ),
    "too_many_bytes": ("hang", "lacks 16 bytes", BEGIN.format(1), EXPECT.format(272), LOAD, "*" + WAIT.format(0)),
    "too_few_arrivals": ("hang", "lacks 1 arrival", BEGIN.format(2), EXPECT.format(0), "*" + WAIT.format(0)),
    "too_many_arrivals": ("fault", "more arrivals", BEGIN.format(1), "*mbarrier.arrive.shared.b64 _, [full], 2;"),
    "only_one_warp_waits": (
        *("race", "no barrier after the wait on its mbarrier", BEGIN.format(1), EXPECT.format(256), "*" + LOAD),
        *("@%upper bra LATE;", WAIT.format(0), "ret; LATE: ld.volatile.global.b32 %v, [%far];"),
        *("add.u32 %t, %t, 1; setp.lt.u32 %p, %t, 300; @%p bra LATE;", "*" + READ),
    ),
    "never_initialised": ("fault", "never initialised", "*" + WAIT.format(0)),
    "no_barrier_after_init": ("race", "no barrier", "*@%first mbarrier.init.shared.b64 [full], 1;", WAIT.format(0)),
    "overwritten_too_soon": ("race", "no cp.async.bulk.wait_group", FILL, PUBLISH, "*" + STORE, "*" + FILL),
    "no_proxy_fence": ("race", "only after a fence.proxy.async", "*" + FILL, "bar.sync 0;", "*" + STORE),
    "not_committed": ("race", "no cp.async.wait_group", "*" + COPY, "cp.async.wait_group 0; bar.sync 0;", "*" + READ),
    "arrives_before_writing": (
        *("race", "no barrier", "@%upper bar.arrive 2, 64;", "*" + FILL),
        *("@%upper exit; bar.sync 2, 64;", "*" + READ),
    ),
    "barrier_for_more": ("hang", "lacks 32 arrivals", "*bar.sync 1, 96;"),
    "half_a_warp": (
        *("fault", "all 32 lanes", "setp.lt.u32 %p, %t, 16;"),
        "*@%p ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%v}, [tile];",
    ),
    "misaligned_row": ("fault", "multiple of 16", "*ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%v}, [%own];"),
    "past_the_tile": ("fault", "past the end of the shared array 'tile'", "*st.shared.b32 [%own+260], %t;"),
    "far_from_the_tile": ("fault", "before the start of the shared array", "*st.shared.b32 [%own+-100000], %t;"),
    "past_the_data": ("fault", "past the end of data", "*cp.async.ca.shared.global [%own], [%far+260], 4;"),
    "past_the_stack": ("fault", "local memory", ".local .b32 few[4];", "*st.local.b32 [few+4096], %t;"),
    "endless": ("hang", "an endless loop", "*HERE: bra HERE;"),
}
UNKNOWN = {
    "pmevent 1;": "pmevent",
    "add.rn.f32.fast %v, %v, %v;": "add.rn.f32.fast",
    "mov.u32 %v, %envreg1;": "mov.u32 with %envreg1",
    "{ .param .b64 size, memory; call (memory), malloc, (size); }": "call.malloc",
}

BODIES = {name: lines for name, (_, *lines) in RIGHT.items()}
BODIES |= {name: lines for name, (_, _, *lines) in WRONG.items()}
BODIES |= {f"unknown_{position}": ["*" + line] for position, line in enumerate(UNKNOWN)}
MARKED = HEAD + "".join(
    "\n".join([f".entry {name}(.param .u64 .ptr .global .align 16 data) {{", START, *lines, "}\n"])
    for name, lines in BODIES.items()
)
PROGRAM = Program("k.ptx", MARKED.replace("\n*", "\n"), tuple(BODIES), is_ptx=True)


def marked_lines(name):
    first = MARKED[: MARKED.index(f".entry {name}(")].count("\n") + 3
    return {first + position for position, line in enumerate(BODIES[name]) if line.startswith("*")}


def run(name, program=PROGRAM, *, sanitize=True):
    cpu = open_device(cpu_target(32))
    loaded = cpu.load(program, sanitize=sanitize)
    data = np.arange(128, dtype=np.int32)
    extent = Extent(Buffer.packed("data", dtypes.I32, Role.OUTPUT, (128,), ("word",)), cpu.allocate(data.nbytes))
    cpu.write(extent.address, data)
    launch = Launch(program.entries.index(name), (1, 1, 1), (64, 1, 1), 0, ())
    try:
        cpu.run(Job(loaded, [(launch, [struct.pack("Q", extent.address)])], [extent], 0.2))
        cpu.read(extent.address, data)
    finally:
        cpu.release()
    return data[:64].tolist()


@pytest.mark.parametrize("sanitize", [True, False])
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_gives_its_answer(name, sanitize):
    assert run(name, sanitize=sanitize) == list(RIGHT[name][0])


@pytest.mark.parametrize("name", WRONG)
def test_a_slip_is_reported_with_its_lines(name):
    with pytest.raises(KernelFailure) as failure:
        run(name)
    finding = failure.value.finding
    text = " ".join([finding.reason, *finding.details])
    assert finding.verdict == WRONG[name][0], text
    assert WRONG[name][1] in text
    assert marked_lines(name) <= set(map(int, re.findall(r"k\.ptx:(\d+)", text))), text


@pytest.mark.parametrize("name", ["no_wait", "not_committed"])
def test_a_copy_that_is_not_waited_for_does_not_land(name):
    assert run(name, sanitize=False) == [-1] * 64


@pytest.mark.parametrize(("position", "description"), list(enumerate(UNKNOWN.values())))
def test_an_unknown_instruction_is_named_with_its_line(position, description):
    (line,) = marked_lines(f"unknown_{position}")
    with pytest.raises(NotEmulatedError, match=re.escape(f"the PTX instruction {description} at k.ptx:{line}")):
        run(f"unknown_{position}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "k.ptx:1: .*no .target"),
        ("__global__ void k() {}", "k.ptx:1: this is not PTX"),
        (HEAD + ".entry k() {\n ret\n}", "k.ptx:18: .*';' is missing"),
        (HEAD + ".entry k() {\n ret;", "'}' is missing"),
        (HEAD + ".entry other() { ret; }", "has no kernel 'k'. It has: other"),
        (HEAD.replace("64", "32", 1), "k.ptx:3: .*64-bit"),
    ],
)
def test_text_that_is_not_ptx_is_refused(text, message):
    with pytest.raises(CompileError, match=message):
        run("k", Program("k.ptx", text, ("k",), is_ptx=True))


def test_a_kernels_directives_limit_its_launch():
    directives = {"few": ".maxntid 32, 1, 1", "exact": ".reqntid 128", "paired": ".reqnctapercluster 2, 1, 1"}
    text = HEAD + "".join(f".entry {name}(.param .u64 data) {each} {{ ret; }}" for name, each in directives.items())
    program = Program("k.ptx", text, tuple(directives), is_ptx=True)
    with pytest.raises(UnsupportedError, match="allow 32"):
        run("few", program)
    with pytest.raises(UnsupportedError, match="requires 128 x 1 x 1"):
        run("exact", program)
    with pytest.raises(NotEmulatedError, match="clusters of 2 blocks"):
        run("paired", program)
