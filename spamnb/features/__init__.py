"""Turns a parsed message into tokens. No I/O."""
