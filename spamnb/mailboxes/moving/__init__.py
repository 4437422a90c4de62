"""The one place that moves delivered mail, and only between the inbox and Junk.

`mover` follows the requests of `history.moves`, and turns each into an `order`. That is carried
out through `dovecot` or `imap`. `service` keeps the right to do so apart from the store.
"""
