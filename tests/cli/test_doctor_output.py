import subprocess
import sys

SHOW = """
import sys
from spamnb.cli.commands.doctor import show
from spamnb.setup.probes import Finding
sys.stdin.read()
sys.exit(not show([Finding("relay", status, "x" * 9000) for status in ("ok", "failed")]))
"""


def test_a_failure_counts_though_nobody_reads_of_it():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SHOW], **pipes) as process:
        process.stdout.close()
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)
