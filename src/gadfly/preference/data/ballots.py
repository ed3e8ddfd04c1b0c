"""A file of votes: reading it, listing some of its rows, and writing edited copies."""

import csv
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from gadfly.core.files import replacing
from gadfly.core.notices import Notice
from gadfly.core.outputs import require_apart, require_free_file
from gadfly.core.strings import without_surrogates
from gadfly.errors import InputError
from gadfly.preference.data.dialogues import split_dialogues, with_ending
from gadfly.preference.data.layout import USUAL_NAMES, Layout, plain
from gadfly.preference.data.votes import Coded, Votes, numbered
from gadfly.preference.results import IN_MEMORY, ShownVote
from gadfly.preference.settings import VoteColumns
from gadfly.report.formatting import counted
from gadfly.tables.content import suffix_inside
from gadfly.tables.delimited import inert
from gadfly.tables.reading import read_table
from gadfly.tables.table import Edits, Record, TableFile, TableOptions, cell_text
from gadfly.tables.times import as_times

VoteData = Any
"""A file, a folder of parts, or a table in memory such as a DataFrame or a list of records."""

_BLANK, _LONGEST_SHOWN = "(blank)", 800
_MOST_VENDORS = 500
_MOST_GROUPINGS, _FEWEST_OF_A_GROUP, _MOST_TEAMS_EACH = 5, 15, 1.2
_FLAGS = {"1": 1, "true": 1, "0": 0, "false": 0}


