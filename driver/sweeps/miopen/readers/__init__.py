"""A file for each operator. Each has READERS: a Reader for every command of MIOpenDriver that the operator runs.

A log keeps MIOpenDriver's meanings and defaults, whatever hipdriver's own flags become.
"""
