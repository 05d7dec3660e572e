"""Where cases run: worker processes on this machine, or a Dask cluster. Their outcomes become verdicts here."""
