"""What each PTX instruction does. patterns.py explains the notation, and the first rule that fits is taken.

tests/ptx/instructions.py compares the rules with a GPU.
"""

from .patterns import Rule, each

_ONE, _TWO, _THREE = "T <- T", "T <- T T", "T <- T T T"

_INTEGERS = (
    Rule("add.T:INT", _TWO, "a + b"),
    Rule("sub.T:INT", _TWO, "a - b"),
    Rule("add.sat.T:s32", _TWO, "saturate<T>(s64(a) + b)"),
    Rule("sub.sat.T:s32", _TWO, "saturate<T>(s64(a) - b)"),
    each("add.T:s16x2|u16x2", _TWO, "a + b"),
    Rule("add.cc.T:LONG", _TWO, "add_with_carry(a, b, false, thread.carry, true)"),
    Rule("sub.cc.T:LONG", _TWO, "subtract_with_borrow(a, b, false, thread.carry, true)"),
    Rule("addc.cc?.T:LONG", _TWO, "add_with_carry(a, b, thread.carry, thread.carry, cc)"),
    Rule("subc.cc?.T:LONG", _TWO, "subtract_with_borrow(a, b, thread.carry, thread.carry, cc)"),
    Rule("mul.lo.T:INT", _TWO, "a * b"),
    Rule("mul.hi.T:INT", _TWO, "high_product(a, b)"),
    Rule("mul.wide.T:NARROW", "Wide<T> <- T T", "Wide<T>(a) * b"),
    Rule("mad.lo.T:INT", _THREE, "a * b + c"),
    Rule("mad.hi.T:INT", _THREE, "high_product(a, b) + c"),
    Rule("mad.wide.T:NARROW", "Wide<T> <- T T Wide<T>", "Wide<T>(a) * b + c"),
    Rule(
        "mad.lo?.hi?.cc.T:LONG", _THREE, "add_with_carry(hi ? high_product(a, b) : a * b, c, false, thread.carry, true)"
    ),
    Rule(
        "madc.lo?.hi?.cc?.T:LONG",
        _THREE,
        "add_with_carry(hi ? high_product(a, b) : a * b, c, thread.carry, thread.carry, cc)",
    ),
    Rule("mul24.lo?.hi?.T:WORD", _TWO, "product24(a, b) >> 16 * hi"),
    Rule("mad24.lo?.hi?.T:WORD", _THREE, "(product24(a, b) >> 16 * hi) + c"),
    Rule("sad.T:INT", _THREE, "most(a, b) - least(a, b) + c"),
    Rule("div.T:INT", _TWO, "quotient(a, b)"),
    Rule("rem.T:INT", _TWO, "remainder(a, b)"),
    Rule("abs.T:SIGNED", _ONE, "a < 0 ? -a : a"),
    Rule("neg.T:SIGNED", _ONE, "-a"),
    Rule("min.T:INT", _TWO, "(cover(thread, a, b), least(a, b))"),
    Rule("max.T:INT", _TWO, "(cover(thread, a, b), most(a, b))"),
    each("min.relu?.T:INT|s16x2|u16x2", _TWO, "least(a, b)"),
    each("max.relu?.T:INT|s16x2|u16x2", _TWO, "most(a, b)"),
    Rule("dp4a.P:WORD.Q:WORD", "u32 <- u32 u32 u32", "dot<4, P, Q>(a, b) + c"),
    Rule("dp2a.lo?.hi?.P:WORD.Q:WORD", "u32 <- u32 u32 u32", "dot<2, P, Q>(a, b >> 16 * hi) + c"),
)