class Ballots:
    """The votes of a table, with all that ties each of them to its row."""

    def __init__(self, data: VoteData, given: VoteColumns) -> None:
        self.path = Path(data) if isinstance(data, str | os.PathLike) else None
        self.name = str(self.path or IN_MEMORY)
        options = TableOptions(
            row_name="vote",
            main_columns=("prompt", "chosen", "rejected"),
            usual_names=USUAL_NAMES,
            telling_names=USUAL_NAMES,
            is_record=lambda document: _is_one_vote(document.get("chosen")),
            encoding=given.encoding,
        )
        self._table = read_table(data, options)
        records = list(self._table.records())
        if not records:
            raise InputError(f"There are no votes in {self.name}. Give a row for each vote.")
        self.columns = list(dict.fromkeys(name for record in records for name in record))
        self.layout = layout = Layout.of(list(map(str, self.columns)), given)
        texts = [self._texts(row, record) for row, record in enumerate(records)]

        def names(*columns: str) -> Coded:
            return _as_names([each.get(name) for each in records for name in columns], len(columns))

        vendors = names(layout.vendor) if layout.vendor else None
        self.votes = Votes(
            prompts=Coded.of(prompt for prompt, _, _ in texts),
            answers=Coded.of((answer for _, *answers in texts for answer in answers), width=2),
            outcomes=np.array(self._outcomes(records, given)),
            annotators=names(layout.annotator) if layout.annotator else None,
            vendors=vendors,
            models=names(*layout.models) if layout.models else None,
            has_sides=bool(layout.winner),
        )
        self.warnings = [*self._table.warnings, *self._oddities()]
        if layout.annotator and vendors and (count := len(vendors.values)) > _MOST_VENDORS:
            self.votes = replace(self.votes, vendors=None)
            said = f"{layout.vendor} has {count:,} values, so it is not taken to name vendors."
            self.warnings.append(Notice("too-many-vendors", said))
        self.groupings: dict[str, Coded] = {}
        """The columns without a role that might name the vendors, if no column is known to."""
        if not layout.vendor and not given.source_column:
            self.groupings = dict(islice(self._groupings(records), _MOST_GROUPINGS))
        self._times = self._read_times(records, given) if layout.time else None

    def _groupings(self, records: list[Record]) -> Iterator[tuple[str, Coded]]:
        taken = {name for names in self.layout.roles().values() for name in names}
        people = self.votes.annotators
        for name in (name for name in self.columns if name not in taken):
            cells = [record.get(name) for record in records]
            if not all(cell is None or isinstance(cell, str) for cell in cells):
                continue
            groups = _as_names(cells, 1)
            # A number may say how clear the vote was, and unclear votes look like flipped ones.
            if not any(map(str.isalpha, "".join(set(groups.values) - {_BLANK}))):
                continue
            # An annotator works for one vendor, but votes on every topic.
            teams = numbered(people.codes, groups.codes).max() + 1 if people else 0
            is_split = people and teams > _MOST_TEAMS_EACH * len(people.values)
            if 1 < len(groups.values) <= len(cells) / _FEWEST_OF_A_GROUP and not is_split:
                yield str(name), groups

    @property
    def digest(self) -> str:
        """A hash of the votes, which does not depend on the format of their file."""
        digest = hashlib.sha256(self.votes.outcomes.tobytes())
        for column in vars(self.votes).values():
            if isinstance(column, Coded):
                digest.update(column.codes.tobytes())
                for value in column.values:
                    digest.update(f"{value}\0".encode(errors="surrogatepass"))
        return digest.hexdigest()

    @cached_property
    def lines(self) -> list[int] | None:
        """The line at which each row starts, if the file has lines."""
        return self._table.line_numbers()

    def period(self, rows: np.ndarray) -> tuple[str, str] | None:
        """Return the first and the last time of some votes, as the file writes them."""
        if self._times is None or not len(rows):
            return None
        seconds, written = self._times
        return written[rows[seconds[rows].argmin()]], written[rows[seconds[rows].argmax()]]

    def shown(self, row: int, phrase: str | None = None) -> ShownVote:
        """Return a vote for a person to read. Of a long text, the part with the phrase is kept."""
        votes = self.votes
        prompt, chosen, rejected = votes.texts(row)
        sources = filter(None, (votes.vendors, votes.annotators))
        return ShownVote(
            row=row,
            line=self.lines[row] if self.lines else None,
            prompt=_excerpt(prompt, phrase, usual=len(prompt)),
            chosen=_excerpt(chosen, phrase),
            rejected=_excerpt(rejected, phrase),
            sources=[each.values[each.codes[row]] for each in sources],
        )

    def list_rows(self, path: Path, notes: Mapping[int, str], heading: str) -> None:
        """Write the rows that have a note as CSV, with their places and the file's own columns."""
        places = ["line", "row"] if self.lines else ["row"]
        *places, heading = (f"gadfly_{n}" if n in self.columns else n for n in (*places, heading))
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(_as_cell, [*places, *self.columns, heading]))
            for row, record in self._records_among(notes):
                place = [self.lines[row], row] if self.lines else [row]
                writer.writerow(map(_as_cell, [*place, *map(record.get, self.columns), notes[row]]))

    def require_room(self, out: Path) -> None:
        """Refuse an `out` that has the wrong suffix, or that would overwrite anything."""
        if self.path:
            require_apart(out, self.path)
        if self.path and self.path.is_dir():
            if out.exists() and (out.is_file() or any(out.iterdir())):
                raise InputError(f"{out} already exists. Delete it, or choose another --out.")
            return
        if self.path and not isinstance(self._table, TableFile):
            raise InputError(f"gadfly cannot write a copy of {self.path}. Save it as CSV.")
        wanted = suffix_inside(self.path) if self.path else ".jsonl"
        if wanted and (suffix_inside(out) if self.path else out.suffix) != wanted:
            raise InputError(f"The copy has the format of its input, so end --out with {wanted}.")
        require_free_file(out)

    def write_copy(self, out: Path, edits: Edits) -> None:
        """Write a copy in the file's own format. Votes from memory are written as JSON Lines."""
        if self.path:
            self._table.write_copy(out, edits)
            return
        rows = (
            _as_json({**record, **edits.of_row(row)}) + "\n"
            for row, record in enumerate(self._table.records())
            if edits.keeps(row)
        )
        with replacing(out) as scratch:
            scratch.write_text("".join(rows), encoding="utf-8")

    def reversals(self, rows: Sequence[int], ending: str | None = None) -> Edits:
        """Return the edits by which the loser of each of these votes wins, with an added ending."""
        layout, outcomes = self.layout, self.votes.outcomes
        cells: dict[str, dict[int, Any]] = defaultdict(dict)
        for row, record in self._records_among(set(rows)):
            new = {}
            if ending:
                loser = layout.answers[int(outcomes[row] > 0)]
                new[loser] = with_ending(record[loser], ending)
            if len(layout.winner) == 1 and (written := self._other_winner(row, record)) is not None:
                new[layout.winner[0]] = written
            else:
                swapped = (
                    [layout.winner] if len(layout.winner) == 2 else [layout.answers, layout.models]
                )
                now = {**record, **new}
                for first, second in filter(None, swapped):
                    new |= {first: now.get(second), second: now.get(first)}
            for name, value in new.items():
                cells[name][row] = value
        return Edits(cells)

    def _other_winner(self, row: int, record: Record) -> Any:
        """Return how the file says that a vote's other answer won, or None if it never does."""
        outcome = self.votes.outcomes[row]
        models = [record.get(name) for name in self.layout.models or ()]
        if record[self.layout.winner[0]] in models:
            return models[int(outcome > 0)]
        return self._spellings.get(-outcome)

    @cached_property
    def _spellings(self) -> dict[int, Any]:
        # As columns, since `records` gives a name where Hugging Face has stored a number.
        cells = self._table.to_arrow()[self.layout.winner[0]].to_pylist()
        return dict(zip(self.votes.outcomes.tolist(), cells, strict=True))

    def _records_among(self, rows: Mapping[int, Any] | set[int]) -> Iterator[tuple[int, Record]]:
        records = enumerate(self._table.records() if rows else ())
        return ((row, record) for row, record in records if row in rows)

    def _texts(self, row: int, record: Record) -> tuple[str, str, str]:
        layout = self.layout
        for name in layout.answers:
            if (cell := record.get(name)) is None or (isinstance(cell, float) and cell != cell):
                raise self._error(row, f"has no {name}")
        prompt = record.get(layout.prompt) if layout.prompt else None
        try:
            return split_dialogues(prompt, *(record[name] for name in layout.answers))
        except ValueError as error:
            raise self._error(row, f"holds {error}") from None

    def _outcomes(self, records: list[Record], given: VoteColumns) -> list[int]:
        layout = self.layout
        if not layout.winner:
            return [1] * len(records)
        written = [[plain(cell_text(each.get(n))) for n in layout.winner] for each in records]
        meanings = layout.outcomes({values[0] for values in written}, given)
        outcomes = []
        for row, (record, values) in enumerate(zip(records, written, strict=True)):
            models = [plain(cell_text(record.get(name))) for name in layout.models or ()]
            if len(values) == 2 and _FLAGS.keys() >= set(values):
                outcomes.append(_FLAGS[values[0]] - _FLAGS[values[1]])
            elif len(values) == 2:
                raise self._error(row, f"needs 0 or 1 in {' and '.join(layout.winner)}")
            elif not values[0]:
                raise self._error(row, f"has no {layout.winner[0]}")
            elif values[0] in meanings:
                outcomes.append(meanings[values[0]])
            elif values[0] in models:
                outcomes.append((values[0] == models[0]) - (values[0] == models[1]))
            else:
                cause = (
                    f"has {cell_text(record[layout.winner[0]])[:40]!r} as its {layout.winner[0]}"
                )
                fix = "Mend it, or say what it means with --first-wins, --second-wins or --tie"
                raise self._error(row, cause, fix)
        return outcomes

    def _place(self, row: int) -> str:
        return f"on line {self.lines[row]}" if self.lines else f"row {row}, counting from 0"

    def _error(self, row: int, cause: str, fix: str = "Mend or remove that vote") -> InputError:
        line = f"line {self.lines[row]}" if self.lines else "counting from 0"
        return InputError(f"Row {row} of {self.name} ({line}) {cause}. {fix}.")

    def _read_times(
        self, records: list[Record], given: VoteColumns
    ) -> tuple[np.ndarray, list[str]] | None:
        name = self.layout.time or ""
        written = [without_surrogates(cell_text(record.get(name))) for record in records]
        try:
            return as_times(name, pa.chunked_array([written])).values, written
        except InputError as error:
            if given.time_column:
                raise
            self.warnings.append(Notice("unread-times", f"The times were left unread. {error}"))
            return None

    def _oddities(self) -> Iterator[Notice]:
        votes, answers = self.votes, self.votes.answers
        is_empty = np.array([not text for text in answers.values])[answers.codes].any(axis=1)
        is_same, is_repeat = np.equal(*answers.codes.T), np.zeros(len(votes), bool)
        if votes.annotators:
            firsts = np.unique(numbered(votes.pairs, votes.annotators.codes), return_index=True)[1]
            is_repeat = ~np.isin(np.arange(len(votes)), firsts)
        for code, rows, what in (
            ("same-answers", is_same, "both answers are the same, which counts as a tie"),
            ("empty-answers", is_empty, "an answer is empty"),
            ("repeated-votes", is_repeat, "an annotator votes again on the same pair"),
        ):
            if rows.any():
                said = f"In {counted(int(rows.sum()), 'vote')}, {what}."
                yield Notice(code, f"{said} The first is {self._place(int(rows.argmax()))}.")


