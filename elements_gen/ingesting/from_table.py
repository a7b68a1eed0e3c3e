"""From a table, and what the user said of its columns, to annotations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..common.errors import ElementsError
from ..common.images import IMAGE_SUFFIXES
from ..tables.cells import Holds
from ..tables.distinct import distinct_cells, distinct_labels
from ..tables.keys import named_column
from ..tables.label_lists import has_lists, separators_by_heading
from ..tables.label_studio import bookkeeping
from ..tables.names import is_id_heading, is_saved_index_heading
from ..tables.paths import path_of
from ..tables.raw_table import Column, RawTable
from ..tables.yes_no import check_blank, refuse_typo
from .annotations import Annotations, Classes, Concepts, listed
from .categories import Categories, read_categories
from .class_columns import combined_classes, named_classes, with_class_rule
from .concept_columns import ConceptColumn, read_concept_column, read_concepts, refuse_doubtful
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
    separators: Mapping[str, str] = field(default_factory=dict)
    """By heading, the sign that parts several labels in a cell, or "none"."""

    def __post_init__(self) -> None:
        check_blank(self.blank)

    @property
    def other_than_concepts(self) -> list[str]:
        return [name for name in (self.file, self.classes, self.split, self.together, self.domain) if name is not None]

    @property
    def headings(self) -> list[str]:
        return [*self.other_than_concepts, *(self.concepts or ()), *self.separators]


def file_column(raw: RawTable, name: str | None) -> Column:
    """The column that names the files: the one whose cells end as images do, or else the one headed as ids are."""
    if name is not None:
        return named_column(raw, name)
    candidates = [column for column in raw.columns if _names_images(column)]
    candidates = candidates or [column for column in raw.columns if is_id_heading(column.heading)]
    if len(candidates) == 1:
        if _is_image_name(candidates[0].heading) and _names_images(candidates[0]):
            raise ElementsError(f"{raw.source} has no header. Add a row of column names above {candidates[0].name}.")
        return candidates[0]
    doubt = f"could be {' or '.join(column.name for column in candidates)}" if candidates else "was not found"
    raise ElementsError(f"{raw.source}: the column of file names {doubt}. Name it with --file.")


def _names_images(column: Column) -> bool:
    cells = [] if column.text is None else column.text[:_CELLS_LOOKED_AT].to_pylist()
    return 2 * sum(map(_is_image_name, cells)) > len(cells)


def _is_image_name(cell: str) -> bool:
    return path_of(cell).endswith(tuple(IMAGE_SUFFIXES))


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
        return read_categories(distinct_cells(raw, named_column(raw, name)))

    notes: list[str] = []
    if concepts is None:
        columns, notes = _concept_columns(raw, roles, files)
        concepts = read_concepts(source, columns)
    if roles.classes is None:
        classes = combined_classes(source, concepts)
    elif classes is None:
        classes = _classes(raw, named_column(raw, roles.classes), roles.unknown)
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


def _classes(raw: RawTable, column: Column, unknown: str | None) -> Classes:
    # The mark of an unknown concept, if it is 0, is no unknown class.
    cells = distinct_labels(raw, column, None if unknown == "0" else unknown)
    if has_lists(cells):
        raise ElementsError(f"{cells.place} holds lists, but an image has one class. Name it in --concepts instead.")
    if column.holds & Holds.TRUTH:
        refuse_typo(cells)
    return named_classes(raw.source, read_categories(cells))


def _concept_columns(raw: RawTable, roles: Roles, files: Column | None) -> tuple[list[ConceptColumn], list[str]]:
    """Those that were named, or else all that have no other role. Also gives notes on any that were passed over."""
    separators = separators_by_heading(raw, roles.separators)
    taken = [files, *bookkeeping(raw), *(named_column(raw, name) for name in roles.other_than_concepts)]

    def read(column: Column) -> ConceptColumn:
        cells = distinct_labels(raw, column, roles.unknown)
        return read_concept_column(cells, separators.get(column.name), roles.blank, is_named=bool(roles.concepts))

    if roles.concepts is not None:
        columns = [read(named_column(raw, name)) for name in roles.concepts]
        if empty := [column.heading for column in columns if not column.names]:
            raise ElementsError(f"{raw.source} has no label at all in {listed(empty)}. Leave it out of --concepts.")
        return columns, []
    columns = [read(column) for column in raw.columns if column not in taken and not _is_saved_index(column)]
    filled = [column for column in columns if column.names]
    refuse_doubtful(raw.source, filled)
    empty = [column.heading for column in columns if not column.names]
    return filled, [f"Passed over for holding no label: {listed(empty)}."] if empty else []


def _is_saved_index(column: Column) -> bool:
    return is_saved_index_heading(column.heading) and not column.holds & Holds.UNREAD
