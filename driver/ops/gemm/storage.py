"""How a batch of matrices lies in memory."""

from typing import NamedTuple


class Storage(NamedTuple):
    """A matrix is stored as lines: its rows, or its columns. All figures count elements."""

    rows: int
    columns: int
    """These two are of op(matrix), that is after any transpose."""
    by_columns: bool
    lines: int
    line_length: int
    ld: int
    """From one line to the next."""
    stride: int
    """From one matrix of the batch to the next."""

    @classmethod
    def of(cls, rows: int, columns: int, by_columns: bool, ld: int | None, stride: int | None) -> "Storage":
        """Returns the storage with this leading dimension and stride. None stands for packed."""
        lines, line_length = (columns, rows) if by_columns else (rows, columns)
        ld = ld or max(line_length, 1)
        return cls(rows, columns, by_columns, lines, line_length, ld, lines * ld if stride is None else stride)

    @property
    def padding(self) -> int:
        """The room after each line."""
        return self.ld - self.line_length

    @property
    def packed_stride(self) -> int:
        return self.lines * self.ld

    @property
    def gap(self) -> int:
        """The room after each matrix. It is negative where matrices overlap or interleave."""
        return self.stride - self.packed_stride

    @property
    def strides(self) -> tuple[int, int, int]:
        """The steps along the batch, the rows and the columns."""
        return (self.stride, 1, self.ld) if self.by_columns else (self.stride, self.ld, 1)
