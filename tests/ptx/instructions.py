"""PTX instructions to run on a GPU and on the emulator, by family. oracle.py explains the notation."""

from itertools import product

from oracle import Trial

SIGNED, UNSIGNED, BITS = ([f"{letter}{size}" for size in (16, 32, 64)] for letter in "sub")
INTEGERS = SIGNED + UNSIGNED
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]
ROUNDINGS = ["rn", "rz", "rm", "rp"]
SPREADS = ["whole", "real", "wide", "tiny", "odd"]
ORDERED = ["eq", "ne", "lt", "le", "gt", "ge"]


def same(opcodes, types, inputs, **how):
    """Yields the instructions whose operands all have the instruction's type."""
    for opcode, kind in product(opcodes.split(), types):
        yield Trial(f"{opcode}.{kind} ={kind}" + f", <{kind}" * inputs, **how)


def each(*texts, **how):
    return [Trial(text, **how) for text in texts]


def integers():
    yield from same("add sub mul.lo mul.hi min max", INTEGERS, 2)
    yield from same("mad.lo mad.hi", ["s32", "u32", "s64", "u64"], 3)
    yield from same("add.sat sub.sat min.relu max.relu", ["s32"], 2)
    yield from same("add min max", ["s16x2", "u16x2"], 2)
    yield from same("mul24.lo mul24.hi", ["s32", "u32"], 2)
    yield from same("mad24.lo mad24.hi sad", ["s32", "u32"], 3)
    yield from same("abs neg", SIGNED, 1)
    yield from same("and or xor", [*BITS, "pred"], 2)
    yield from same("not", [*BITS, "pred"], 1)
    yield from same("cnot brev", ["b32", "b64"], 1)
    for opcode, kind in product(("div", "rem"), INTEGERS):
        yield Trial(f"{opcode}.{kind} ={kind}, <{kind}, <{kind}")
    for narrow, wide in (("s16", "s32"), ("u16", "u32"), ("s32", "s64"), ("u32", "u64")):
        yield Trial(f"mul.wide.{narrow} ={wide}, <{narrow}, <{narrow}")
        yield Trial(f"mad.wide.{narrow} ={wide}, <{narrow}, <{narrow}, <{wide}")
    yield from (Trial(f"shl.{kind} ={kind}, <{kind}, <count") for kind in BITS)
    yield from (Trial(f"shr.{kind} ={kind}, <{kind}, <count") for kind in INTEGERS)
    for opcode, kind in product(("popc", "clz"), ("b32", "b64")):
        yield Trial(f"{opcode}.{kind} =u32, <{kind}")
    for kind in ("s32", "u32", "s64", "u64"):
        yield from each(f"bfind.{kind} =u32, <{kind}", f"bfind.shiftamt.{kind} =u32, <{kind}")
        yield Trial(f"bfe.{kind} ={kind}, <{kind}, <count, <count")
    yield from (Trial(f"bfi.{kind} ={kind}, <{kind}, <{kind}, <count, <count") for kind in ("b32", "b64"))
    for mode in ("clamp", "wrap"):
        yield from (Trial(f"shf.{side}.{mode}.b32 =b32, <b32, <b32, <count") for side in "lr")
        yield from (Trial(f"szext.{mode}.{kind} =b32, <b32, <count") for kind in ("s32", "u32"))
        yield Trial(f"bmsk.{mode}.b32 =b32, <count, <count")
    for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"):
        yield Trial(f"prmt.b32{mode} =b32, <random, <random, <random")
    yield from (Trial(f"lop3.b32 =b32, <b32, <b32, <b32, {table}") for table in (0x1A, 0xEA, 0x96))
    for left, right in product(("s32", "u32"), repeat=2):
        for opcode in ("dp4a", "dp2a.lo", "dp2a.hi"):
            yield Trial(f"{opcode}.{left}.{right} =b32, <random, <random, <b32")
    for kind in ("u32", "u64"):
        three = f"={kind}, <{kind}, <{kind}"
        yield Trial(f"add.cc.{kind} {three}; addc.cc.{kind} {three}; addc.{kind} {three}")
        yield Trial(f"sub.cc.{kind} {three}; subc.cc.{kind} {three}; subc.{kind} {three}")
        yield Trial(f"mad.lo.cc.{kind} {three}, <{kind}; madc.hi.cc.{kind} {three}, <{kind}; addc.{kind} {three}")
    yield from each(
        "mov.b32 {2=b16}, <random",
        "mov.b64 {4=b16}, <b64",
        "mov.b64 =b64, {2<b32}",
        "mov.b32 =b32, {2<b16}",
        "mov.b64 {_, =b32}, <b64",
        "selp.b64 =b64, <b64, <b64, <pred",
        "slct.u32.s32 =u32, <u32, <u32, <s32",
        "slct.u32.f32 =u32, <u32, <u32, <f32",
        "fns.b32 =b32, <random, <lane, 3",
        "fns.b32 =b32, <random, <lane, -2",
        "fns.b32 =b32, <random, <lane, 0",
    )


