"""Compiling with a vendor's real compiler, for a GPU that need not be here."""

from dataclasses import replace

from ...core.errors import CompileError, UnavailableError, UnsupportedError
from ...core.operator import Operator
from ...core.plan import Program
from ...core.subject import Refusal, Subject
from ...core.target import Target, gpu_target
from ...devices import inspect_program, with_installed_compiler
from ...devices.gpu.runtime import UnknownArchitectureError
from .runner import Runner
from .worker import WorkerLost

_EMPTY_KERNEL = Program("an empty kernel", "__global__ void nothing() {}", ("nothing",))


def compilable_target(runner: Runner, target: Target) -> Target:
    """Returns the target with the installed compiler's version, once that compiler has built an empty kernel for it.

    Raises UnknownArchitectureError if the compiler does not know the architecture, and another UnavailableError if
    it is missing or does not work.
    """
    try:
        target = runner.call(with_installed_compiler, target)
    except WorkerLost as lost:
        raise UnavailableError(f"the compiler for {target.arch} crashed as it was loaded ({lost.how})") from None
    try:
        runner.call(inspect_program, (_EMPTY_KERNEL, target, False))
    except WorkerLost:  # hiprtc 6 crashes on an architecture that it does not know.
        raise UnknownArchitectureError(target.compiler, target.arch) from None
    except CompileError as error:  # No kernel is to blame for this.
        raise UnavailableError(str(error)) from None
    return target


def compile_for_arch(runner: Runner, subject: Subject, problem: Operator, arch: str) -> None:
    """Compiles the subject, as it would run this problem, with the vendor's real compiler for `arch`.

    Raises CompileError if that compiler refuses it. Raises UnavailableError, with the reason, if the compiler is not
    installed, does not know the architecture or crashes, or if the subject does not take the problem there.
    """
    on_gpu = replace(subject, target=compilable_target(runner, gpu_target(arch)))
    plan = on_gpu.plan(problem)
    if isinstance(plan, Refusal):
        raise UnsupportedError(str(plan))
    try:
        if plan.program:
            runner.call(inspect_program, (plan.program, on_gpu.target, False))
    except WorkerLost as lost:
        raise compiler_crash(on_gpu, lost) from None


def compiler_crash(subject: Subject, lost: WorkerLost) -> UnavailableError:
    """Returns the error for a worker that died while it compiled the subject."""
    if lost.code is None:
        return UnavailableError(f"{subject.target.compiler} did not finish compiling {subject.name}")
    return UnavailableError(f"{subject.target.compiler} crashed on {subject.name} ({lost.how})")
