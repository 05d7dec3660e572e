"""Stand-ins for PyTorch's streams and events. Work is done at once, and they only record who has waited for what."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import torch


class Stream:
    caller: ClassVar["Stream"]
    """The stream on which the function is called, and on which its results are used."""
    current: ClassVar["Stream"]
    used: ClassVar[set["Stream"]] = set()
    cuda_stream = 0
    device = torch.device("cuda", 0)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.follows: Counter[Stream] = Counter()
        """For each stream, how much of its work is done before this one's next starts."""

    def __enter__(self) -> Self:
        self._outer = Stream.current
        set_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        set_stream(self._outer)

    def add_work(self) -> None:
        self.follows[self] += 1
        Stream.used.add(self)

    def wait_stream(self, stream: "Stream") -> None:
        self.follows |= stream.follows

    def wait_event(self, event: "Event") -> None:
        self.follows |= event.follows

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def synchronize(self) -> None:
        Stream.caller.wait_stream(self)

    def query(self) -> bool:
        self.synchronize()
        return True


class Event:
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.follows: Counter[Stream] = Counter()

    def record(self, stream: Stream | None = None) -> None:
        self.follows = Counter((stream or Stream.current).follows)

    def wait(self, stream: Stream | None = None) -> None:
        (stream or Stream.current).wait_event(self)

    def synchronize(self) -> None:
        Stream.caller.wait_event(self)

    def query(self) -> bool:
        self.synchronize()
        return True


Stream.caller = Stream.current = Stream()


def set_stream(stream: Stream) -> None:
    Stream.current = stream


@contextlib.contextmanager
def on_stream(stream: Stream | None) -> Iterator[None]:
    with stream or Stream.current:
        yield


def synchronize(device: Any = None) -> None:
    """Waits for every stream."""
    for stream in Stream.used:
        stream.synchronize()
    Stream.used.clear()


def finish() -> bool:
    """Ends a call. Returns whether the caller's stream comes after all its work."""
    is_joined = all(Stream.caller.follows[stream] >= stream.follows[stream] for stream in Stream.used)
    Stream.used.clear()
    Stream.caller.follows.clear()
    set_stream(Stream.caller)
    return is_joined
