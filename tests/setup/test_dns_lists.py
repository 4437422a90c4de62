"""setup offers the DNS lists, and doctor tests them."""

import tomllib

import pytest
from click.testing import CliRunner

from rig.dns_server import DnsServer
from spamnb.cli.commands.setup import _choose_lists
from tests.verify.lists import KEY

CONFIG = "/etc/spamnb/spamnb.toml"


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ("\n", {}),
        ("y\n\n", {"dns_list": ["spamcop", "surbl", "uribl"]}),
        ("y\nspamhaus-dbl\n\n", {"dns_list": ["spamhaus-dbl"], "spamhaus_key": None}),
        (f"y\nspamhaus-dbl\n{KEY}\n", {"dns_list": ["spamhaus-dbl"], "spamhaus_key": KEY}),
    ],
)
def test_the_offer_is_declined_by_default_and_hides_a_typed_key(answers, expected):
    with CliRunner().isolation(answers) as (_, _, shown):
        assert _choose_lists(has_key=False) == expected
        assert KEY.encode() not in shown.getvalue()


def test_lists_stay_off_unless_they_are_chosen(host):
    host.start_mail()
    assert "spamnb setup --dns-list" in " ".join(host.run("spamnb setup --yes").split())
    assert "dns_list" not in tomllib.loads(host.path(CONFIG).read_text())
    assert not [each for each in host.dns.queries() if not each.startswith("spamnb-")]


def test_lists_are_offered_at_a_terminal_and_the_key_is_never_shown(host):
    host.start_mail()
    records = [f"host-record=2.0.0.127.{KEY}.zen.dq.spamhaus.net,127.0.0.2"]
    with host.network(), DnsServer({}, records) as dns:
        command = f"spamnb setup --resolver {dns.address} --spamhaus-key {KEY}"
        terminal = f"import pty; pty.spawn({command.split()})"
        answers = "y\nspamhaus\nspamhaus-zen, surbl\n\ny\n"
        printed = host.run(f'python3 -c "{terminal}"', stdin=answers)
        assert "non-commercial" in printed and "expected spamhaus-zen" in printed
        config = host.path(CONFIG)
        assert tomllib.loads(config.read_text())["dns_list"] == ["spamhaus-zen", "surbl"]
        assert config.stat().st_mode & 0o777 == 0o640
        found = [each for each in host.json("spamnb doctor", code=1) if each["check"] == "DNS list"]
        assert [each["status"] for each in found] == ["ok", "failed"]
        assert KEY not in printed + str(found) + host.run("spamnb setup --undo --dry-run")