def _as_names(cells: list[Any], width: int) -> Coded:
    """Return the names in some cells. One that differs only in case or form is the same name."""
    written = Coded.of(map(cell_text, cells), width)
    firsts: dict[str, str] = {}
    names = (without_surrogates(name).strip() or _BLANK for name in written.values)
    merged = Coded.of(firsts.setdefault(normalize("NFKC", name).casefold(), name) for name in names)
    return Coded(merged.values, merged.codes[written.codes])


def _excerpt(text: str, phrase: str | None, usual: int = 0) -> str:
    """Return the part of a text around a phrase, or else around the character at `usual`."""
    at = text.lower().find(phrase.lower()) if phrase else -1
    start = min((usual if at < 0 else at) - _LONGEST_SHOWN // 2, len(text) - _LONGEST_SHOWN)
    end = (start := max(start, 0)) + _LONGEST_SHOWN
    return without_surrogates("…" * (start > 0) + text[start:end] + "…" * (end < len(text)))


def _is_one_vote(chosen: Any) -> bool:
    """Return whether a JSON file's `chosen` is one dialogue, and not a column of answers."""
    return isinstance(chosen, list) and all(isinstance(each, dict) for each in chosen)


def _as_json(value: Any) -> str:
    def built_in(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else cell_text(other)

    return json.dumps(value, ensure_ascii=False, default=built_in)


def _as_cell(value: Any) -> str:
    is_nested = isinstance(value, list | dict | np.ndarray)
    return without_surrogates(inert(_as_json(value) if is_nested else cell_text(value)))
