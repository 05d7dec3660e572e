"""References that are written in PyTorch. Importing any file here imports PyTorch.

The bounds come from the rules of `refs.derived`, as those of a NumPy reference do. PyTorch itself reduces each call to
ATen operations, and each of those is written here in NumPy.

- `tensors`: the tensor that a reference gets, whose storage is an array with an error radius.
- `calls`: running a reference, and what must be settled before PyTorch's dispatcher sees a call.
- `operations`: carrying out one ATen operation.
- `table`: how an operation finds its rule.
- `elementwise`, `reductions`, `movement`, `layers`, `windows`: the rules.
- `plain`: running a method on ordinary float64 tensors, where no bound is derived.
"""
