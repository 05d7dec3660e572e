"""MIOpenDriver's command lines. `readers` has a file for each operator, which serves logs and our own command line."""
