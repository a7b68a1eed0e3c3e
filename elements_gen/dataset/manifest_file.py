"""Reading `manifest.json`."""

import json
from pathlib import Path

from pydantic import ValidationError

from ..common.errors import ElementsError
from ..common.files import WORK
from ..common.yaml_files import first_problem
from .drawn_manifest import DrawnManifest
from .manifest import FORMAT, MANIFEST, Manifest


def edited_manifest_error(folder: Path) -> ElementsError:
    return ElementsError(f"{folder / MANIFEST} is damaged or was edited. Generate or download the folder again.")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / WORK / "dataset").exists():
            raise ElementsError(
                f"{folder} is incomplete: its run was cut off. Run `elements generate` again to finish."
            )
        hint = f" Did you mean {folder / 'data'}?" if (folder / "data" / MANIFEST).is_file() else ""
        raise ElementsError(f"{folder} is not a dataset folder: it has no {MANIFEST}.{hint}")
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise ElementsError(f"{path} has format {data['format']}, which is newer than this release. Upgrade.")
        manifest = DrawnManifest.model_validate(data)
        consistent = manifest.is_consistent()
    except ValidationError as error:
        raise ElementsError(f"{path} is damaged: {first_problem(error)} Or generate the folder again.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, IndexError, ZeroDivisionError):
        consistent = False
    if not consistent:
        raise edited_manifest_error(folder)
    return manifest
