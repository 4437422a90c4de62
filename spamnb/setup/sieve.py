"""Our files for Dovecot, merged with the scripts, plugins and folders that the site has."""

import re
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from spamnb.setup.changes import File
from spamnb.setup.dovecot import Dovecot, Values
from spamnb.setup.recipes import recipe, value_in
from spamnb.setup.system import UnsureError

HOOK = "spamnb-learn"
JUNK_SCRIPT, LEARN_SCRIPT = "junk.sieve", "learn.sieve"
_USUAL_FOLDER = "/etc/dovecot/spamnb"
_UNITS = {"": 0, "b": 0, "k": 10, "m": 20, "g": 30, "t": 40}


def junk_folder(values: Values) -> tuple[str, str, str]:
    """The section of the inbox's namespace, its prefix, and the name of its folder for spam."""
    spaces = [key[0] for key, value in values.items() if key[1:] == ("inbox",) and value == "yes"]
    if not spaces:
        raise UnsureError("Dovecot has no namespace with `inbox = yes`", "Dovecot")
    marked = [
        key[1]
        for key, value in values.items()
        if key[0] == spaces[0] and key[2:] == ("special_use",) and "\\junk" in value.lower()
    ]
    # Debian marks Junk but does not create it, so a folder that the site creates comes first.
    marked.sort(key=lambda mailbox: values.get((spaces[0], mailbox, "auto"), "no") == "no")
    name = marked[0].removeprefix("mailbox ") if marked else "Junk"
    return spaces[0], values.get((spaces[0], "prefix"), ""), name


def free_slot(dovecot: Dovecot) -> str:
    """Dovecot 2.3 reads numbered settings only up to the first gap."""
    slots = (f"sieve_before{number if number > 1 else ''}" for number in count(1))
    return next(slot for slot in slots if ("plugin", slot) not in {*dovecot.lmtp, *dovecot.lda})


def junk_files(dovecot: Dovecot, header_prefix: str) -> dict[Path, File]:
    namespace, prefix, name = junk_folder(dovecot.lmtp)
    config = recipe(
        f"dovecot/{dovecot.version}/95-spamnb-junk.conf",
        {
            _USUAL_FOLDER: dovecot.folder,
            "namespace inbox": namespace,
            "mailbox Junk": f"mailbox {_quoted(name)}",
            "sieve_before": free_slot(dovecot),
        },
    )
    script = recipe(
        f"dovecot/{JUNK_SCRIPT}", {'"Junk"': _quoted(prefix + name), "X-Spam": header_prefix}
    )
    return {
        dovecot.folder / "95-spamnb-junk.conf": File(config),
        dovecot.folder / JUNK_SCRIPT: File(script),
    }


def learn_files(dovecot: Dovecot, paths: Mapping[str, object]) -> dict[Path, File]:
    """`paths` maps the usual places of the program and its config to this host's."""
    site = dovecot.imap
    programs = Path(site.text("sieve_pipe_bin_dir") or dovecot.folder)
    slots = (f"imapsieve_mailbox{number}" for number in count(1))
    config = recipe(
        f"dovecot/{dovecot.version}/95-spamnb-learn.conf",
        {
            _USUAL_FOLDER: dovecot.folder,
            f"bin_dir = {_USUAL_FOLDER}": f"bin_dir = {programs}",
            "imapsieve_mailbox1": next(slot for slot in slots if not site.text(f"{slot}_name")),
        },
    )
    for name in ("mail_access_groups", "sieve_plugins", "sieve_global_extensions"):
        config = _with_value(config, name, _merged(site.words(name), value_in(config, name)))
    # Dovecot 2.3 skips a second rule with the same pattern.
    if any(key[-1].endswith("_name") and value == "*" for key, value in site.items()):
        config = config.replace("_name = *", "_name = **")
    # A global extension is withheld from users, so one that they have must not become one.
    for name in site.words("sieve_extensions"):
        if not name.startswith("-"):
            config = _without_global(config, name.lstrip("+"))
    limits = (site.get(("service imap", "vsz_limit"), ""), site.text("default_vsz_limit"))
    # 2.3 shows a limit that was never set as the largest number.
    theirs = next((each for each in limits if each and not each.startswith(str(2**64 - 1))), "1")
    config = _with_value(config, "vsz_limit", max(value_in(config, "vsz_limit"), theirs, key=_size))
    return {
        dovecot.folder / "95-spamnb-learn.conf": File(config),
        dovecot.folder / LEARN_SCRIPT: File(recipe(f"dovecot/{LEARN_SCRIPT}")),
        programs / HOOK: File(recipe(f"dovecot/{HOOK}", paths), 0o755),
    }


def _merged(theirs: Iterable[str], ours: str) -> str:
    return " ".join(dict.fromkeys([*theirs, *ours.split()]))


def _with_value(config: str, name: str, value: str) -> str:
    return re.sub(rf"(?m)^( *{name} = ).*", lambda line: line[1] + value, config)


def _without_global(config: str, extension: str) -> str:
    if extension not in ("special-use", "vnd.dovecot.pipe"):
        return config
    return config.replace(f" +{extension}", "").replace(f"  {extension} = yes\n", "")


def _size(text: str) -> float:
    """In bytes. 0 and "unlimited" mean no limit."""
    size = re.match(r"([1-9]\d*) *([bkmgt]?)", text.lower())
    return int(size[1]) << _UNITS[size[2]] if size else float("inf")


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'
