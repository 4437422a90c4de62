"""Tokens to a fit, and a fit and tokens to odds. No I/O, and nothing of mail."""
