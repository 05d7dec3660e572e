"""Inside a worker: making data, placing it, running the subject, judging and timing."""
