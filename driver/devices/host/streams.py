"""Which pieces of a launcher's work must follow which, by its streams, its events and its waits.

A set of steps is an integer with a bit for each. Bit 0 stands for the work that the caller had queued before the call.
"""

from collections import defaultdict

DEFAULT_STREAM = 0
GIVEN_STREAM = 3
"""The one that a launcher is passed. The runtimes give the numbers below it to streams of their own."""
_CALLERS_WORK = 1


class Ordering:
    def __init__(self, callers_stream: int | None, non_blocking: set[int]) -> None:
        """Without a stream, the caller is taken to wait for the whole device before the call and after it.

        `non_blocking` are the streams that the default stream neither waits for nor holds up.
        """
        self._callers_stream = callers_stream
        self._non_blocking = non_blocking
        self._before: list[int] = []
        """For each step, all that must come before it."""
        self._queued: dict[int, int] = defaultdict(int)
        self._events: dict[int, int] = {}
        self._awaited = 0
        """All that the host has waited for."""
        self._done = _CALLERS_WORK
        if callers_stream is None:
            self._awaited = _CALLERS_WORK
        else:
            self._queued[callers_stream] = _CALLERS_WORK

    def add_step(self, stream: int) -> None:
        before = self.ahead_in(stream)
        self._queued[stream] = before | _bit(len(self._before))
        self._before.append(before)

    def ahead_in(self, stream: int) -> int:
        """Returns all that would come before a step that is queued in the stream now."""
        ahead = self._awaited | self._queued[stream]
        if stream == DEFAULT_STREAM:
            for other, steps in self._queued.items():
                if other not in self._non_blocking:
                    ahead |= steps
        elif stream not in self._non_blocking:
            ahead |= self._queued[DEFAULT_STREAM]
        return ahead

    def record_event(self, event: int, stream: int) -> None:
        self._events[event] = self._queued[stream] = self.ahead_in(stream)

    def follow_event(self, stream: int, event: int) -> None:
        self._queued[stream] |= self._events.get(event, 0)

    def wait_for_stream(self, stream: int) -> None:
        self._awaited = self.ahead_in(stream)

    def wait_for_event(self, event: int) -> None:
        self._awaited |= self._events.get(event, 0)

    def wait_for_device(self) -> None:
        self._awaited = self.everything

    @property
    def everything(self) -> int:
        return _bit(len(self._before)) - 1

    def follows_caller(self, step: int) -> bool:
        """Returns whether the caller's inputs are certain to be ready when the step starts."""
        return bool(self._before[step] & _CALLERS_WORK)

    def precedes_caller(self, step: int) -> bool:
        """Returns whether the step is certain to have ended when the caller's next work starts."""
        return self._callers_stream is None or bool(self.ahead_in(self._callers_stream) & _bit(step))

    def take(self, steps: int) -> list[int]:
        """Returns those of the steps that were not taken before, in an order in which a device may run them.

        Wherever there is a choice, the step that was queued last runs first. So a wait that is missing shows.
        """
        order = []
        waiting = [steps]
        path: list[int] = []
        while waiting:
            step = _latest(waiting[-1] & ~self._done)
            if step is not None:
                path.append(step)
                waiting.append(self._before[step])
                continue
            waiting.pop()
            if path:
                order.append(path.pop())
                self._done |= _bit(order[-1])
        return order

    def overtaken_by(self, step: int) -> int | None:
        """Returns the latest step that was queued before this one and need not run before it, if there is one."""
        return _latest((_bit(step) - 1) & ~self._before[step] & ~_CALLERS_WORK)


def _bit(step: int) -> int:
    return 2 << step


def _latest(steps: int) -> int | None:
    return steps.bit_length() - 2 if steps else None
