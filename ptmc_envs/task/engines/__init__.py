"""Running outside engines: worker processes, time-outs and restarts."""
