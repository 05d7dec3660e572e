"""The probes aimed at an attention kernel's own faults: tiles of keys, the mask's edge, heads, scales and long rows."""

from collections.abc import Iterator

from ...core.probe import Change, Probe, setting
from ...data.generators import Rng, pick

_KEY_TILE = 128
"""The longest of the usual tiles of keys. A launch does not show a kernel's own."""
_NARROW = 16
"""The head_dim of probes that are about something else."""
_HEADS = ((2, 6, 2), (1, 6, 3), (3, 2, 2), (2, 4, 1), (1, 16, 2), (1, 7, 1))
"""batch, heads and kv_heads."""
_SCALES = (1.0, 0.3, 2.0**-6)
_STRICT_SCALES = (0.0, -0.25)


def aimed(query_tile: int, strict: bool) -> Iterator[Probe]:
    """Yields the probes, each with and without the causal mask. A kernel gets those that it takes."""
    for causal in (False, True):
        mask = (setting(causal=causal),)
        yield from _promised(query_tile, mask)
        yield from _lengths(query_tile, mask)
        for batch, heads, kv_heads in _HEADS:
            for seq_q, seq_k in ((1, 19), (5, 7)):
                yield Probe(_sizes(seq_q, seq_k, _NARROW, batch, heads, kv_heads), mask, data=("sparse",))
        for head_dim in (32, 64, 80, 96, 128, 256):
            yield Probe(_sizes(9, 37, head_dim, heads=2), mask, data=("sparse", "peak"))
        for scale in _SCALES + _STRICT_SCALES if strict else _SCALES:
            yield Probe(_sizes(5, 70), (*mask, setting(scale=scale)), data=("sparse", "rising"))
        if strict:
            yield Probe(_sizes(3, 0), mask)
            yield Probe(_sizes(0, 3), mask)


def random_changes(rng: Rng) -> tuple[Change, ...]:
    """Returns the causal mask for half of the problems, and another scale for some."""
    mask = setting(causal=bool(rng.integers(2)))
    return (mask, setting(scale=pick(rng, _SCALES))) if rng.random() < 0.25 else (mask,)


def _promised(query_tile: int, mask: tuple[Change, ...]) -> Iterator[Probe]:
    """Yields the probes that the report names if they do not run. Each is long in one way only, and so is cheap."""

    def probe(
        sizes: dict[str, int], data: str, purpose: str, focus: str = "seq_k", *, sanitized: bool = False
    ) -> Probe:
        return Probe(sizes, mask, (data,), purpose, focus=focus, needs_sanitizer=sanitized)

    yield probe(_sizes(5, 2 * _KEY_TILE + 7, 128), "peak", "three tiles of keys at a head_dim of 128", sanitized=True)
    queries = _sizes(query_tile + 3, min(query_tile, 32) + 9, 128)
    yield probe(queries, "sparse", "two tiles of queries at a head_dim of 128", "seq_q", sanitized=True)
    yield probe(_sizes(3, 5, batch=2, heads=4, kv_heads=2), "sparse", "several batches and heads", "heads")
    # A purpose pays for one data set only, so each has a length of its own.
    yield probe(_sizes(5, _KEY_TILE + 13), "masked", "scores beyond a finite mask")
    yield probe(_sizes(5, 21), "offset", "scores far from 0")
    yield probe(_sizes(4, 2, 32), "sink", "the rounding of o")
    yield probe(_sizes(2, 4 * _KEY_TILE + 9, 128), "sparse", "each key of a row of 500")
    yield probe(_sizes(4, 8 * _KEY_TILE + 3, 32), "sink", "a narrow sum over 1,000 keys")
    yield probe(_sizes(4, 32 * _KEY_TILE + 5, 32), "sink", "a narrow sum over 4,000 keys")


def _lengths(query_tile: int, mask: tuple[Change, ...]) -> Iterator[Probe]:
    # The mask's edge meets the corners of tiles, and passes just beside them.
    for length in (16, 33, 64, 130, 2 * query_tile + 1):
        for further_keys in (0, 1, -1, 31, 64):
            yield Probe(_sizes(length, length + further_keys), mask, data=("peak", "sparse"))
    # Whole tiles of queries see no key.
    yield Probe(_sizes(2 * query_tile + 5, 3), mask, data=("sparse", "masked"))
    yield Probe(_sizes(query_tile + 7, query_tile + 40, _NARROW, batch=2, heads=4, kv_heads=2), mask, data=("sparse",))
    # Decoding takes paths of its own, which split the keys.
    for seq_k in (64, 257, 512, 1027, 2100, 8200):
        yield Probe(_sizes(1, seq_k, 64, heads=4, kv_heads=2), mask, data=("sparse", "masked", "rising", "sink"))
    for seq_k in (1033, 4099):
        yield Probe(_sizes(1, seq_k, 128, heads=2, kv_heads=2), mask, data=("sparse",))
    yield Probe(_sizes(4, 128 * _KEY_TILE + 3, 32), mask, data=("sink",))


def _sizes(
    seq_q: int, seq_k: int, head_dim: int = _NARROW, batch: int = 1, heads: int = 1, kv_heads: int = 1
) -> dict[str, int]:
    return {"batch": batch, "heads": heads, "kv_heads": kv_heads, "seq_q": seq_q, "seq_k": seq_k, "head_dim": head_dim}
