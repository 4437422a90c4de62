"""doctor on one server, with one set of faults after another. Each mend is run as printed."""

import ast
import json
import shlex
import zipfile

import pytest

from rig.support import make_message, wait_for
from tests.setup import faults
from tests.setup.by_hand import SERVE, fetch_deploy, follow
from tests.setup.host import RELEASES, Host

# The real command, which also tells where in the source each finding was made.
TRACED = """
import json, os, sys
from spamnb.cli.main import main
from spamnb.setup import doctor, probes

def traced(*fields, make=probes.Finding):
    caller = sys._getframe(2)
    place = os.path.basename(caller.f_code.co_filename), caller.f_lineno
    print(json.dumps({"made": fields[0] + fields[2], "at": place}), flush=True)
    return make(*fields)

probes.Finding = traced
sys.argv = ["/usr/local/bin/spamnb", "doctor", "--json"]
main()
"""
NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups --reset-env"


def places_with_a_mend(wheel):
    """Each call that makes such a finding, as its file, its lines and its text."""
    for path in zipfile.Path(wheel, "spamnb/setup/").iterdir():
        for node in ast.walk(ast.parse(path.read_bytes() if path.suffix == ".py" else "")):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("failed", "warning"):
                mend = [*node.args[2:], *(each.value for each in node.keywords)]
                if mend and ast.unparse(mend[-1]) != "None":
                    yield path.name, range(node.lineno, node.end_lineno + 1), ast.unparse(node)


class Clinic:
    def __init__(self, host):
        self.host, self.mended, self._done = host, set(), {}

    def examine(self, prefix=""):
        printed = self.host.run(f"{prefix} /opt/spamnb/bin/python -c {shlex.quote(TRACED)}", None)
        lines = [json.loads(line) for line in printed.splitlines()]
        places = {each["made"]: tuple(each["at"]) for each in lines if "made" in each}
        findings = (each for each in lines if each.get("status", "ok") != "ok")
        return [each | {"at": places.get(each["check"] + each["detail"])} for each in findings]

    def shell(self, line, editing=""):
        """The host has no editor and no sudo. What is started in the background stays."""
        shims = f'{faults.NAMES}\nsudo() {{ "$@"; }}\neditor() {{ F=$1; {editing or "false"}; }}'
        script = shlex.quote(f"{shims}\n{line}\ncode=$?; echo $! >/tmp/last; exit $code")
        self.host.run(f"yes | sh -c {script} >/tmp/said 2>&1 || {{ cat /tmp/said; false; }}")

    def treat_until(self, name):
        """Each round builds on the server that the one before has left."""
        for each in faults.ROUNDS:
            if each not in self._done:
                self._done[each] = None
                self._treat(faults.ROUNDS[each])
            if each == name:
                return

    def _treat(self, cases):
        try:
            for case in cases:
                self.shell(case.fault)
            found = []

            def all_found():
                found[:] = self.examine(NOBODY * cases[0].without_root)
                print(*found, sep="\n")
                return all(any(map(case.is_named_by, found)) for case in cases)

            wait_for(all_found, 30)
            chosen = [(case, next(filter(case.is_named_by, found))) for case in cases]
            for mend, editing in dict.fromkeys(case.mend_in(each) for case, each in chosen):
                self.shell(mend, editing)

            def all_gone():
                print("Then:", *(left := self.examine()), sep="\n")
                return not any(case.is_named_by(each) for case in cases for each in left)

            wait_for(all_gone, 30)
            self.mended |= {finding["at"] for _, finding in chosen}
        finally:
            for case in cases:
                self.shell(case.then)


@pytest.fixture(scope="module")
def clinic(wheel):
    with Host(RELEASES[1], wheel) as host:
        host.start_mail()
        host.run("sed -i '/^smtp *inet/s/^/#/' /etc/postfix/master.cf")
        fetch_deploy(host)
        follow(host, "Install the service", "After the queue")
        follow(host, "File spam in Junk", "Learn from moves")
        host.reload_postfix()
        host.run("rm /etc/systemd/system/spamnb-watch.service")
        host.start(SERVE)
        faults.provide(host)
        host.wait_for_port(10025)
        host.wait_for_port(10026)
        yield Clinic(host)


def test_the_recipes_give_a_server_that_files_spam_and_passes(clinic):
    findings = clinic.host.json("spamnb doctor")
    passed = {each["check"] for each in findings if each["status"] == "ok"}
    assert passed >= {"permissions", "next hop", "GTUBE", "Postfix", "Dovecot", "learning"}
    [warning] = (each for each in findings if each["status"] != "ok")
    assert ("what users send" in warning["detail"], warning["mend"]) == (True, "spamnb setup")
    spam = make_message("spam", 1000)
    clinic.host.send(spam)
    assert clinic.host.delivered(spam)[0] == "Junk"


def test_without_root_it_does_not_advise_replacing_the_model(clinic):
    assert {each["mend"] for each in clinic.examine(NOBODY)} - {None} == {"sudo spamnb doctor"}


@pytest.mark.parametrize("name", faults.ROUNDS)
def test_each_mend_makes_its_finding_go(clinic, name):
    clinic.treat_until(name)


def test_no_mend_is_left_untried(clinic):
    clinic.treat_until(None)
    untried = [
        call
        for name, lines, call in places_with_a_mend(clinic.host.wheel)
        if not any((name, line) in clinic.mended for line in lines)
    ]
    excused = [call for call in untried if any(words in call for words in faults.BEYOND_THIS_HOST)]
    missing = "\n".join(call for call in untried if call not in excused)
    assert not missing, f"Add a case to faults.py for each of these:\n{missing}"
    assert len(excused) == len(faults.BEYOND_THIS_HOST)
