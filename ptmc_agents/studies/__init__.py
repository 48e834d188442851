"""`ptmc sweep`: a study file becomes jobs, which run here or on Ray. docs/studies.md describes it."""
