"""The order of the steps under systemd, and the way back from a failure."""

import pytest

# No systemd can run in the host, so this records what it is asked.
SYSTEMCTL = '#!/bin/sh\necho "$* $(grep -c spamnb /etc/postfix/master.cf)" >>/tmp/systemctl\n'


def test_the_services_run_whenever_postfix_asks_them(host):
    host.add_program("systemctl", SYSTEMCTL)
    host.run("mkdir -p /run/systemd/system")
    # A masked unit is a link to /dev/null. This one leads to a folder, which no mistake can harm.
    host.run("ln -s /mnt /etc/systemd/system/spamnb-web.service")
    assert "systemctl restart spamnb\n" in host.run("spamnb setup --yes", code=1)
    host.run("spamnb setup --undo --yes")
    calls = [line.split() for line in host.path("/tmp/systemctl").read_text().splitlines()]
    calls = [call for call in calls if not call[0].startswith("is-")]
    verbs = ["daemon-reload", "enable", "restart", "disable", "daemon-reload"]
    assert [(call[0], call[-1]) for call in calls] == [(verb, "0") for verb in verbs]
    names = ["spamnb.service", "spamnb-move.service", "spamnb-watch.service"]
    # Only its timer may start the digest.
    assert calls[2][1:-1] == [*names, "spamnb-digest.timer"]
    assert calls[3][2:-1] == [*names, "spamnb-digest.service", "spamnb-digest.timer"]


@pytest.mark.parametrize(
    ("trouble", "code"), [("echo no good >&2; exit 1", 2), ("kill $PPID; exit", 130)]
)
def test_a_failure_at_the_last_step_puts_everything_back(host, trouble, code):
    script = f'#!/bin/sh\nif [ $1 = check ]; then {trouble}; fi\nexec /usr/sbin/postfix "$@"\n'
    host.add_program("postfix", script)
    before = host.snapshot()
    printed = host.run("spamnb setup --yes", code)
    assert "taken back" in printed
    assert ("`postfix check` failed: no good" in printed) == (code == 2)
    assert host.snapshot() == before
    host.run("id spamnb || test -e /var/lib/spamnb", code=1)


def test_postfix_is_not_told_to_ask_a_filter_that_cannot_start(host):
    host.run("mkdir /etc/spamnb && echo 'tls_cert = \"/gone.pem\"' >/etc/spamnb/spamnb.toml")
    before = host.snapshot()
    assert "/gone.pem" in host.run("spamnb setup --yes", code=2).splitlines()[-1]
    assert host.snapshot() == before
