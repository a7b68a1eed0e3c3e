"""The kinds of stored submission. Each has a key in `submission.yaml`, which names its file, and a reader."""

from collections.abc import Callable
from pathlib import Path

from pydantic import create_model

from elements_gen.common.errors import SettingError

from .networks import read_network
from .projection import read_projection
from .schema import FileSettings
from .scorer import Scorer
from .table_files import read_table

Reader = Callable[[Path, FileSettings, str | None], Scorer]
"""From the file, the keys of `submission.yaml`, and the user's `id_column`."""

READERS: dict[str, Reader] = {
    "scores": lambda path, _settings, id_column: read_table(path, id_column=id_column),
    "projection": lambda path, settings, _id_column: read_projection(path, settings),
    "network": lambda path, settings, _id_column: read_network(path, settings),
}
NEEDED_KEYS = {"projection": ("backbone", "concepts")}


def validated_settings(document: object) -> tuple[FileSettings, str, Path]:
    """The content of a `submission.yaml`, its kind, and the file that it names for that."""
    file_keys: dict = dict.fromkeys(READERS, (Path | None, None))
    settings = create_model("Submission", __base__=FileSettings, **file_keys).model_validate(document)
    kinds = [kind for kind in READERS if getattr(settings, kind)]
    if len(kinds) != 1:
        names = " and ".join(f"`{kind}`" for kind in READERS)
        raise SettingError(f"A submission needs one of {names}, and only one.")
    [kind] = kinds
    if settings.head and kind != "network":
        raise SettingError("goes with a `network`. Remove it.", "head")
    for key in NEEDED_KEYS.get(kind, ()):
        if not getattr(settings, key) and not (key == "concepts" and settings.match):
            raise SettingError(f"is required with a {kind}. Add it.", key)
    return settings, kind, getattr(settings, kind)
