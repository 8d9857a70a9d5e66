"""One claim per file. Each has `run(session)`, which returns its verdicts."""