def comparisons():
    for test, kind in product(ORDERED, ("s16", "u32", "s64", "f32", "f16")):
        yield Trial(f"setp.{test}.{kind} =pred, <{kind}, <{kind}")
    for test, kind in product([*(f"{test}u" for test in ORDERED), "num", "nan"], ("f32", "f64", "bf16")):
        yield Trial(f"setp.{test}.{kind} =pred, <{kind}, <{kind}")
    yield from (Trial(f"setp.{test}.u64 =pred, <u64, <u64") for test in ("lo", "ls", "hi", "hs"))
    yield from (Trial(f"setp.lt.{logic}.s32 =pred|=pred, <s32, <s32, !<pred") for logic in ("and", "or", "xor"))
    for test, kind in product(("finite", "infinite", "number", "notanumber", "normal", "subnormal"), ("f32", "f64")):
        yield Trial(f"testp.{test}.{kind} =pred, <{kind}")
    yield from each(
        "setp.eq.ftz.f32 =pred, <f32, <f32",
        "setp.gt.f16x2 =pred|=pred, <f16x2, <f16x2",
        "setp.leu.bf16x2 =pred|=pred, <bf16x2, <bf16x2",
        "set.lt.u32.f32 =u32, <f32, <f32",
        "set.ge.f32.s32 =f32, <s32, <s32",
        "set.eq.f16.f16 =f16, <f16, <f16",
        "set.gt.bf16.bf16 =bf16, <bf16, <bf16",
        "set.ne.f16x2.f16x2 =f16x2, <f16x2, <f16x2",
        "set.le.u32.f16x2 =u32, <f16x2, <f16x2",
        "set.ltu.bf16x2.bf16x2 =bf16x2, <bf16x2, <bf16x2",
    )


def floats():
    for rounding in ROUNDINGS:
        yield from same(f"add.{rounding} sub.{rounding} mul.{rounding} div.{rounding}", ["f32", "f64"], 2)
        yield from same(f"fma.{rounding}", ["f32", "f64"], 3)
        yield from same(f"rcp.{rounding} sqrt.{rounding}", ["f32", "f64"], 1)
    yield from same("add sub mul min max min.NaN max.NaN", HALVES, 2)
    yield from same("fma.rn fma.rn.relu", HALVES, 3)
    yield from same("add.ftz add.sat mul.ftz min.ftz", ["f32", "f16"], 2)
    yield from same("fma.rn.ftz fma.rn.sat", ["f32", "f16"], 3)
    yield from same("min max copysign", ["f32", "f64"], 2)
    yield from same("min.NaN max.NaN max.xorsign.abs div.rn.ftz", ["f32"], 2)
    yield from same("min.NaN.xorsign.abs", ["f16x2", "bf16"], 2)
    yield from same("abs neg", ["f32", "f64", *HALVES], 1)
    yield from same("abs.ftz neg.ftz", ["f32"], 1)


