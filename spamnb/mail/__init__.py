"""Bytes to headers and parts, a message's identity, and header edits. No I/O."""
