"""Finding the kernels that g++ miscompiles under -ftrivial-auto-var-init.

With that flag, g++ clears the padding of an initialised struct. If the padding follows an array of structs that is
longer than 64 bytes, g++ 12.2 clears a live member instead. The fault shows in its dump of the lowered code.
"""

import re

DUMP_FLAG = "-fdump-tree-lower="

_LOOP_THEN_STORE = re.compile(
    r"(?P<cursor>D\.\d+) = &(?P<variable>[\w.]+)(?: \+ \d+)?;\n"  # The loop over the array's elements,
    r"(?:.*\n){1,60}?"
    r" *if \((?P=cursor) != \w+\) goto <D\.\d+>; else goto <D\.\d+>;\n *<D\.\d+>:\n"
    r"(?: *\w+ = .*\n){0,2}? *MEM.*&(?P=variable)\b.* = "  # and the clearing of what comes after it.
)


def may_clear_live_data(dump: str) -> bool:
    """Returns whether padding is cleared after such an array, in a variable that has its values already."""
    for function in dump.split("\n;; Function "):
        for match in _LOOP_THEN_STORE.finditer(function):
            if f" {match['variable']} = .DEFERRED_INIT" not in function:
                return True
    return False