_BITS = (
    Rule("and.T:BITS|pred", _TWO, "a & b"),
    Rule("or.T:BITS|pred", _TWO, "a | b"),
    Rule("xor.T:BITS|pred", _TWO, "a ^ b"),
    Rule("not.T:BITS", _ONE, "~a"),
    Rule("not.T:pred", _ONE, "!a"),
    Rule("cnot.T:BITS", _ONE, "!a"),
    Rule("lop3.b32", "b32 <- b32 b32 b32 u8", "look_up_bits(a, b, c, d)"),
    Rule("shl.T:BITS", "T <- T u32", "b < BITS<T> ? a << b : 0"),
    Rule("shr.T:BITS|INT", "T <- T u32", "shift_right(a, b)"),
    Rule("shf.l.mode:clamp|wrap.b32", "b32 <- b32 b32 u32", "(u64(b) << 32 | a) << shift_count(mode, c) >> 32"),
    Rule("shf.r.mode:clamp|wrap.b32", "b32 <- b32 b32 u32", "(u64(b) << 32 | a) >> shift_count(mode, c)"),
    Rule("popc.T:BITS", "u32 <- T", "__builtin_popcountll(a)"),
    Rule("clz.T:BITS", "u32 <- T", "leading_zeros(a)"),
    Rule("brev.T:BITS", _ONE, "reverse_bits(a)"),
    Rule("bfind.shiftamt?.T:LONG", "u32 <- T", "highest_bit(a, shiftamt)"),
    Rule("fns.b32", "b32 <- b32 u32 s32", "nth_bit(a, b, c)"),
    Rule("bfe.T:LONG", "T <- T u32 u32", "extract_field(a, b, c)"),
    Rule("bfi.T:BITS", "T <- T T u32 u32", "insert_field(a, b, c, d)"),
    Rule("szext.mode:clamp|wrap.T:WORD", "T <- u32 u32", "extend<T>(a, shift_count(mode, b))"),
    Rule("bmsk.mode:clamp|wrap.b32", "b32 <- u32 u32", "low_bits(shift_count(mode, b)) << shift_count(mode, a)"),
    Rule("prmt.b32.mode:f4e|b4e|rc8|ecl|ecr|rc16?", "b32 <- b32 b32 b32", "permute_bytes(mode, a, b, c)"),
)

_FLOATS = (
    each("add.rounding?.ftz?.sat?.T:FLOAT", _TWO, "a + b"),
    each("sub.rounding?.ftz?.sat?.T:FLOAT", _TWO, "a - b"),
    each("mul.rounding?.ftz?.sat?.T:FLOAT", _TWO, "a * b"),
    each("fma.rounding.ftz?.sat?.T:REAL", _THREE, "fused(a, b, c)"),
    each("mad.rounding.ftz?.sat?.T:REAL", _THREE, "fused(a, b, c)"),
    each("fma.rn.ftz?.sat?.relu?.T:HALF", _THREE, "sticky_sum(a * b, c)"),
    each("div.rounding.ftz?.T:REAL", _TWO, "a / b"),
    each("rcp.rounding.ftz?.T:REAL", _ONE, "1 / a"),
    each("sqrt.rounding.ftz?.T:REAL", _ONE, "root(a)"),
    each("abs.ftz?.T:FLOAT", _ONE, "a <= 0 ? 0 - a : a"),
    each("neg.ftz?.T:FLOAT", _ONE, "-a"),
    Rule("copysign.T:REAL", _TWO, "with_sign_of(a, b)"),
    each("min.ftz?.NaN?.T:FLOAT", _TWO, "extreme(MIN, a, b, NaN)"),
    each("max.ftz?.NaN?.T:FLOAT", _TWO, "extreme(MAX, a, b, NaN)"),
    each("min.ftz?.NaN?.xorsign.abs.T:FLOAT", _TWO, "signed_extreme(MIN, a, b, NaN)"),
    each("max.ftz?.NaN?.xorsign.abs.T:FLOAT", _TWO, "signed_extreme(MAX, a, b, NaN)"),
    # The approximate ones are computed accurately.
    each("div.approx.ftz?.T:f32", _TWO, "quick_quotient(a, b)"),
    each("div.full.ftz?.T:f32", _TWO, "a / b"),
    each("rcp.approx.ftz?.T:REAL", _ONE, "1 / a"),
    each("sqrt.approx.ftz?.T:f32", _ONE, "root(a)"),
    each("rsqrt.approx.ftz?.T:REAL", _ONE, "1 / root(f64(a))"),
    each("sin.approx.ftz?.T:f32", _ONE, "__builtin_sinf(a)"),
    each("cos.approx.ftz?.T:f32", _ONE, "__builtin_cosf(a)"),
    each("lg2.approx.ftz?.T:f32", _ONE, "__builtin_log2f(a)"),
    each("ex2.approx.ftz?.T:f32|HALF", _ONE, "__builtin_exp2f(a)"),
    each("tanh.approx.T:f32|HALF", _ONE, "__builtin_tanhf(a)"),
)

