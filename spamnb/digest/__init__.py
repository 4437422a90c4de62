"""The mail that tells each person what was junked for them.

`junked` finds it, `letter` words it with a stranger's text made `inert`, and `mailing` sends each
digest once. It may use `users`, `history`, `sending` and all below them.
"""
