"""Asks version 0.1.0 for the expectations. Run it with that version's Python, as README.md shows."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from observe import EXPECTED, FILES, RESULTS, describe_flag, describe_saved, parameters_of, read_lines

PROGRAM = Path(sys.executable).with_name("hipdriver")

MAIN_OPERATORS = ["gemm", "transpose", "softmax", "getitem"]
STEPS = ["neg", "abs", "relu", "contiguous", "permute"]
OTHER_COMMANDS = ["check", "sweep", "chain", "tune", "inspect", "compare", "report", "devices"]

PLAIN = (
    "--solution gemm_plain --solution transpose_plain --solution getitem_plain "
    "--solution softmax_plain --solution softmax_backward_plain"
)
LISTED = "--dry-run --device cpu --format jsonl"
UNTIMED = "-t 0 --device cpu --format jsonl"

RECORDS = {
    "tables": f"sweep problems.csv tensors.csv indexing.tsv {PLAIN} {LISTED}",
    "logs": f"sweep drivers.log {PLAIN} {LISTED}",
    "type_aliases": f"sweep type_aliases.csv --solution transpose_plain {LISTED}",
    "ranges_and_ties": f"gemmbfp16 -m 2:8:x2 -n m -k 1:8:7,20 --shard 2/2 --kernel gemm_naive.hip {LISTED}",
    "random_problems": f"gemm --random 3 --seed 5 --kernel gemm_naive.hip {LISTED}",
    "options": (
        "softmaxfp64 -n 2 -c 3 -H 4 -W 5 -L NHWC -m 0 -a 2 -A 2 -B 3 -F 2 --solution softmax_backward_plain --seed 9 "
        f"--data random,sparse --page-align front --timeout 7 --strict --wave 32 -V 0 {LISTED}"
    ),
    "stand_in_gpu": (
        f"transposefp32 -n 2 -c 3 -D 4 -H 5 -W 6 --to NCDHW --solution transpose_plain --arch gfx1100 {LISTED}"
    ),
    "kernel_defaults": f"softmax --kernel softmax_block.hip --kernel softmax_backward.hip --outer 2 {LISTED}",
    "left_out_parameters": f"sweep problems.csv --kernel gemm.hip --kernel gemm_tensor_map.hip {LISTED}",
    "steps": f"sweep steps.csv {LISTED}",
    "gemm_parameters": (
        "gemmfp16 --out-dtype f32 -m 3 -n 5 -k 7 -b 2 -u 1 -v 0 -A 0.5 -B -2 --lda 7 --ldb 10 --ldc 8 --ldd 9 "
        "--stride-a 50 --stride-b 70 --stride-c 40 --stride-d 60 --layout row,col --data integers "
        f"--kernel gemm_every_parameter.hip {UNTIMED}"
    ),
    "header_keys": f"gemm -m 3 -n 5 -k 7,0 --layout col,row --kernel gemm_every_key.hip --sanitize {UNTIMED}",
    "softmax_algorithms": f"softmax --outer 2 --length 9 --inner 3 -a 0,1,2 --kernel softmax_algorithms.hip {UNTIMED}",
    "getitem_geometry": (
        "getitem -O 3x6x2 -D 6,6 -N 8x4x5x2 --dims 1,2 --slices 0x1x7x2 -1 2 -2 2 -4 1 -6 0 --data integers,above "
        f"--kernel getitem_geometry.hip {UNTIMED}"
    ),
    "getitem_assumptions": (
        f"getitem --rows 9 --width 4 --dx-rows 6 --dx-stride 10 --kernel getitem_assuming.hip {UNTIMED}"
    ),
    "adapter_and_subset": f"transpose --rows 3 --cols 50 --kernel adapter.hip --kernel subset.hip -I include {UNTIMED}",
    "header_on_the_command_line": (
        "transpose --rows 3 --cols 9 --kernel 'no_header.cu:flip<4, float>' --header 'op: transpose; grid: rows' "
        f"--header 'block: 4; bind: in = x, out = y, height = rows, width = cols' {UNTIMED}"
    ),
    "wrong": f"gemmfp16 -m 2 -n 3 -k 16,19,20 --fail-fast --kernel gemm_drops_k_tail.hip {UNTIMED}",
    "plugin_rmsnorm": f"--plugin rmsnorm.py rmsnorm --dtype f16 --rows 4 --cols 30 --eps 0.25 {UNTIMED}",
    "plugins": f"--plugin custom_ops.py --plugin members.py sweep plugins.csv {UNTIMED}",
    "chain": (
        "--plugin custom_ops.py chain --shape 4x6 --fill iota --print --device cpu --format jsonl "
        "neg permute:1,0 contiguous half_copy_host stride_two"
    ),
    "chain_input": "chain --input x.npy --print --device cpu --format jsonl permute:1,0",
    "chain_settings": (
        f"--plugin rmsnorm.py chain --shape 2x3x8 --shape 8 --dtype bf16 --seed 3 {LISTED} "
        "abs relu rmsnorm:eps=1e-6 softmax:log"
    ),
    "timed": "gemm -m 4 -n 4 -k 4 --data integers --kernel gemm.hip -i 3 --warm -w 1 --device cpu --format jsonl",
    "tune": f"tune gemm.hip -m 4 -n 4 -k 4 {LISTED}",
    "check": (
        "check adapter.hip -I include --header 'requires: rows == 3 and cols == 5' "
        "--wave 32 --device cpu --format jsonl"
    ),
}
"""Commands whose exit code and records are kept."""

GEMM_DATA = "--data integers,random,cancelling,positive,sparse,scaled"
SOFTMAX_DATA = "--data sparse,random,peak,masked,offset,uniform,integers,arbitrary"
GETITEM_DATA = "--data integers,random,repeated,borderline,above,below,far,unique"
PLUGIN_DATA = "--data integers,random,positive,sparse,scaled"
SAVED = {
    "gemm": f"sweep saved_gemm.csv --solution gemm_plain --seed 7 {GEMM_DATA}",
    "gemm_large": "gemm -m 1 -n 2 -k 300000 --solution gemm_plain --data integers,random",
    "transpose": (
        "transpose --dtype f32,bf16,u8 -n 2 -c 3 -H 4 -W 5 --solution transpose_plain --data positions,bits,special"
    ),
    "softmax": (
        "softmax --outer 7 --length 40 --inner 2 -a 0,1,2 -B 2 --seed 7 "
        f"--solution softmax_plain --solution softmax_backward_plain {SOFTMAX_DATA}"
    ),
    "softmax_f16": f"softmax --outer 7 --length 40 --strict --kernel softmax_algorithms.hip {SOFTMAX_DATA}",
    "getitem": f"getitem --rows 9 --width 4 --dx-rows 6 --seed 7 --kernel getitem_atomic.hip {GETITEM_DATA}",
    "getitem_geometry": f"getitem -O 6x4 -D 6,6 -N 3x4x5 --dims 0,2 --kernel getitem_geometry.hip {GETITEM_DATA}",
    "getitem_assuming": f"getitem --rows 9 --width 4 --dx-rows 6 --kernel getitem_assuming.hip {GETITEM_DATA}",
    "rmsnorm": f"--plugin rmsnorm.py rmsnorm --dtype f16 --rows 4 --cols 30 --seed 7 {PLUGIN_DATA}",
    "plugins": f"--plugin custom_ops.py --plugin members.py sweep plugins.csv {PLUGIN_DATA}",
    "neg": f"neg --shape 3x4 --strides 1,5 {PLUGIN_DATA}",
}
"""Commands whose arrays from --save are kept, as digests."""

RESULT_FILES = {
    "timed": "gemm -m 4,5 -n 4 -k 4 --kernel gemm.hip -i 3 --device cpu",
    "mixed": (
        "gemmfp16 -m 2 -n 3 -k 16,19 --trans-a N,T --kernel gemm_drops_k_tail.hip -t 0 --seed 3 --data random "
        "--device cpu"
    ),
    "race": "transpose --rows 3 --cols 5 --kernel transpose_missing_barrier.hip --sanitize --device cpu",
    "fault": "transpose --rows 3 --cols 4 --kernel transpose_reads_past_end.hip -t 0 --device cpu",
    "hang": "gemm -m 1 -n 1 -k 1 --kernel gemm_never_ends.hip --timeout 0.3 -t 0 --device cpu",
    "unverified": "getitem --rows 9 --width 4 --dx-rows 6 --kernel getitem_atomic.hip -V 0 -i 3 --device cpu",
    "plugin": "--plugin rmsnorm.py rmsnorm --dtype f16 --rows 4 --cols 30 -t 0 --device cpu",
    "operators": f"sweep tensors.csv indexing.tsv drivers.log {PLAIN} --shard 1/3 -t 0 --device cpu",
    "check": "check gemm.hip gemm_drops_k_tail.hip --device cpu",
    "chain": "chain --shape 2x3 --fill iota --print --device cpu neg permute:1,0 contiguous",
}
"""Commands whose result files are kept whole."""

ALWAYS_KEPT = ("id", "op", "problem", "description", "calls", "kernel", "kernel_hash", "options", "assume", "compute")
ALWAYS_KEPT += ("cost", "workspace_bytes", "repro", "verdict", "arch", "wave")
VARYING = ("device_model", "version", "compiler", "driver", "reason", "details", "reference_seconds", "time_us")
"""Keys whose values are wording, or depend on the machine."""


def run(command, folder):
    done = subprocess.run([PROGRAM, *shlex.split(command)], cwd=folder, capture_output=True, text=True)
    print(f"exit {done.returncode}: hipdriver {command}")
    assert done.returncode != 2, done.stderr
    return done


def placeholder(value):
    """Returns what stands for any value of the same kind."""
    if isinstance(value, dict):
        return {key: placeholder(each) for key, each in value.items()}
    kinds = {str: "<text>", int: "<number>", float: "<number>", list: "<list>", bool: "<bool>"}
    return kinds.get(type(value))


def promised(record, command):
    """Returns the part of a record that later versions must repeat."""
    if "--dry-run" in command:
        kept = {key: record[key] for key in ALWAYS_KEPT}
    else:
        kept = record | {key: placeholder(record[key]) for key in VARYING}
    if "type_aliases" in command:
        return {"id": record["id"], "description": record["description"]}
    is_built_in = record["op"] in MAIN_OPERATORS + STEPS and "." not in record["kernel"]
    if is_built_in or not record["kernel_hash"]:
        del kept["kernel_hash"], kept["workspace_bytes"]
    if is_built_in and record["op"] in MAIN_OPERATORS and "--solution" not in command:
        del kept["id"], kept["kernel"]  # Another solution may become the best.
    if record["timing"]:
        kept["timing"] = placeholder(record["timing"]) | {"samples": record["timing"]["samples"], "cache": "emulated"}
    if "check" in record:  # The battery may change.
        kept["check"] = placeholder(record["check"]) | {"waves": record["check"]["waves"]}
        kept["data"] = "<list>"
    return kept


def write_lines(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))


def record_flags():
    """Writes a line for each flag, with the commands that have it."""
    commands_by_flag = {}
    for name in ["", *MAIN_OPERATORS, *STEPS, *OTHER_COMMANDS]:
        for option in parameters_of(name):
            if isinstance(option, click.Option):
                flag = json.dumps({"flag": " ".join(sorted(option.opts)), **describe_flag(option)})
                commands_by_flag.setdefault(flag, []).append(name)
    lines = [json.loads(flag) | {"commands": commands} for flag, commands in commands_by_flag.items()]
    write_lines(EXPECTED / "flags.jsonl", lines)


def record_records(folder):
    for name, command in RECORDS.items():
        done = run(command, folder)
        records = [promised(json.loads(line), command) for line in done.stdout.splitlines()]
        write_lines(EXPECTED / "records" / f"{name}.jsonl", [{"command": command, "exit": done.returncode}, *records])


def record_saved(folder):
    for name, problem in SAVED.items():
        command = f"{problem} --save saved -t 0 --device cpu --allow-unsupported"
        done = run(command, folder)
        assert done.returncode == 0, done.stdout
        files = [{"file": path.name, "arrays": describe_saved(path)} for path in sorted(folder.glob("saved/*"))]
        write_lines(EXPECTED / "saved" / f"{name}.jsonl", [{"command": command}, *files])
        shutil.rmtree(folder / "saved")


def record_result_files(folder):
    RESULTS.mkdir(exist_ok=True)
    index = []
    for name, command in RESULT_FILES.items():
        outputs = [f"{name}.jsonl", f"{name}.csv"]
        if name == "mixed":
            outputs += [f"{name}.xml", f"{name}.md"]
        done = run(command + "".join(f" --output out/{output}" for output in outputs), folder)
        for output in outputs:
            shutil.copy(folder / "out" / output, RESULTS)
        index.append({"name": name, "command": command, "exit": done.returncode})
    write_lines(EXPECTED / "result_files.jsonl", index)


def record_comparison(folder):
    """Compares the result files with a copy that has an outcome of each kind."""
    timed, also_timed = read_lines(RESULTS / "timed.jsonl")
    mixed = {record["verdict"]: record for record in read_lines(RESULTS / "mixed.jsonl")}
    passed, wrong = mixed["pass"], mixed["wrong"]
    steady = timed | {"time_us": 100.0, "timing": timed["timing"] | {"spread": 0.0, "cache": "cold"}}
    pairs = [(steady, steady | {"time_us": time}) for time in (104.9, 105.1, 50.0)]
    pairs += [(steady, steady | {"device_model": "another"}), (passed, wrong), (wrong, wrong), (wrong, passed)]
    pairs += [(passed, passed | {"verdict": "unsupported"}), (passed, passed), (also_timed, None), (None, also_timed)]
    for side, name in enumerate(("old", "new")):
        records = [pair[side] | {"id": f"case-{number}"} for number, pair in enumerate(pairs) if pair[side]]
        write_lines(EXPECTED / "compare" / f"{name}.jsonl", records)
    done = run("compare old.jsonl new.jsonl --format jsonl", EXPECTED / "compare")
    (EXPECTED / "compare" / "outcomes.jsonl").write_text(done.stdout)


MIOPEN = [
    "gemm -m 4 -n 4 -k 4 --kernel gemm.hip -i 1 -w 1",
    "gemmfp16 -m 2 -n 3 -k 19 --kernel gemm_drops_k_tail.hip",
    "softmax --outer 2 --length 3 --solution softmax_plain --solution softmax_backward_plain -i 1 --allow-unsupported",
    "getitem --rows 9 --width 4 --dx-rows 6 --kernel getitem_atomic.hip -i 1",
    "transpose --rows 3 --cols 4 --kernel transpose_reads_past_end.hip",
]


def record_miopen(folder):
    """Keeps the lines that MIOpenDriver prints too, with # for each measured number."""
    entries = []
    for problem in MIOPEN:
        command = f"{problem} --device cpu --format miopen"
        first, *others = run(command, folder).stdout.splitlines()
        lines = [re.sub(r"\b\d+\.\d+(e[-+]\d+)?", "#", line) for line in others if line[0].isupper()]
        entries.append({"command": command, "lines": [first, *lines]})
    write_lines(EXPECTED / "miopen.jsonl", entries)


def record_listings(folder):
    """Keeps the JSON of devices and inspect, and the solutions' names."""
    devices = [json.loads(line) for line in run("devices --format jsonl", folder).stdout.splitlines()]
    inspected = json.loads(run("inspect gemm.hip --arch sm_90 --format jsonl", folder).stdout)
    release = Path(sys.prefix).parent
    solutions = sorted(path.stem for name in MAIN_OPERATORS for path in release.glob(f"kernels/{name}/*.hip"))
    listings = {
        "cpu": devices[-1] | {key: placeholder(devices[-1][key]) for key in ("model", "compiler")},
        "inspect": inspected | {"registers": "<number>"},
        "solutions": solutions,
    }
    (EXPECTED / "listings.json").write_text(json.dumps(listings, indent=1) + "\n")


def main():
    parts = [record_records, record_saved, record_result_files, record_comparison, record_miopen, record_listings]
    record_flags()
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(FILES, Path(temporary) / "files")
        (folder / "out").mkdir()
        for part in parts:
            if len(sys.argv) == 1 or part.__name__.removeprefix("record_") in sys.argv:
                part(folder)


if __name__ == "__main__":
    main()
