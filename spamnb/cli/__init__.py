"""The command line. Each command parses its options, calls the packages below, and prints."""

import gc

# Imports and messages make many containers and hardly any cycles. Set here, before click loads.
gc.set_threshold(100_000)
