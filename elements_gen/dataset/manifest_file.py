"""Reading `manifest.json`."""

import json
from pathlib import Path

from pydantic import ValidationError

from ..common.errors import ElementsError
from ..common.files import WORK
from ..common.yaml_files import first_problem
from .drawn_manifest import DrawnManifest
from .ingested_manifest import IngestedManifest
from .manifest import FORMAT, MANIFEST, PREPARED, Manifest


def edited_manifest_error(folder: Path, command: str = "generate") -> ElementsError:
    return ElementsError(
        f"{folder / MANIFEST} is damaged or was edited. {command.capitalize()} or download the folder again."
    )


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / WORK / "dataset").exists():
            command = "ingest" if (folder / WORK / PREPARED).exists() else "generate"
            raise ElementsError(
                f"{folder} is incomplete: its run was cut off. Run `elements {command}` again to finish."
            )
        hint = f" Did you mean {folder / 'data'}?" if (folder / "data" / MANIFEST).is_file() else ""
        raise ElementsError(f"{folder} is not a dataset folder: it has no {MANIFEST}.{hint}")
    kind: type[Manifest] = DrawnManifest
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise ElementsError(f"{path} has format {data['format']}, which is newer than this release. Upgrade.")
        if isinstance(data, dict) and "ingest_version" in data:
            kind = IngestedManifest
        manifest = kind.model_validate(data)
        consistent = manifest.is_consistent()
    except ValidationError as error:
        raise ElementsError(f"{path} is damaged: {first_problem(error)} Or {kind.command} the folder again.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, IndexError, ZeroDivisionError):
        consistent = False
    if not consistent:
        raise edited_manifest_error(folder, kind.command)
    return manifest