def approximations():
    yield from same("rcp.approx rcp.approx.ftz sqrt.approx sqrt.approx.ftz", ["f32"], 1, relative=2**-22)
    yield from same("rsqrt.approx rsqrt.approx.ftz ex2.approx ex2.approx.ftz", ["f32"], 1, relative=2**-21)
    yield from same("lg2.approx lg2.approx.ftz", ["f32"], 1, relative=2**-21, absolute=2**-22)
    yield from same("tanh.approx", ["f32"], 1, relative=2**-10)
    yield from same("div.approx div.approx.ftz div.full div.full.ftz", ["f32"], 2, relative=2**-21)
    yield from each("sin.approx.f32 =f32, <whole_f32", "cos.approx.f32 =f32, <whole_f32", absolute=2**-19)
    yield from same("rcp.approx.ftz rsqrt.approx.ftz", ["f64"], 1, relative=2**-19)
    yield from same("rsqrt.approx", ["f64"], 1, relative=2**-50)
    yield from same("ex2.approx tanh.approx", ["f16"], 1, relative=2**-9)
    yield from same("ex2.approx.ftz tanh.approx", ["bf16"], 1, relative=2**-6)


def conversions():
    registers = {"s8": "s16", "u8": "u16"}
    for to, source in product(("s8", "u16", "s32", "u64"), ("u8", "s16", "u32", "s64")):
        yield Trial(f"cvt.{to}.{source} ={registers.get(to, to)}, <{registers.get(source, source)}")
    for to, source in (("s8", "s32"), ("u8", "s32"), ("u16", "u64"), ("s32", "u32"), ("u64", "s64")):
        yield Trial(f"cvt.sat.{to}.{source} ={registers.get(to, to)}, <{source}")
    for rounding in ROUNDINGS:
        for to, source in product(("f16", "bf16", "f32", "f64"), ("s32", "u64")):
            yield Trial(f"cvt.{rounding}.{to}.{source} ={to}, <{source}")
        for to, source in (("f16", "f32"), ("bf16", "f32"), ("f32", "f64"), ("f16", "f64"), ("bf16", "f64")):
            yield Trial(f"cvt.{rounding}.{to}.{source} ={to}, <{source}")
        yield Trial(f"cvt.{rounding}i.s32.f32 =s32, <f32")
        yield from (Trial(f"cvt.{rounding}i.{kind}.{kind} ={kind}, <{kind}") for kind in ("f16", "bf16", "f32", "f64"))
    for to, source in product(("s16", "u16", "s32", "u32", "s64", "u64"), ("f16", "bf16", "f32", "f64")):
        yield Trial(f"cvt.rzi.{to}.{source} ={to}, <{source}")
    for kind, modifiers in product(("f16", "bf16"), ("rn", "rz", "rn.relu", "rn.satfinite")):
        yield Trial(f"cvt.{modifiers}.{kind}x2.f32 ={kind}x2, <f32, <f32")
    for kind, relu in product(("e4m3x2", "e5m2x2"), ("", ".relu")):
        yield Trial(f"cvt.rn.satfinite{relu}.{kind}.f32 =b16, <f32, <f32")
        yield Trial(f"cvt.rn.satfinite{relu}.{kind}.f16x2 =b16, <f16x2")
        yield Trial(f"cvt.rn{relu}.f16x2.{kind} =f16x2, <bytes")
    yield from (Trial(f"cvt.{how}.tf32.f32 =b32, <f32") for how in ("rna", "rn", "rz", "rna.satfinite", "rn.relu"))
    yield from each(
        "cvt.s32.s8 =s32, <s32",
        "cvt.rni.sat.s8.f32 =s32, <f32",
        "cvt.rzi.u8.f32 =u16, <f32",
        "cvt.f32.f16 =f32, <f16",
        "cvt.f32.bf16 =f32, <bf16",
        "cvt.f64.f16 =f64, <f16",
        "cvt.f64.f32 =f64, <f32",
        "cvt.ftz.f64.f32 =f64, <f32",
        "cvt.rn.ftz.f32.f64 =f32, <f64",
        "cvt.rpi.ftz.s32.f32 =s32, <f32",
        "cvt.rn.bf16.f16 =bf16, <f16",
        "cvt.rn.f16.bf16 =f16, <bf16",
        "cvt.sat.f32.f32 =f32, <f32",
        "cvt.rn.relu.f16.f32 =f16, <f32",
        "cvt.pack.sat.s16.s32 =b32, <s32, <s32",
        "cvt.pack.sat.u8.s32.b32 =b32, <s32, <s32, <random",
        "cvt.pack.sat.s4.s32.b32 =b32, <s32, <s32, <random",
    )


