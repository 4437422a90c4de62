"""Prints the rest of the copyright file: the starter model's notices, and each bundled library's.

It runs in the package's own environment, and fails if a library states no licence.
"""

import re
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

NOTICE = re.compile(r"licen[cs]e|copying|notice", re.I)


def heading(title: str) -> str:
    return f"\n\n{'=' * 79}\n{title}\n{'=' * 79}\n"


def licence_of(library: Distribution) -> str:
    about = library.metadata
    classes = (each for each in about.get_all("Classifier", []) if each.startswith("License ::"))
    named = ", ".join(each.rpartition(" :: ")[2] for each in classes)
    return about.get("License-Expression") or named or about.get("License") or ""


def notices_of(library: Distribution) -> list[Path]:
    """Also those beside its code, which cover the fonts and other parts that it has taken in."""
    files = (Path(str(file.locate())) for file in library.files or () if NOTICE.search(file.name))
    return [file for file in files if file.is_file() and file.suffix not in (".py", ".pyc")]


def main() -> None:
    print(heading("The starter model"))
    credit = re.search(r"(?ms)^\| Collection .*?\n$", Path("models/README.md").read_text())
    if not credit:
        sys.exit("models/README.md has no table of the collections")
    print(credit[0], Path("models/LICENSES.txt").read_text(), sep="\n")
    for library in sorted(distributions(), key=lambda each: each.name.lower()):
        if library.name == "spamnb":
            continue
        licence, notices = licence_of(library), notices_of(library)
        if not (licence or notices):
            sys.exit(f"{library.name} states no licence")
        print(heading(f"{library.name} {library.version}"))
        if author := library.metadata.get("Author") or library.metadata.get("Author-email"):
            print(f"By: {author}")
        print(f"Licence, as it declares it: {licence or 'see below'}")
        if not notices:
            print("Its notices are at the top of its source files.")
        for notice in notices:
            name = notice.relative_to(str(library.locate_file("")))
            print(f"\n---- {name}\n\n{notice.read_text(errors='replace').strip()}")


if __name__ == "__main__":
    main()