_COMPARISONS = (
    Rule("setp.test.ftz?.T:PLAIN|HALF", "{pred} <- T T", "(compared(thread, a, b), outcomes<test, ftz>(a, b))"),
    Rule(
        "setp.test.logic.ftz?.T:PLAIN|HALF",
        "{pred} <- T T pred",
        "(compared(thread, a, b), outcomes<test, ftz>(a, b, logic, c))",
    ),
    Rule("set.test.ftz?.To:WORD|FLOAT.T:PLAIN|HALF", "To <- T T", "truth<To, T>(outcomes<test, ftz>(a, b))"),
    Rule(
        "set.test.logic.ftz?.To:WORD|FLOAT.T:PLAIN|HALF",
        "To <- T T pred",
        "truth<To, T>(outcomes<test, ftz>(a, b, logic, c))",
    ),
    Rule("testp.kind:finite|infinite|number|notanumber|normal|subnormal.T:REAL", "pred <- T", "is_of_class(kind, a)"),
    Rule("selp.T:PLAIN", "T <- T T pred", "c ? a : b"),
    Rule("slct.ftz?.T:PLAIN.Sign:s32|f32", "T <- T T Sign", "flushed<ftz>(c) >= 0 ? a : b"),
)

_CONVERSIONS = (
    Rule("mov.T:pred", _ONE, "a"),
    Rule("mov.T:PLAIN", "u64 <- u64", "a"),  # The whole slot, so that an unfinished sum of wgmma stays marked.
    Rule("mov.T:BITS", "T <- {u64}", "pack<T>(a)"),
    Rule("mov.T:BITS", "{u64} <- T", "unpack<COUNT>(a)"),
    Rule("cvt.sat?.To:ANY_INT.From:ANY_INT", "To <- From", "sat ? saturate<To>(a) : a"),
    Rule(
        "cvt.whole.ftz?.sat?.To:ANY_INT.From:SINGLE_FLOAT", "To <- From", "float_to_integer<To>(whole, flushed<ftz>(a))"
    ),
    Rule("cvt.rounding?.ftz?.To:SINGLE_FLOAT.From:ANY_INT", "To <- From", "integer_to_float<To>(rounding, a)"),
    Rule(
        "cvt.rounding:ROUNDING|WHOLE|rna?.ftz?.sat?.relu?.satfinite?.To:SINGLE_FLOAT|tf32.From:SINGLE_FLOAT",
        "To <- From",
        "float_to_float<To, rounding, ftz, sat, relu, satfinite>(a)",
    ),
    Rule(
        "cvt.rounding.relu?.satfinite?.To:f16x2|bf16x2|e4m3x2|e5m2x2.f32",
        "To <- f32 f32",
        "float_to_float<To, rounding, ftz, sat, relu, satfinite>(Pair<f32>{b, a})",
    ),
    Rule(
        "cvt.rounding.relu?.satfinite?.To:f16x2|e4m3x2|e5m2x2.From:f16x2|e4m3x2|e5m2x2",
        "To <- From",
        "float_to_float<To, rounding, ftz, sat, relu, satfinite>(a)",
    ),
    Rule("cvt.pack.sat.To:s16|u16|s8|u8|s4|u4.s32.b32?", "b32 <- s32 s32 b32=0", "pack_saturated<To>(a, b, c)"),
)

