"""Many problems from few words: ranges, tables, and other tools' command lines."""
