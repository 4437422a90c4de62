"""How much of each kind of mail counts towards `outgoing_limit`, if a user sends it.

CORPORA holds spamassassin, enron123 and present. A newsletter is sent by the firm whose it is, and
spam from an account of a firm that has nothing to do with it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench.corpora import files_in, open_corpus, read_message
from bench.filters import Spamnb
from bench.report import print_table
from rig.support import ROOT
from spamnb.mail.addresses import domain_of
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import read_head
from spamnb.policy.outgoing import counts_as_spam
from spamnb.reading.sender.domains import owner_of
from spamnb.reading.sender.record import first_author, read_authors
from spamnb.scoring.scorer import Scorer
from spamnb.settings import Settings

# What a mail program writes.
FIELDS = frozenset(
    b"""to cc from subject date message-id reply-to mime-version content-type precedence list-id
    content-transfer-encoding list-unsubscribe x-mailer x-priority""".split()
)
HACKED = b"from: Ada King <ada@firm.example>\n"


def submitted(message: bytes, *, is_spam: bool) -> tuple[bytes, str]:
    """The message as it is handed in, and the domain of the site."""
    head = read_head(message)
    kept = FIELDS - {b"from"} if is_spam else FIELDS
    header = b"".join(b"%b:%b\n" % field for field in head.fields if field[0] in kept)
    author = first_author(read_authors(head)).address
    domain = "firm.example" if is_spam else owner_of(domain_of(author)).domain
    return HACKED * is_spam + header + b"\n" + message[head.body_start :], domain


def kinds_of_mail(corpora: Path) -> dict[str, Sequence[Path]]:
    old, office = (open_corpus(corpora, name).test for name in ("spamassassin", "enron123"))
    return {
        "Newsletters of `spamassassin`": [
            file for file in files_in(old.ham) if file.name.startswith("hard")
        ],
        "Templates of today's newsletters": files_in(corpora / "present/html-templates/ham"),
        "Spam of 2026, `cwl`": files_in(corpora / "present/cwl/spam")[::2],
        "Spam of `spamassassin`": files_in(old.spam)[::3],
        "Spam of `enron123`": files_in(office.spam)[::8],
    }


def scorers(corpora: Path, scratch: Path) -> Iterator[tuple[str, Scorer]]:
    untrained = Spamnb(scratch)
    untrained.run("train", "--ham", ROOT / "examples/ham.eml")
    yield "Starter", Scorer(Settings(model=str(untrained.model)))
    for name in ("spamassassin", "enron123"):
        learner = Spamnb(scratch)
        learner.train(open_corpus(corpora, name).train)
        yield f"Trained on `{name}`", Scorer(Settings(model=str(learner.model)))


def counts(scorer: Scorer, message: bytes, domain: str) -> bool:
    envelope = Envelope(f"ada@{domain}", ("you@example.net",), "203.0.113.5", "desk", "ada")
    evidence = scorer.score(message, envelope=envelope)
    return counts_as_spam(message, evidence, envelope, Settings(domain=(domain,)))


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(corpora: Path) -> None:
    with TemporaryDirectory() as folder:
        models = dict(scorers(corpora, Path(folder)))
    rows = []
    for kind, files in kinds_of_mail(corpora).items():
        mail = [submitted(read_message(file), is_spam=kind.startswith("Spam")) for file in files]
        counted = (sum(counts(scorer, *each) for each in mail) for scorer in models.values())
        rows.append([kind, str(len(mail)), *(f"{each / len(mail):.0%}" for each in counted)])
    print_table("The share that counts:", ("Mail", "Messages", *models), rows)


if __name__ == "__main__":
    main()
