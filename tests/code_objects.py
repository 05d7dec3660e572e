"""Runs in a worker, where hiprtc can be loaded."""

from hipdriver.core.plan import Argument
from hipdriver.devices import arguments, code_object, gpu


def check_compiled(request):
    """What we would pack for each entry must have the sizes and kinds that the code object lists."""
    from hipdriver.devices.hip import HipRuntime  # Machines with an NVIDIA GPU may lack hip-python.

    program, target, counts = request
    compiled = gpu.build(HipRuntime(), program, target)
    for symbol, kinds, count in zip(
        compiled.symbols, arguments.read_parameters(compiled.binary, program), counts, strict=True
    ):
        facts = code_object.kernel_metadata(compiled.binary, symbol)
        theirs = [
            (each[".value_kind"], each[".size"]) for each in facts[".args"] if "hidden" not in each[".value_kind"]
        ]
        one = Argument("x", "x", value=1)
        ours = [
            ("global_buffer", 8) if "*" in kind else ("by_value", len(arguments.pack_value(one, kind)))
            for kind in kinds
        ]
        assert (ours, facts[".wavefront_size"]) == (theirs, target.wave), symbol
        assert count in (None, len(theirs)), symbol
