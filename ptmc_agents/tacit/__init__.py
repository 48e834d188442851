"""PTMC: pre-training, the tacit model, hand-over and the constraint."""