_MEMORY = (
    Rule("ld.order?.scope?.space?.vector?.T:STORED", "{T} <- []", "load<T, COUNT, space, order>(thread, a)"),
    Rule("ldu.space?.vector?.T:STORED", "{T} <- []", "load<T, COUNT, space, NONE>(thread, a)"),
    Rule("st.order?.scope?.space?.vector?.T:STORED", "[] {T}", "store<space, order>(thread, a, b, scope)"),
    Rule(
        "atom.order?.scope?.space?.cas.T:BITS", "T <- [] T T", "compare_and_swap<space>(thread, a, b, c, order, scope)"
    ),
    Rule(
        "atom.order?.scope?.space?.operation.noftz?.vector?.T:PLAIN|HALF",
        "{T} <- [] {T}",
        "atomic<operation, space>(thread, a, b, order, scope)",
    ),
    Rule(
        "red.order?.scope?.space?.operation.noftz?.vector?.T:PLAIN|HALF",
        "[] {T}",
        "atomic<operation, space>(thread, a, b, order, scope)",
    ),
    Rule("cvta.to.space.T:u32|u64", _ONE, "space == SHARED ? a - u64(thread.shared) : a"),
    Rule("cvta.space.T:u64", _ONE, "space == SHARED ? u32(a) + u64(thread.shared) : a"),
    Rule("isspacep.space:global|shared|local", "pred <- u64", "lies_in(space, thread, a)"),
    Rule("mapa.shared?.T:u32|u64", "T <- T u32", "in_own_block(a, b)"),
    Rule("membar.level:cta|gl|sys", "", "hipdriver_fence(reach(level))"),
    Rule("fence.order?.scope", "", "hipdriver_fence(reach(scope))"),
    Rule("fence.proxy.async.space?", "", "if (space != GLOBAL) hipdriver_proxy_fence()"),
    # These concern caches and views of memory that the emulator does not have.
    Rule("fence.proxy.alias"),
    Rule("fence.proxy.tensormap::generic.order.scope", "[]=0 u32=0"),
    Rule("fence.mbarrier_init.release.cluster"),
    Rule("prefetch.space?.tensormap?", "[]"),
    Rule("prefetchu", "[]"),
    Rule("createpolicy.fractional.b64", "b64 <- f32=1", "0"),
)

_CONTROL = (
    Rule("bra.uni?", "u32", "trace(thread, a, a); words = CODE + a; continue"),
    Rule("brx.idx.uni?", "u32 {u32}", "words = CODE + b[least<u32>(a, sizeof b / 4 - 1)]; continue"),
    Rule("call.uni?", "{u64} u64 {u64}", "call(thread, a, b, c); if (thread.has_exited) goto done"),
    Rule(
        "call.uni?.vprintf", "{u64} {u64}", "parameter<s32>(a[0]) = print(parameter<char*>(b[0]), parameter<u64>(b[1]))"
    ),
    Rule("call.uni?.__assertfail", "{u64} {u64}", "fail_assertion(parameter<char*>(b[0]))"),
    Rule("ret.uni?", "", "goto done"),
    Rule("exit", "", "thread.has_exited = true; goto done"),
    Rule("trap", "", 'hipdriver_abort("the kernel trapped")'),
    Rule("nanosleep.u32", "u32"),  # A thread that waits gives way at the access that it polls with.
    Rule("setmaxnreg.action:inc|dec.sync.aligned.u32", "u32"),
    Rule("griddepcontrol.action:wait|launch_dependents"),  # Launches never overlap.
)

_WARPS = (
    Rule("shfl.sync.mode:up|down|bfly|idx.b32", "{b32} <- b32 u32 u32 u32", "shuffle(mode, thread, a, b, c, d)"),
    Rule("vote.sync.mode:all|any|uni.pred", "pred <- pred u32", "vote(mode, b, a)"),
    Rule("vote.sync.ballot.b32", "b32 <- pred u32", "ballot(b, a)"),
    Rule("match.any.sync.T:BITS", "b32 <- T u32", "lanes_that_match(b, a)"),
    Rule("match.all.sync.T:BITS", "{b32} <- T u32", "all_match(b, a)"),
    Rule("redux.sync.operation.T:WORD|b32", "T <- T u32", "reduce<operation>(b, a)"),
    Rule("activemask.b32", "b32 <-", "hipdriver_wave(0, words - CODE, 1, hipdriver::BALLOT)"),
    Rule("elect.sync", "{b32} <- u32", "elect(thread, a)"),
    Rule("bar.warp.sync", "u32", "ballot(a, true)"),
)