def warps():
    for mode, bounds in product(("up", "down", "bfly", "idx"), (0, 0x1F, 0x1807, 0x181F)):
        yield Trial(f"shfl.sync.{mode}.b32 =b32|=pred, %thread, <count, {bounds}, -1")
    yield from (Trial(f"vote.sync.{mode}.pred =pred, <rare, -1") for mode in ("all", "any", "uni"))
    for opcode in ("add.s32", "min.s32", "max.s32", "min.u32", "max.u32", "and.b32", "or.b32", "xor.b32"):
        yield Trial(f"redux.sync.{opcode} =b32, <random, -1")
    for name in ("laneid", "lanemask_eq", "lanemask_lt", "lanemask_le", "lanemask_gt", "lanemask_ge", "ntid.x"):
        yield Trial(f"mov.u32 =u32, %{name}")
    yield from each(
        "vote.sync.all.pred =pred, !<rare, -1",
        "vote.sync.ballot.b32 =b32, <pred, -1",
        "match.any.sync.b32 =b32, <count, -1",
        "match.any.sync.b64 =b32, <b64, -1",
        "match.all.sync.b32 =b32|=pred, <lane, -1",
        "match.all.sync.b32 =b32|=pred, %tile, -1",
        "activemask.b32 =b32",
        "elect.sync =b32|=pred, -1",
        "bar.red.popc.u32 =u32, 0, <pred",
        "bar.red.or.pred =pred, 1, 256, <rare",
        "barrier.red.and.pred =pred, 0, !<rare",
        "movmatrix.sync.aligned.m8n8.trans.b16 =b32, <random",
    )


def memory():
    own = "mad.wide.u32 %far, %thread, 16, %memory; mad.lo.u32 %near, %thread, 16, %tile;"
    for kind, register in (("s8", "s32"), ("u8", "u16"), ("s16", "s64"), ("u32", "u64"), ("s32", "s64")):
        yield Trial(f"{own} ld.global.nc.{kind} ={register}, [%far+4]")
    yield Trial(f"{own} st.shared.v4.u8 [%near+4], {{4<b16}}; ld.shared.v2.b64 {{2=b64}}, [%near]")
    yield Trial(f"{own} cvt.u64.u32 %far, %near; cvta.shared.u64 %far, %far; ld.v4.u16 {{4=b16}}, [%far+8]")
    updates = "add.u32 add.u64 min.s32 max.u32 min.s64 inc.u32 dec.u32 and.b32 or.b64 xor.b32 exch.b32 add.f32 add.f64"
    for opcode in [*updates.split(), *(f"add.noftz.{kind}" for kind in HALVES)]:
        kind = opcode.split(".")[-1]
        bits = {"f16": "b16", "bf16": "b16", "f16x2": "b32", "bf16x2": "b32"}.get(kind, kind)
        for space, at in (("global", "[%far]"), ("shared", "[%near]")):
            change = f"atom.{space}.{opcode} ={kind}, {at}, <{kind}"
            yield Trial(f"{own} st.{space}.{bits} {at}, <{kind}; {change}; ld.{space}.{bits} ={kind}, {at}")
    yield Trial(f"{own} st.u32 [%far], <count; atom.cas.b32 =b32, [%far], <count, <random; ld.u32 =b32, [%far]")
    yield Trial(f"{own} st.v2.f32 [%far], {{2<f32}}; red.global.add.v2.f32 [%far], {{2<f32}}; ld.b64 =b64, [%far]")
    for size in ("4", "8, 3", "16, 0", "16, 10", "16, <pred"):
        copy = f"cp.async.ca.shared.global [%near], [%far+4096], {size}; cp.async.wait_all"
        yield Trial(f"{own} {copy}; ld.shared.v2.b64 {{2=b64}}, [%near]", threads=32)
    rows = "mul.lo.u32 %near, %thread, 7; and.b32 %near, %near, 31; mad.lo.u32 %near, %near, 16, %tile;"
    back = "bar.sync 0; mad.lo.u32 %near, %thread, 16, %tile; ld.shared.v4.b32 {4=b32}, [%near]"
    for count, trans in product((1, 2, 4), ("", ".trans")):
        form = f"sync.aligned.m8n8.x{count}{trans}.shared.b16"
        yield Trial(f"{rows} ldmatrix.{form} {{{count}=b32}}, [%near]", threads=32, fill="index16")
        yield Trial(f"{rows} stmatrix.{form} [%near], {{{count}<random}}; {back}", threads=32, fill="index16")


