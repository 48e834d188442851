"""The environments of the smac and smacv2 packages, under their own rules, behind our batched interface."""
