"""MIOpenDriver's lines for the norms. They are model-written, in the forms that its logger and its users have."""

import pytest
from hipdriver.sweeps.logs import read_log

LOGGED = "MIOpen(HIP): Command [LogCmd] ./bin/MIOpenDriver "
TYPED = "./bin/MIOpenDriver "
TRAINING = {"direction": "forward", "algorithm": "training"}


def read(line):
    return [each.item for each in read_log([line])]


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        (
            LOGGED + "bnormfp16 -n 4 -c 6 -H 5 -W 7 -m 1 --forw 1 -b 0 -r 1 -s 1",
            [{**TRAINING, "dtype": "f16", "weight_dtype": "f32", "n": 4, "c": 6, "spatial": 35, "eps": 1e-3}],
        ),
        (LOGGED + "bnorm -n 4 -H 2 -W 2 -m 1 --forw 1 -b 0 -r 1", [{**TRAINING, "saved": False, "running": True}]),
        (TYPED + "bnorm -n 4 -c 6 -H 5 -W 7", [{**TRAINING, "c": 210, "spatial": 1, "saved": False, "running": False}]),
        (TYPED + "bnorm -n 2 -m 1 -F 1 -b 1", [TRAINING]),
        (
            LOGGED + "bnormbfp16fp32 -n 2 -c 3 -D 4 -H 5 -W 6 -m 1 --forw 0 -b 1 -s 1 --layout NDHWC",
            [{"direction": "backward", "dtype": "bf16", "spatial": 120, "layout": "nhwc", "saved": True}],
        ),
        # Older logs swap -s and -r.
        (LOGGED + "bnorm -n 2 -m 1 --forw 0 -b 1 -r 1", [{"direction": "backward", "saved": True}]),
        (LOGGED + "bnorm -n 2 -m 1 --forw 2 -b 0 -s 1", [{"algorithm": "inference", "running": True}]),
        (TYPED + "bnorm -n 2 -m 1 -F 2", [{"algorithm": "inference", "running": False}]),
        (
            TYPED + "layernorm --input 2x3x4x5 -e 0.5",
            [{"direction": "forward", "rows": 24, "cols": 5, "affine": False, "eps": 0.5}],
        ),
        (
            TYPED + "layernormbfp16 -X 2x3x4x5 -o 1 -m 1 -F 0",
            [{"direction": "forward", "rows": 2, "cols": 60, "affine": True}, {"direction": "backward"}],
        ),
        (LOGGED + "layernormfp32 -n 2 -c 3 -W 8 -F 1 -m 1", [{"dtype": "f32", "rows": 6, "cols": 8}]),
        (LOGGED + "addlayernormfp16 -n 2 -c 3 -H 4 -W 8 -F 1 -m 3", [{"op": "layernorm", "rows": 24, "with_x2": True}]),
        (
            TYPED + "t5layernorm --input 2x3x4x5x6",
            [{"op": "rmsnorm", "rows": 120, "cols": 6, "affine": True}, {"direction": "backward"}],
        ),
        (LOGGED + "t5layernormfp16 -n 2 -c 3 -W 8 -F 2 -m 4", [{"direction": "backward", "affine": False}]),
        (LOGGED + "groupnormfp32 -n 2 -c 6 -H 4 -W 5 -g 3 -F 1 -m 1", [{"spatial": 20, "groups": 3, "affine": True}]),
        (TYPED + "groupnorm -n 2 -c 8 -H 4 -W 5", [{"spatial": 14 * 20, "groups": 4, "affine": False}]),
        (TYPED + "groupnorm -n 2 -c 8 -D 0 -H 0 -W 5", [{"spatial": 5}]),
    ],
)
def test_a_line_is_read(line, wanted):
    for found, fields in zip(read(line), wanted, strict=True):
        assert fields.items() <= {"op": found.problem.op, **found.problem.record()}.items()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("bnorm -m 1 -f 3", "it has a fused activation"),
        ("bnorm -m 1 -F 2 -r 1 -I 1", "rstd in place of the variance"),
        ("bnorm -m 2", "mode is '2'"),
        ("bnorm -m 1 -L CHWN", "layout is 'CHWN'"),
        ("layernorm --input 2x3x4x5,NHWC", "rows that are not contiguous"),
        ("layernorm --input 2x3 -o 5", "the tensor has 2 axes"),
        ("layernorm --input 2x3 -n 4", "both by --input and axis by axis"),
        ("t5layernorm -m 6", "mode is '6'"),
        ("addlayernorm -F 2", "no direction"),
        ("groupnorm -c 6 -g 4", "c % groups == 0"),
    ],
)
def test_a_line_is_refused_with_its_reason(line, reason):
    (ignored,) = read(TYPED + line)
    assert reason in ignored.why
