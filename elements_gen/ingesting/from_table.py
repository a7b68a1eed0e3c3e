"""From a table, and what the user said of its columns, to annotations."""

from dataclasses import dataclass, replace

from ..common.errors import ElementsError
from ..common.images import IMAGE_SUFFIXES
from ..tables.cells import Holds
from ..tables.keys import named_column
from ..tables.names import is_id_heading, is_saved_index_heading
from ..tables.raw_table import Column, RawTable
from .annotations import Annotations, Classes, Concepts, listed
from .categories import Categories, read_categories
from .class_columns import combined_classes, named_classes, with_class_rule
from .concept_columns import read_concepts, refuse_doubtful
from .split_columns import check_together, read_domains, read_splits

_CELLS_LOOKED_AT = 50


@dataclass(frozen=True)
class Roles:
    """The headings that the user named, and the values that they gave a meaning."""

    file: str | None = None
    concepts: list[str] | None = None
    classes: str | None = None
    split: str | None = None
    together: str | None = None
    domain: str | None = None
    task: str | None = None
    unknown: str | None = None
    blank: str | None = None

    @property
    def other_than_concepts(self) -> list[str]:
        return [name for name in (self.file, self.classes, self.split, self.together, self.domain) if name is not None]

    @property
    def headings(self) -> list[str]:
        return [*self.other_than_concepts, *(self.concepts or ())]


def file_column(raw: RawTable, name: str | None) -> Column:
    """The column that names the files: the one whose cells end as images do, or else the one headed as ids are."""
    if name is not None:
        return named_column(raw, name)
    candidates = [column for column in raw.columns if _names_images(column)]
    candidates = candidates or [column for column in raw.columns if is_id_heading(column.heading)]
    if len(candidates) == 1:
        return candidates[0]
    doubt = f"could be {' or '.join(column.name for column in candidates)}" if candidates else "was not found"
    raise ElementsError(f"{raw.source}: the column of file names {doubt}. Name it with --file.")


def _names_images(column: Column) -> bool:
    cells = [] if column.text is None else column.text[:_CELLS_LOOKED_AT].to_pylist()
    return 2 * sum(cell.strip().lower().endswith(tuple(IMAGE_SUFFIXES)) for cell in cells) > len(cells)


def annotate(
    raw: RawTable,
    roles: Roles,
    files: Column | None = None,
    concepts: Concepts | None = None,
    classes: Classes | None = None,
) -> Annotations:
    """What a table, read with `roles.headings` as text, says of each row.

    Give `concepts` if they did not come in the table, and `classes` if they must keep the numbers they came with.
    """
    source = raw.source

    def places(name: str) -> Categories:
        return read_categories(raw, named_column(raw, name), is_label=False)

    notes: list[str] = []
    if concepts is None:
        columns, notes = _concept_columns(raw, roles, files)
        concepts = read_concepts(source, columns)
    if roles.classes is None:
        classes = combined_classes(source, concepts)
    elif classes is None:
        # The mark of an unknown concept, if it is 0, is no unknown class.
        unknown = None if roles.unknown == "0" else roles.unknown
        column = read_categories(raw, named_column(raw, roles.classes), unknown)
        classes = named_classes(source, column)
    found = Annotations(concepts, with_class_rule(classes, concepts), notes=notes)
    if roles.split is not None:
        found = replace(found, splits=read_splits(source, places(roles.split)))
    if roles.together is not None:
        together = places(roles.together)
        found = replace(found, together=together.codes)
        if found.splits is not None:
            check_together(source, together, found.splits)
    if roles.domain is not None and roles.task is not None:
        domains, values = read_domains(source, places(roles.domain), roles.task)
        found = replace(found, domains=domains, domain_values=values)
    return found


def _concept_columns(raw: RawTable, roles: Roles, files: Column | None) -> tuple[list[Categories], list[str]]:
    """Those that were named, or else all that have no other role. Also gives notes on any that were passed over."""
    if roles.concepts is not None:
        columns = [read_categories(raw, named_column(raw, name), roles.unknown) for name in roles.concepts]
        if empty := [column.heading for column in columns if not column.names]:
            raise ElementsError(f"{raw.source} has no label at all in {listed(empty)}. Leave it out of --concepts.")
        return columns, []
    taken = [files, *(named_column(raw, name) for name in roles.other_than_concepts)]
    rest = [column for column in raw.columns if column not in taken and not _is_saved_index(column)]
    columns = [read_categories(raw, column, roles.unknown) for column in rest]
    filled = [column for column in columns if column.names]
    refuse_doubtful(raw.source, filled)
    empty = [column.heading for column in columns if not column.names]
    return filled, [f"Passed over for holding no label: {listed(empty)}."] if empty else []


def _is_saved_index(column: Column) -> bool:
    return is_saved_index_heading(column.heading) and not column.holds & Holds.UNREAD
