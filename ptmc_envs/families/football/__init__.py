"""Google Research Football, with the observations, rewards and endings of CDS (Li et al. 2021)."""
