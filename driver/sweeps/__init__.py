"""Many problems from few words: lists and ranges of sizes."""
