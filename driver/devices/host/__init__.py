"""Running a launcher's host code against a runtime that only records. Any device can then replay the record."""
