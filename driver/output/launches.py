"""--verbose and --explain: how a case is launched, and why a kernel was passed over."""

from collections.abc import Iterator, Sequence

from ..core.case import Case
from ..core.parsing import show_number


def describe_launches(case: Case) -> Iterator[str]:
    """Yields each launch of the case, with its arguments."""
    plan = case.plan
    if plan is None:
        return
    entries = plan.program.entries if plan.program else plan.own_entries()
    buffers = {
        buffer.name: f"{buffer.name}: {' x '.join(map(str, buffer.shape))} {buffer.dtype}"
        for buffer in case.problem.buffers()
    }
    buffers["workspace"] = f"workspace: {plan.workspace} bytes"
    for launch in plan.launches:
        yield f"launch {entries[launch.entry]} of {case.subject.name}"
        yield f"  grid {launch.grid}, block {launch.block}, {launch.shared} bytes of dynamic shared memory"
        for argument in launch.arguments:
            described = buffers[argument.buffer] if argument.buffer else argument.text
            pointer = f"<{described}>" if described else "null"
            if argument.offset:
                pointer += f" + {argument.offset} bytes"
            value = pointer if argument.value is None else show_number(argument.value)
            yield "  " + f"{argument.declared} {argument.name} = {value}".lstrip()


def describe_refusals(refused: Sequence[Case]) -> Iterator[str]:
    for case in refused:
        yield f"{case.subject.name} does not apply to {case.problem}: {case.refusal}"
