"""Tables of words and figures, spelt in LaTeX, Markdown and CSV. Every cell is escaped."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elements_gen.common.files import write_text

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {"≥": "geq", "≤": "leq", "±": "pm", "∢": "angle", "∀": "forall", "∃": "exists", "×": "times"}


def _greek_letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {"–": "--", "−": "$-$"}
    | {symbol: f"$\\{name}$" for symbol, name in _SYMBOLS.items()}
    | {_greek_letter(name): f"$\\{name}$" for name in _GREEK.split()}
)


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def latex_text(text: str) -> str:
    """What pdfLaTeX prints as `text`, with no package."""
    escaped = "-{}-".join(part.translate(_LATEX) for part in one_line(text).split("--"))
    escaped = re.sub(r"^-(?=\d)", "$-$", escaped)
    # At the start of a row, these would be read as arguments of the command that ends the row above.
    return "{}" + escaped if escaped.lstrip().startswith(("[", "*", "(")) else escaped


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", one_line(text))


@dataclass(frozen=True)
class TextTable:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)
    """The columns of words. The others hold figures, and are set to the right."""

    def latex(self) -> str:
        """A `tabular` that needs the package booktabs."""
        columns = "".join("l" if column in self.left else "r" for column in range(len(self.headings)))
        head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (self.headings, *self.rows))
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])

    def markdown(self) -> str:
        rule = [":--" if column in self.left else "--:" for column in range(len(self.headings))]
        head, *body = (list(map(markdown_text, row)) for row in (self.headings, *self.rows))
        return "".join(f"| {' | '.join(cells)} |\n" for cells in (head, rule, *body))


def _as_text(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the leading quote that marks it as text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def csv_text(rows: Sequence[Mapping[str, Any]], line_end: str = "\n") -> str:
    text = io.StringIO()
    columns = list(dict.fromkeys(key for row in rows for key in row))
    # Quoted, so that a spreadsheet which splits at semicolons cannot cut a formula loose from within a name.
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator=line_end)
    writer.writerow({column: _as_text(column) for column in columns})
    writer.writerows({key: _as_text(cell) for key, cell in row.items()} for row in rows)
    return text.getvalue()


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    write_text(path, csv_text(rows, "\r\n"))
