"""PTMC ("Leveraging Pre-trained Tacit Model for Efficient Multi-Agent Coordination"), the whole method.

Pre-train a tacit model on the tacit reward (`pretraining`, `stopping`), copy it into the actor (`method`),
and train with the gated constraint of Eq. 9 (`constraint`). `tutor` and `plus` are our own use of the same
model. docs/algorithms.md lists what the paper leaves open, and what we chose.
"""
