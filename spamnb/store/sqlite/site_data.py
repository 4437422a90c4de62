"""The site data as a SQLite file beside the model."""

import json
from collections.abc import Collection, Mapping

from spamnb.store.kind import SECONDS_TO_WAIT_FOR_A_COMMIT, Kind
from spamnb.store.site_data import Revision, Sections, Snapshot, StoredSection
from spamnb.store.sqlite.file import SqliteFile

# Whatever a damaged file holds, these give values of the right types.
_ROWS = "SELECT CAST(ifnull(name, '') AS TEXT), number, CAST(ifnull(data, '') AS BLOB) FROM parts"
_REVISION = """SELECT CAST(ifnull(max(epoch), '?') AS BLOB), total(number), total(last_removal)
    FROM revision"""
_NAMED = "name IN (SELECT value FROM json_each(?))"


class SqliteSiteData:
    def __init__(self, model: str, kind: Kind) -> None:
        self._file = SqliteFile(model, kind)
        self.location = self._file.location

    def read(self, names: Collection[str] | None, since: Revision) -> Snapshot:
        if names is not None:
            return self._read(names, since)
        return self._file.poll(since, lambda: self._read(None, since), lambda news: not news.rows)

    def _read(self, names: Collection[str] | None, since: Revision) -> Snapshot:
        if not self._file.exists():
            return Snapshot(Revision(), [])
        with self._file.reading() as database:
            run = database.execute
            epoch, number, last_removal = run(_REVISION).fetchone()
            remaining = None
            if names is not None:
                rows = run(f"{_ROWS} WHERE {_NAMED}", [json.dumps(list(names))])
            elif epoch != since.epoch:
                rows = run(_ROWS)
            else:
                if last_removal > since.number:
                    remaining = [name for (name,) in run("SELECT name FROM parts")]
                rows = run(f"{_ROWS} WHERE number > ?", [since.number])
            return Snapshot(
                Revision(epoch, int(number)), list(map(StoredSection._make, rows)), remaining
            )

    def write(self, sections: Sections, expected: Mapping[str, int]) -> bool:
        self._file.create()
        with self._file.writing(SECONDS_TO_WAIT_FOR_A_COMMIT) as database:
            run = database.execute
            found = run(
                f"SELECT name, number FROM parts WHERE {_NAMED}", [json.dumps(list(sections))]
            )
            if dict(found) != {name: number for name, number in expected.items() if number}:
                return False
            run("UPDATE revision SET number = number + 1")
            if not all(sections.values()):
                run("UPDATE revision SET last_removal = number")
            for name, data in sections.items():
                run("DELETE FROM parts WHERE name = ?", [name])
                if data:
                    run("INSERT INTO parts SELECT ?, number, ? FROM revision", [name, data])
        return True

    def unknown(self) -> set[str]:
        if not self._file.exists():
            return set()
        with self._file.reading() as database:
            return self._file.unknown(database)

    def scrub(self) -> None:
        if self._file.exists():
            self._file.scrub()