def mma():
    def form(shape, types, counts, spread, modifiers=""):
        result, *kinds = types.split(".")
        inputs = [f"{spread}_{kind}" for kind in kinds] if spread else ["random", "random", "s32"]
        if spread == "tiny" and result == "f32":
            inputs[2] = "zero"
        operands = [f"{{{count}<{kind}}}" for count, kind in zip(counts, inputs, strict=True)]
        results = f"{{{counts[2]}={'f16x2' if result == 'f16' else result}}}"
        return Trial(
            f"mma.sync.aligned.{shape}.row.col{modifiers}.{types} {results}, {', '.join(operands)}", threads=32
        )

    for spread in SPREADS:
        for k, kind in product((8, 16), ("f16", "bf16")):
            yield form(f"m16n8k{k}", f"f32.{kind}.{kind}.f32", (k // 4, k // 8, 4), spread)
        yield from (form(f"m16n8k{k}", "f16.f16.f16.f16", (k // 4, k // 8, 2), spread) for k in (8, 16))
        yield from (form(f"m16n8k{k}", "f32.tf32.tf32.f32", (k // 2, k // 4, 4), spread) for k in (4, 8))
        yield from (form("m16n8k32", f"f32.{kinds}.f32", (4, 2, 4), spread) for kinds in ("e4m3.e4m3", "e5m2.e4m3"))
    for m, k in ((8, 4), (16, 4), (16, 8), (16, 16)):
        yield form(f"m{m}n8k{k}", "f64.f64.f64.f64", (m * k // 32, k // 4, m // 4), "real")
    for (m, k), bits, signs in product(((8, 16), (16, 16), (16, 32)), (8, 4), ("ss", "us")):
        types = f"s32.{signs[0]}{bits}.{signs[1]}{bits}.s32"
        yield form(f"m{m}n8k{k * 8 // bits}", types, (m * k // 128, k // 16, m // 4), "")
    yield form("m16n8k32", "s32.s8.u8.s32", (4, 2, 4), "", ".satfinite")


def wmma():
    shapes = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
    families = [
        *((shape, "f16", "f32") for shape in shapes),
        *((shape, "f16", "f16") for shape in shapes),
        *((shape, "bf16", "f32") for shape in shapes),
        *((shape, "s8", "s32") for shape in shapes),
        ((16, 16, 8), "tf32", "f32"),
        ((8, 8, 4), "f64", "f64"),
    ]
    sizes = {"s8": 8, "f16": 16, "bf16": 16, "f64": 64}
    for ((m, n, k), kind, sums), layout in product(families, ("row", "col")):
        form = f"sync.aligned.{layout}.m{m}n{n}k{k}.shared"
        register = "f64" if kind == "f64" else "b32"
        counts = {}
        for name, elements, element in (("a", m * k, kind), ("b", k * n, kind), ("c", m * n, sums)):
            bits = sizes.get(element, 32)
            counts[name] = 8 if element == "f16" and name != "c" else elements * bits // (32 * max(bits, 32))
            stride = "" if bits == 8 else ", 32"  # 8 bits cannot number more elements than lie densely in a tile.
            text = f"wmma.load.{name}.{form}.{element} {{{counts[name]}={register}}}, [%tile]{stride}"
            yield Trial(text, threads=32, fill=f"index{bits}")
        a, b, c = ("{" + ", ".join(f"%{name}{at}" for at in range(counts[name])) + "}" for name in "abc")
        types = f"{sums}.{sums}" if kind == "f16" else f"{sums}.{kind}.{kind}.{sums}"
        start = {"s32": "count"}.get(sums, f"real_{sums}")
        yield Trial(
            f".reg .{register} %a<8>, %b<8>, %c<8>; wmma.load.a.{form}.{kind} {a}, [%tile], 32;"
            f"wmma.load.b.{form}.{kind} {b}, [%tile+8192], 48;"
            f"wmma.mma.sync.aligned.{layout}.{layout}.m{m}n{n}k{k}.{types} {c}, {a}, {b}, {{{counts['c']}<{start}}};"
            f"bar.sync 0; wmma.store.d.{form}.{sums} [%tile], {c}; bar.sync 0;"
            "mad.lo.u32 %near, %thread, 32, %tile;"
            "ld.shared.v4.b32 {4=b32}, [%near]; ld.shared.v4.b32 {4=b32}, [%near+16]",
            threads=32,
            fill="random" if kind == "s8" else f"real_{kind}",
        )


def wgmma():
    def form(n, types, swizzle, rest, *, k=16, start=0, a_in_registers=False, spread="whole"):
        sums, kind, _ = types.split(".")
        count = n // 4 if sums == "f16" else n // 2
        registers = "{" + ", ".join(f"%c{at}" for at in range(count)) + "}"
        fill = "random" if kind == "s8" else f"{spread}_{kind}"
        first = "count" if sums == "s32" else "zero" if spread == "tiny" else f"{spread}_{sums}"
        descriptor = swizzle << 62 | 1024 // 16 << 32 | 2048 // 16 << 16 | start // 16
        return Trial(
            f".reg .b32 %c<{count}>; .reg .b64 %left, %right; shr.u32 %near, %tile, 4; cvt.u64.u32 %far, %near;"
            f"add.u64 %left, %far, {descriptor}; add.u64 %right, %left, 512;"
            + "".join(f"mov.b32 %c{at}, <{first};" for at in range(count))
            + "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;"
            f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.{types} {registers}, "
            f"{f'{{4<{fill}}}' if a_in_registers else '%left'}, %right, {rest};"
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0"
            + "".join(f"; mov.b32 ={'f32' if sums == 'f32' else 'b32'}, %c{at}" for at in range(count)),
            threads=128,
            fill=fill,
        )

    for swizzle, n in ((0, 16), (1, 72), (2, 40), (3, 24)):
        yield form(16, "f32.f16.f16", swizzle, "1, 1, 1, 0, 0")
        yield form(n, "f32.bf16.bf16", swizzle, "1, 1, 1, 1, 1")
    yield form(8, "f32.f16.f16", 1, "0, -1, 1, 0, 0", start=96)
    yield form(8, "f32.f16.f16", 2, "1, 1, -1, 0, 1", start=32)
    yield form(16, "f16.f16.f16", 1, "1, 1, 1, 1", a_in_registers=True)
    yield form(8, "f32.tf32.tf32", 1, "1, 1, 1", k=8)
    yield form(8, "f32.tf32.tf32", 0, "1, 1, 1", k=8, a_in_registers=True)
    yield form(8, "f32.e4m3.e4m3", 2, "1, 1, 1", k=32)
    yield form(8, "f32.e5m2.e5m2", 1, "1, 1, 1", k=32, a_in_registers=True)
    yield form(8, "s32.s8.u8", 3, "1", k=32)
    yield form(8, "f32.f16.f16", 1, "1, 1, 1, 0, 0", start=384)
    for spread in SPREADS[1:]:
        yield form(8, "f32.bf16.bf16", 1, "1, 1, 1, 0, 0", spread=spread)
        yield form(8, "f32.e4m3.e4m3", 1, "1, 1, 1", k=32, spread=spread)
    yield form(8, "f32.e5m2.e5m2", 1, "1, 1, 1", k=32, spread="wide")
    yield form(8, "f16.e4m3.e4m3", 1, "1, 1, 1", k=32, spread="real")
    yield form(8, "f16.f16.f16", 1, "1, 1, 1, 0, 0", spread="real")
    yield form(8, "f32.tf32.tf32", 1, "1, 1, 1", k=8, spread="real")


def bulk():
    first = "setp.eq.u32 %first, %thread, 0; mov.u32 %near, barrier;"
    begin = f"{first} @%first mbarrier.init.shared.b64 [%near], 1; fence.proxy.async; bar.sync 0;"
    expect = "@%first mbarrier.arrive.expect_tx.shared.b64 _, [%near], 2048;"
    wait = "WAIT: mbarrier.try_wait.parity.shared.b64 %first, [%near], 0; @!%first bra WAIT;"
    tile = "mad.lo.u32 %near, %thread, 16, %tile; ld.shared.v4.b32 {4=b32}, [%near]"
    load = "shared::cluster.global.mbarrier::complete_tx::bytes [%tile]"
    how = {"threads": 128, "fill": "index16"}
    yield Trial(f"{begin} {expect} @%first cp.async.bulk.{load}, [%memory+4112], 2048, [%near]; {wait} {tile}", **how)
    for corner in ("{8, 3}", "{72, 10}", "{-16, -5}"):
        copy = f"@%first cp.async.bulk.tensor.2d.{load}, [%map, {corner}], [%near];"
        yield Trial(f"{begin} {expect} {copy} {wait} {tile}", **how)
    copy = f"@%first cp.async.bulk.tensor.2d.{load}, [%map, {{8, 3}}], [%near];"
    yield Trial(f"{begin} {expect} {copy.replace('%tile', '%tile+384')} {wait} {tile}", **how)
    yield Trial(f"{begin} {expect.replace('2048', '1024')} {copy} {wait} {tile}", **how, box=32)
    finish = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async; bar.sync 0;"
    back = "mad.wide.u32 %far, %thread, 32, %memory; ld.v4.b32 {4=b32}, [%far]; ld.v4.b32 {4=b32}, [%far+16]"
    for store in (
        "cp.async.bulk.global.shared::cta.bulk_group [%memory+32], [%tile+8192], 512",
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%memory+32], [%tile+8192], 512",
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {72, 10}], [%tile+8192]",
    ):
        yield Trial(f"{begin} @%first {store}; {finish} {back}", **how)
    yield Trial(
        f"{first} mbarrier.init.shared.b64 [%near], 3; mbarrier.arrive.shared.b64 %far, [%near];"
        "mbarrier.test_wait.shared.b64 =pred, [%near], %far; mbarrier.test_wait.parity.shared.b64 =pred, [%near], 1;"
        "mbarrier.arrive_drop.shared.b64 _, [%near], 2; mbarrier.test_wait.shared.b64 =pred, [%near], %far;"
        "mbarrier.expect_tx.relaxed.cta.shared.b64 [%near], 8; mbarrier.arrive.shared.b64 %far, [%near];"
        "mbarrier.test_wait.shared.b64 =pred, [%near], %far; mbarrier.complete_tx.relaxed.cta.shared.b64 [%near], 8;"
        "mbarrier.test_wait.shared.b64 =pred, [%near], %far; mbarrier.test_wait.parity.shared.b64 =pred, [%near], 0",
        threads=1,
    )


FAMILIES = {
    family.__name__: list(dict.fromkeys(family()))
    for family in (integers, comparisons, floats, approximations, conversions, warps, memory, mma, wmma, wgmma, bulk)
}
