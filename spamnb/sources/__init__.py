"""Reads raw messages from Maildirs, mboxes, folders and standard input."""
