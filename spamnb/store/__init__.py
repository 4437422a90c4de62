"""Keeps the ledger of lessons and the fit that is derived from it."""
