"""Error measures, cross-validation and plots."""
