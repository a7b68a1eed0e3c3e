"""The card of a dataset that was made from users' own images."""

from collections.abc import Iterable

import pyarrow as pa

from .card import as_text, loading_snippet, our_header, row_counts, with_header
from .ingested_manifest import IngestedManifest
from .manifest import CONTACT_SHEET

_COLUMNS = {
    "id": "`<domain>/<split>/<index>-<hash of the image>`",
    "image": "The image, upright and in RGB, in its own shape",
    "activations": "What a backbone made of the image",
    "label": "The class, or -1 where it is unknown or there is none",
    "concepts": "0 or 1 for each concept, in the order of `concepts` in `manifest.json`, or -1 where it is unknown",
    "file": "The name of the original file",
    "source_row": "The row of the original table, counted from 0",
}


def ingested_card(manifest: IngestedManifest, schemas: dict[str, pa.Schema], repo_id: str | None = None) -> str:
    """The text of `README.md`. `schemas` has the columns of each domain, and `repo_id` is the name on the Hub."""
    rows = sum(split.rows for split in manifest.parts.values())
    content = "images" if manifest.has_images else f"rows of {manifest.activation_width:,} activations"
    classes = f" and {len(manifest.classes):,} classes" if manifest.classes else ""
    paragraphs = [
        f"# {as_text(manifest.name)}",
        f"{rows:,} {content}, labelled with {len(manifest.concepts):,} concepts{classes}. "
        "Elements Bench arranged them to test concept bottleneck models.",
        f"![Sample images of each domain]({CONTACT_SHEET})" if manifest.has_images else "",
        loading_snippet(repo_id),
        _table(("Config", "Rows"), _configs(manifest)),
        _table(("Group", "Concepts"), _groups(manifest)),
        _table(("Column", "Content"), _columns(manifest, schemas["task"])),
        *map(as_text, manifest.notes),
        f"Digest of all pixels and labels: `{manifest.digest}`.",
        "## Credit",
        as_text(manifest.credit) or "No source or licence was stated for this data.",
    ]
    page = "\n\n".join(filter(None, paragraphs))
    return with_header(our_header(manifest, schemas), f"\n{page}\n")


def _table(headings: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"| {left} | {right} |" for left, right in (headings, ("---", "---"), *rows))


def _configs(manifest: IngestedManifest) -> Iterable[tuple[str, str]]:
    for domain, splits in manifest.splits.items():
        value = manifest.domain_values.get(domain, domain)
        title = f"`{domain}`" if value == domain else f"`{domain}` ({as_text(value)})"
        yield title, row_counts(splits)


def _groups(manifest: IngestedManifest) -> Iterable[tuple[str, str]]:
    for name, concepts in manifest.groups.items():
        yield as_text(name), as_text(", ".join(concepts))
    grouped = {concept for concepts in manifest.groups.values() for concept in concepts}
    if free := [concept for concept in manifest.concepts if concept not in grouped]:
        yield "In no group", as_text(", ".join(free))


def _columns(manifest: IngestedManifest, schema: pa.Schema) -> Iterable[tuple[str, str]]:
    yield from ((f"`{name}`", text) for name, text in _COLUMNS.items() if name in schema.names)
    for name, rates in manifest.error_rates.items():
        yield f"`concepts_{name}`", f"Surrogate labels in the task: {rates['all']:.1%} of the known ones are wrong"
