"""Runs in a worker, where hiprtc can be loaded. hip-python is imported late, since NVIDIA machines may lack it."""

from hipdriver.core.plan import Argument
from hipdriver.devices import arguments
from hipdriver.devices.gpu import code_object


def compiler_with(header):
    """Returns the hip runtime with this text in place of hiprtc's built-in header, or as it is if there is none."""
    from hipdriver.devices.gpu.hip import HipRuntime

    class OtherHeader(HipRuntime):
        def options(self, target):
            # Optimising takes most of the time, and has nothing to do with the header.
            return [*super().options(target), "--hiprtc-no-builtin-header", "-O1"]

        def compile(self, source, program, target):
            return super().compile(f"{header}\n{source}", program, target)

    return OtherHeader() if header else HipRuntime()


def check_compiled(request):
    """Compiles a program. What we would pack for each entry must have the sizes and kinds that its code object lists.

    `counts` has, for each entry, how many arguments a launch passes, or None if that is not known.
    """
    program, target, counts, header = request
    compiled = compiler_with(header).compile(arguments.translation_unit(program, target), program, target)
    parameters = arguments.read_parameters(compiled.binary, program)
    for symbol, kinds, count in zip(compiled.symbols, parameters, counts, strict=True):
        facts = code_object.kernel_metadata(compiled.binary, symbol)
        declared = [each for each in facts[".args"] if not each[".value_kind"].startswith("hidden_")]
        assert [packed(kind) for kind in kinds] == [(each[".value_kind"], each[".size"]) for each in declared], symbol
        assert facts[".wavefront_size"] == target.wave, symbol
        assert count in (None, len(declared)), symbol


def packed(kind):
    """Returns what we pass for a parameter, in a code object's terms."""
    if kind.startswith("*"):
        return "global_buffer", 8
    return "by_value", len(arguments.pack_value(Argument("x", "x", value=1), kind))
