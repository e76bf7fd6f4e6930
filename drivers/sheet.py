"""The layout of a text table: its delimiter, decimal mark and header, and where its rows are."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import TextIO

from ..pipeline import InputError
from .cells import MAX_CELL, MISSING, bracketed, clock_seconds, decimal_marks, microseconds, number, words
from .units import LENGTH_UNITS, TIME_UNITS

MAX_LINE = 2**22  # characters
HEAD_LINES, HEAD_SIZE = 1000, 2**16  # the layout is judged on this many lines, or about this many characters
CHUNK_SIZE = 2**20

_COMMENT = ("#", "%", "//", "!")
_SUMMARY = {"total", "totals", "sum", "mean", "average", "avg"}
# Between spaces: a quoted cell, a date with its time, or a word with its unit in brackets.
_WORD = re.compile(r'"([^"]*)"|(\d+[-/.]\d+[-/.]\d+ \d+:\S+(?: [AP]M)?|\S+(?: [(\[][^\s()\[\]]+[)\]])?)')

Row = tuple[int, list[str]]  # a line's number and cells


class Sheet:
    """A table in a text file. Each column's kind is "number", "date", "clock" or "text"."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            lines = self._head(file)
        self.delimiter = _delimiter([line for line in lines if _has_data(line)])
        self._lay_out(lines)
        cells = [cell for _, row in self.sample for cell in row]
        if self.delimiter == "," and self.width == 2 and self._is_one_column(cells):
            self.delimiter = ";"
            self._lay_out(lines)
        self.decimal = self._decimal()
        # In one column a blank line is an empty cell, unless every other line is blank.
        body = lines[self.first_line - 1 :]
        self._keeps_blanks = self.width == 1 and any(a.strip() and b.strip() for a, b in pairwise(body))

    def chunks(self) -> Iterator[tuple[int, list[str]]]:
        """The lines below the header in batches, each with the number of its first line."""
        with self._open() as file:
            first = self.first_line
            for _ in islice(file, first - 1):
                pass
            while text := file.read(CHUNK_SIZE):
                text += self._line(file)
                while text.count('"') % 2 and len(text) < 2 * CHUNK_SIZE and (more := self._line(file)):
                    text += more  # a quoted cell goes on
                lines = text.removesuffix("\n").split("\n")
                yield first, lines
                first += len(lines)

    def rows(self, first: int, lines: list[str]) -> Iterator[Row]:
        """The rows of data among these lines, each with `width` cells."""
        for line, cells in self._split(first, lines):
            text = lines[line - first].strip()
            if (
                (not text and not self._keeps_blanks)
                or _is_comment(text)
                or cells[: self.width] == self._heading
            ):
                continue
            if self._is_remark(cells):
                if any(map(str.isalnum, text)):
                    warnings.warn(f"{self.path}: line {line} is left out: {text[:40]!r}", stacklevel=2)
                continue
            if any(cells[self.width :]) or (self.delimiter == " " and 0 < len(cells) < self.width):
                raise InputError(f"{self.path}: line {line} has {len(cells)} cells, not {self.width}")
            yield line, (cells + [""] * self.width)[: self.width] if len(cells) != self.width else cells

    def number(self, line: int, cell: str) -> float | complex:
        if (value := number(cell, self.decimal)) is None:
            raise InputError(
                f"{self.path}: {cell[:40]!r} on line {line} is not a number. Mend or empty the cell"
            )
        return value

    def _open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", errors="replace")

    def _line(self, file: TextIO) -> str:
        line = file.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise InputError(f"{self.path} has a line of over {MAX_LINE} characters: write a row a line")
        return line

    def _head(self, file: TextIO) -> list[str]:
        lines, size, rows = [], 0, 0
        while (
            len(lines) < HEAD_LINES
            and (size < HEAD_SIZE or (rows < 3 and size < MAX_LINE))
            and (line := self._line(file))
        ):
            if "\0" in line:
                raise InputError(f"{self.path} is not UTF-8 text: save it as CSV in UTF-8")
            lines.append(line.rstrip("\n"))
            size, rows = size + len(line), rows + _has_data(line)
        return lines

    def _split(self, first: int, lines: Iterable[str]) -> Iterator[Row]:
        lines = (
            line
            if _is_comment(line) or " #" not in line or '"' in line or not _has_data(line)
            else line.partition(" #")[0]
            for line in lines
        )
        if self.delimiter == " ":
            yield from enumerate(([a or b for a, b in _WORD.findall(line)] for line in lines), first)
            return
        reader, line = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True), first
        try:
            for cells in reader:
                yield line, [cell.strip() for cell in cells]
                line = first + reader.line_num
        except csv.Error:
            raise InputError(
                f"{self.path}: a cell on line {line} is too long, or its quote is not closed"
            ) from None

    def _lay_out(self, lines: list[str]) -> None:
        bare = [line.lstrip("#%/! ").replace('"', "") if _is_comment(line) else line for line in lines]
        rows = [(line, cells) for line, cells in self._split(1, bare) if any(cells)]
        typed = {
            line: [_kind(cell) for cell in cells] for line, cells in rows if not _is_comment(lines[line - 1])
        }
        valued = [kinds for kinds in typed.values() if {*kinds} - {"text", ""}]
        if not valued:
            raise InputError(f"{self.path} has no rows of numbers in its first {len(lines)} lines")
        usual = Counter(map(len, reversed(valued))).most_common(1)[0][0]
        full = [kinds for kinds in valued if len(kinds) == usual]
        self.kinds = [_column_kind(column) for column in zip(*full, strict=True)]

        def is_data(kinds: list[str]) -> bool:
            pairs = [
                (kind, wanted)
                for kind, wanted in zip(kinds, self.kinds, strict=False)
                if wanted != "text" and kind
            ]
            return bool(pairs) and len(kinds) >= min(usual, 2) and all(kind != "text" for kind, _ in pairs)

        data = [row for row in rows if is_data(typed.get(row[0], []))]
        if len(data) > 1 and _is_numbering(data[0][1], data[1][1]):
            del data[0]
        if not data:
            raise InputError(f"{self.path} has no rows of numbers in its first {len(lines)} lines")
        above = [row for row in rows if row[0] < data[0][0]]
        self._find_header(above, max(_filled(cells) for _, cells in data), data[0][0], lines)
        self.kinds = (self.kinds + ["number"] * self.width)[: self.width]
        self.sample = [(line, (cells + [""] * self.width)[: self.width]) for line, cells in data]

    def _find_header(self, above: list[Row], width: int, first_data: int, lines: list[str]) -> None:
        """The header is the last full row above the numbers. A row of units may follow it."""
        self.first_line, self._heading, self.preamble = first_data, [], "\n".join(lines[: first_data - 1])
        wanted = [k for k, kind in enumerate(self.kinds[:width]) if kind != "text"]
        full = [
            row
            for row in above
            if len(row[1]) > wanted[-1] and any(map(str.isalnum, "".join(row[1][width > 1 :])))
        ]
        if self.delimiter == " ":
            full = [
                (n, _joined_date(cells, width))
                for n, cells in full
                if len(_joined_date(cells, width)) == width
            ]
        # A row with numbers in it is damaged data, if there is a better header or they are not whole.
        named = [row for row in full if not any(_kind(cell) == "number" for cell in row[1])]
        damaged = [
            n
            for n, cells in full
            if not _is_comment(lines[n - 1]) and _looks_damaged(cells, bool(named) and n > named[-1][0])
        ]
        full = [row for row in full if row[0] not in damaged]
        names: list[str] = []
        if full:
            (line, names), self._heading = full[-1], full[-1][1]
            self.first_line = line + 1
            if len(full) > 1 and _are_units(names):
                names = [
                    f"{a} ({b.strip('()[]')})" if b else a
                    for a, b in zip(full[-2][1], names + [""] * width, strict=False)
                ]
        elif damaged:
            self.first_line = damaged[-1]
        self.width = max(width, _filled(names))
        self.names = (names + [""] * self.width)[: self.width]
        self._heading = self._heading[: self.width] or ["\0"]

    def _is_one_column(self, cells: list[str]) -> bool:
        """Whether what looked like two columns of integers is one column with decimal commas."""
        if any(self.names) or not all(re.fullmatch(r"[-+]?\d*(?:[eE][-+]?\d+)?", cell) for cell in cells):
            return False
        fractions = cells[1::2]
        headed = bool(self.preamble.strip()) and "," not in self.preamble.strip().splitlines()[-1]
        return not any(cell.startswith("-") for cell in fractions) and (
            (headed and not _is_comment(self.preamble)) or any(re.match(r"0\d", cell) for cell in fractions)
        )

    def _decimal(self) -> str:
        cells = [
            (n, c)
            for n, row in self.sample
            for c, kind in zip(row, self.kinds, strict=True)
            if kind == "number"
        ]
        commas = [(line, cell) for line, cell in cells if "," in cell]
        if not commas:
            return "." if any("." in cell for _, cell in cells) else ""
        marks = decimal_marks(cell for _, cell in cells)
        if len(marks) == 1:
            return next(iter(marks))
        if marks:  # typed both ways
            return ""
        if self.delimiter == ";":
            return ","
        line, cell = commas[0]
        raise InputError(
            f"{self.path}: the comma of {cell} on line {line} could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator"
        )

    def _is_remark(self, cells: list[str]) -> bool:
        """Whether a row is a line of prose, a rule or a total."""
        if not cells or cells[0][:1].isdigit():
            return False
        if cells[0].lower().rstrip(":") in _SUMMARY or re.fullmatch(r"[-=_:+ ]{3,}", "".join(cells)):
            return not all(cell in MISSING for cell in cells)
        if self.delimiter == " " and len(cells) != self.width:
            return _kind(cells[0]) == "text" and _kind(cells[-1]) == "text"
        return (
            (self.width > 1 or len(words(cells[0])) > 2)
            and not any(cells[1:])
            and _kind(cells[0]) == "text"
            and self.kinds[0] != "text"
        ) or (len(cells) == 1 < self.width and _kind(cells[0]) == "text")


