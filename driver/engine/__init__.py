"""Running cases: matching kernels to problems, workers, judging, timing and checking. Prints nothing."""
