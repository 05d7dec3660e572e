"""Results as tables for people, and as files for programs."""

from .files import CsvWriter, JsonLinesWriter, MarkdownWriter
from .junit import JunitWriter
from .miopen import MiopenWriter
from .table import TableWriter
from .writer import Writer

WRITERS: dict[str, type[Writer]] = {
    "table": TableWriter,
    "jsonl": JsonLinesWriter,
    "csv": CsvWriter,
    "junit": JunitWriter,
    "markdown": MarkdownWriter,
    "miopen": MiopenWriter,
}
SUFFIXES = {".txt": "table", ".jsonl": "jsonl", ".csv": "csv", ".xml": "junit", ".md": "markdown"}
