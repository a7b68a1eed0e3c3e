"""Dataset folders: writing, reading and sharing them."""

from ..common.lazy import Lazy

READERS = {
    "generate": Lazy("elements_gen.dataset.drawn_reader:DrawnDataset"),
    "ingest": Lazy("elements_gen.dataset.ingested_reader:IngestedDataset"),
}
"""The subclass of `Dataset` that reads the folders of each command. It is named here, so `Dataset` imports none."""