def _kind(cell: str) -> str:
    if cell.lower() in MISSING:
        return ""
    if any(number(cell, mark) is not None for mark in ".,"):
        return "number"
    if len(cell) <= MAX_CELL and clock_seconds(cell) is not None:
        return "clock"
    return "text" if microseconds(cell) == (None, None) else "date"


def _column_kind(kinds: Iterable[str]) -> str:
    counts = Counter(kind for kind in kinds if kind)
    return max(counts, key=lambda kind: (counts[kind], kind != "text"), default="number")


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT) and not line.lstrip().upper().startswith("#N/A")


def _has_data(line: str) -> bool:
    return not _is_comment(line) and re.search(r"(?<![^\W\d])\d", line) is not None


def _filled(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _delimiter(lines: list[str]) -> str:
    """The mark that most lines have outside their quotes; " " stands for any run of white space."""
    bare = [re.sub(r'"[^"]*"', "0", line) for line in lines[len(lines) // 2 :][:100]]
    for mark in ";|\t,":
        if 2 * sum(mark in line.strip(" ") for line in bare) <= len(bare):
            continue
        cells = [[cell.strip() for cell in line.split(mark, 50)[:50]] for line in bare]
        joined = any(
            re.fullmatch(r"[-+.\de]+\s+[-+]?[.\de]+", c) and _kind(c) == "text" for row in cells for c in row
        )
        aligned = (
            mark == "\t" and len({*map(len, cells)}) > 1 and len({len(line.split()) for line in bare}) == 1
        )
        if mark == "\t" and all(line.count(",") == line.count(",\t") > 0 for line in bare):
            continue
        if mark in ";|" or not (joined or aligned):
            return mark
    return " " if 2 * sum(len(_WORD.findall(line)) > 1 for line in bare) > len(bare) else ","


def _is_numbering(cells: list[str], following: list[str]) -> bool:
    """Whether a row is the header 0,1,2… that pandas gives to columns without names."""
    indexed = cells[0] == "" and following[0] == "0"
    counted = cells[indexed:] == [str(k) for k in range(len(cells) - indexed)]
    return counted and (indexed or (len(cells) > 1 and all("." in cell for cell in following)))


def _looks_damaged(cells: list[str], below_header: bool) -> bool:
    numbers = [cell for cell in cells if _kind(cell) not in ("text", "")]
    if below_header:
        return bool(numbers)
    return 2 * len(numbers) > len(cells) and not all(cell.isdigit() for cell in numbers)


def _are_units(cells: list[str]) -> bool:
    units = [cell.strip("()[] ").lower().replace("µ", "u") for cell in cells if cell]
    short = all(len(cell) <= 7 or bracketed(cell) == cell[1:-1] for cell in cells)
    return (
        short
        and any(unit in TIME_UNITS or unit in LENGTH_UNITS for unit in units)
        and not {"x", "y"} & {*units}
    )


def _joined_date(names: list[str], width: int) -> list[str]:
    """Between spaces a date and its time are one cell, so their two headings are one too."""
    split = len(names) == width + 1 and words(names[1])[:1] == ["time"]
    return [f"{names[0]} {names[1]}", *names[2:]] if split else names
