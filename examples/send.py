"""Sends a message file to a relay on this machine: send.py PORT FILE."""

import smtplib
import sys
from pathlib import Path

if len(sys.argv) != 3:
    sys.exit(__doc__)
message = b"".join(line + b"\r\n" for line in Path(sys.argv[2]).read_bytes().splitlines())
try:
    with smtplib.SMTP("127.0.0.1", int(sys.argv[1]), local_hostname="localhost") as relay:
        relay.sendmail("sender@example.org", ["you@example.net"], message)
except OSError as error:
    sys.exit(f"The relay on port {sys.argv[1]} did not take the message: {error}")
print("The relay took the message.")