_BARRIERS = (
    Rule("barrier.cta?.sync.aligned?", "u32 u32=0", "synchronise(a, b, aligned)"),
    Rule("barrier.cta?.arrive.aligned?", "u32 u32", "hipdriver_arrive_at(a, b, false)"),
    Rule("barrier.cta?.red.how:popc|and|or.aligned?.T:u32|pred", "T <- u32 pred", "barrier_vote(how, a, 0, b)"),
    Rule("barrier.cta?.red.how:popc|and|or.aligned?.T:u32|pred", "T <- u32 u32 pred", "barrier_vote(how, a, b, c)"),
    Rule("barrier.cluster.arrive.order?.aligned?", "", "hipdriver_arrive_at(hipdriver::CLUSTER_BARRIER, 0, false)"),
    Rule("barrier.cluster.wait.order?.aligned?", "", "hipdriver_wait_at(hipdriver::CLUSTER_BARRIER)"),
    Rule("mbarrier.init.space?.b64", "[] u32", "hipdriver_mbarrier_init(mbarrier<space>(thread, a), b)"),
    Rule("mbarrier.inval.space?.b64", "[]", "store<space, NONE>(thread, a, ~0ull, CTA)"),
    Rule(
        "mbarrier.arrive?.arrive_drop?.expect_tx.order?.scope?.space?.b64",
        "b64 <- [] u32",
        "hipdriver_mbarrier_arrive(mbarrier<space>(thread, a), 1, b, arrive_drop)",
    ),
    Rule(
        "mbarrier.arrive?.arrive_drop?.noComplete?.order?.scope?.space?.b64",
        "b64 <- [] u32=1",
        "hipdriver_mbarrier_arrive(mbarrier<space>(thread, a), b, 0, arrive_drop)",
    ),
    Rule(
        "mbarrier.expect_tx?.complete_tx?.order?.scope?.space?.b64",
        "[] s32",
        "hipdriver_mbarrier_arrive(mbarrier<space>(thread, a), 0, expect_tx ? b : -b, false)",
    ),
    Rule(  # The state that an arrival returns is the number of its phase, so it serves as a parity too.
        "mbarrier.wait:test_wait|try_wait.parity?.order?.scope?.space?.b64",
        "pred <- [] u32 u32=0",
        "hipdriver_mbarrier_test(mbarrier<space>(thread, a), b)",
    ),
)

_COPY_WAIT = "cp.async.wait_group"
_LOAD_WAIT = "wait on its mbarrier"
_STORE_WAIT = "cp.async.bulk.wait_group"
_COPIES = (
    Rule("cp.async.shared.global", "[] [] u32 u32=c", "copy_async(thread, a, b, c, d)", _COPY_WAIT),
    Rule("cp.async.shared.global", "[] [] u32 pred", "copy_async(thread, a, b, c, d ? 0 : c)", _COPY_WAIT),
    Rule("cp.async.commit_group", "", "hipdriver_commit(COPIES)"),
    Rule("cp.async.wait_group", "u32", "hipdriver_await(COPIES, a, false)"),
    Rule("cp.async.wait_all", "", "hipdriver_commit(COPIES); hipdriver_await(COPIES, 0, false)"),
    Rule(
        "cp.async.mbarrier.arrive.noinc?.space?.b64",
        "[]",
        "hipdriver_mbarrier_arrive_after_copies(mbarrier<space>(thread, a), !noinc)",
    ),
    Rule(
        "cp.async.bulk.shared.space.mbarrier::complete_tx::bytes",
        "[] [] u32 []",
        "load_in_bulk<space>(thread, a, b, c, d)",
        _LOAD_WAIT,
    ),
    Rule("cp.async.bulk.global.shared.bulk_group", "[] [] u32", "store_in_bulk(thread, a, b, c)", _STORE_WAIT),
    Rule(
        "cp.reduce.async.bulk.global.shared.bulk_group.operation.noftz?.T:PLAIN|f16|bf16",
        "[] [] u32",
        "store_in_bulk<operation, T>(thread, a, b, c)",
        _STORE_WAIT,
    ),
    Rule(
        "cp.async.bulk.tensor.rank.shared.global.tile?.mbarrier::complete_tx::bytes",
        "[] [] {s32} []",
        "load_box(thread, a, b, c, d)",
        _LOAD_WAIT,
    ),
    Rule(
        "cp.async.bulk.tensor.rank.global.shared.tile?.bulk_group",
        "[] {s32} []",
        "store_box(thread, a, b, c)",
        _STORE_WAIT,
    ),
    Rule("cp.async.bulk.commit_group", "", "hipdriver_commit(STORES)"),
    Rule("cp.async.bulk.wait_group.read?", "u32", "hipdriver_await(STORES, a, read)"),
    Rule("cp.async.bulk.prefetch.global", "[] u32"),
    Rule("cp.async.bulk.prefetch.tensor.rank.global.tile?", "[] {s32}"),
)

