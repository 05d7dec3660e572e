"""Error bounds derived from a plain NumPy reference, by running it on arrays that carry an error radius.

docs/numerics.md gives the rules and their reasons. The files of this package:

- `derivation`: one run of a reference, from its inputs to what a kernel must store.
- `bounded`, `dispatch`, `results`, `context`, `axes`: the array, how a NumPy call finds its rule, and what rules share.
- `arithmetic`, `elementary`, `steps`, `selection`, `sums`, `products`, `movement`, `indexing`, `creation`: the rules.
- `stand_ins`: how `np.zeros` and `np.array` come to make such arrays inside a reference.
- `numbers`: how arithmetic on the problem's numbers keeps a radius.
"""

# Importing a file of rules registers them.
from . import arithmetic, creation, indexing, movement, products, selection, sums  # noqa: F401
from .context import NoRuleError
from .derivation import Derivation
from .elementary import erf
from .selection import either
from .steps import may_round

__all__ = ["Derivation", "NoRuleError", "either", "erf", "may_round"]
