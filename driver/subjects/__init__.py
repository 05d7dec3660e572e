"""The kinds of thing under test: a file for each, or a folder. `finding` says which kind a name stands for."""