_WMMA = "sync.aligned.layout:row|col.shape.space?"
_WMMA_PRODUCT = "wmma.mma.sync.aligned.first:row|col.second:row|col.shape.satfinite?"
_FRAGMENTS = "{Holder<Result>} <- {Holder<Left>} {Holder<Right>} {Holder<Addend>}"
_MATRICES = (
    Rule(
        "ldmatrix.sync.aligned.m8n8.count:x1|x2|x4.trans?.space?.b16",
        "{b32} <- []",
        "move_matrices<space, trans, false, COUNT>(thread, a)",
    ),
    Rule(
        "stmatrix.sync.aligned.m8n8.count:x1|x2|x4.trans?.space?.b16",
        "[] {b32}",
        "move_matrices<space, trans, true>(thread, a, b)",
    ),
    Rule("movmatrix.sync.aligned.m8n8.trans.b16", "b32 <- b32", "transpose_matrix(a)"),
    Rule(
        "mma.sync.aligned.shape:m8n8k4.row.col.rn?.Result:f64.Left:f64.Right:f64.Addend:f64",
        _FRAGMENTS,
        "multiply<MmaLayout, shape, Result, Left, Right, Addend, COUNT>(a, b, c, false)",
    ),
    Rule(  # In f16, m8n8k4 is Volta's four products at once, which this is not.
        r"mma.sync.aligned.shape:m16n8k\d+|m8n8k16|m8n8k32.row.col.rn?.satfinite?"
        ".Result:SUM.Left:FACTOR.Right:FACTOR.Addend:SUM",
        _FRAGMENTS,
        "multiply<MmaLayout, shape, Result, Left, Right, Addend, COUNT>(a, b, c, satfinite)",
    ),
    Rule(
        f"wmma.load.operand:a|b|c.{_WMMA}.T:SUM|bf16|tf32|s8|u8",
        "{Holder<T>} <- [] s32=-1",
        "move_fragment<space, operand, layout, shape, T, COUNT>(thread, a, b)",
    ),
    Rule(
        f"wmma.store.d.{_WMMA}.T:SUM",
        "[] {Holder<T>} s32=-1",
        "move_fragment<space, D, layout, shape, T>(thread, a, c, b)",
    ),
    Rule(
        f"{_WMMA_PRODUCT}.Result:f16|f32.Addend:f16|f32",
        "{b32} <- {b32} {b32} {b32}",
        "multiply<WmmaLayout, shape, Result, f16, f16, Addend, COUNT>(a, b, c, satfinite)",
    ),
    Rule(
        f"{_WMMA_PRODUCT}.rn?.Result:SUM.Left:FACTOR.Right:FACTOR.Addend:SUM",
        _FRAGMENTS,
        "multiply<WmmaLayout, shape, Result, Left, Right, Addend, COUNT>(a, b, c, satfinite)",
    ),
)

_WGMMA = "wgmma.mma_async.sync.aligned.shape.satfinite?.Sum:SUM.Left:FACTOR.Right:FACTOR"
_PRODUCT_WAIT = "wgmma.wait_group"
_WARPGROUPS = (
    Rule(
        _WGMMA,
        "+ u64 u64 pred s32=1 s32=1 pred=0 pred=0",
        "multiply_async<shape, Sum, Left, Right>(thread, a, Vector<u64, 1>{b}, c, d, {e, f}, {g, h}, satfinite)",
        _PRODUCT_WAIT,
    ),
    Rule(
        _WGMMA,
        "+ {u64} u64 pred s32=1 s32=1 pred=0",
        "multiply_async<shape, Sum, Left, Right>(thread, a, b, c, d, {e, f}, {false, g}, satfinite)",
        _PRODUCT_WAIT,
    ),
    Rule("wgmma.fence.sync.aligned"),
    Rule("wgmma.commit_group.sync.aligned", "", "commit_products(thread)"),
    Rule("wgmma.wait_group.sync.aligned", "u32", "await_products(thread, a)"),
)

RULES = (
    *(*_INTEGERS, *_BITS, *_FLOATS, *_COMPARISONS, *_CONVERSIONS, *_MEMORY, *_CONTROL),
    *(*_WARPS, *_BARRIERS, *_COPIES, *_MATRICES, *_WARPGROUPS),
)
UNKNOWN = Rule("", "", 'hipdriver_report("unknown", nullptr, 0, false)')
"""For every other instruction. It ends the launch without a verdict."""
