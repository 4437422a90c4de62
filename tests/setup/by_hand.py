"""Installs spamnb on a host as the recipes of a release say."""

import re
import shutil

from rig.support import ROOT

RECIPES = (ROOT / "docs/recipes.md").read_text()
CONFIG = "/etc/spamnb/spamnb.toml"
SERVE = (
    "setpriv --reuid=spamnb --regid=spamnb --init-groups --reset-env "
    f"/usr/local/bin/spamnb serve --config {CONFIG}"
)
# The host has no systemd, no editor and no network.
PRELUDE = """\
set -e
cd /tmp
systemctl() { :; }; editor() { :; }; alias apt-get=:
"""


def commands_under(heading):
    return re.search(rf"(?s)# {heading}\n.*?```sh\n(.*?)```", RECIPES)[1]


def fetch_deploy(host, version=None):
    """Put the files of that release, or today's, in /tmp/deploy."""
    host.run("rm -rf /tmp/deploy")
    if version:
        archive = ROOT / f"tests/fixtures/deploy-{version}.tar.xz"
        shutil.unpack_archive(archive, host.path("/tmp"))
    else:
        shutil.copytree(ROOT / "deploy", host.path("/tmp/deploy"))


def follow(host, *headings):
    """Every release had these commands, but 0.1.0 had no folder for each Dovecot."""
    folder = {"bookworm": "/2.3/", "trixie": "/2.4/"}[host.release]
    folder = folder if host.path(f"/tmp/deploy/dovecot{folder}").exists() else "/"
    host.run(PRELUDE + "".join(map(commands_under, headings)).replace("/2.3/", folder))
