"""The card and the preview in a dataset folder. They are ours to replace only while nobody has edited them.

Each carries a hash of its own content, so an edit shows in any copy of the folder, whatever became of the manifest.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from PIL import Image, PngImagePlugin

from ..common.errors import ElementsError
from ..common.files import atomically, write_text
from ..common.workers import notify
from .card import loading_keys, version_stamp
from .card_yaml import header_text
from .drawn_card import drawn_card, first_release_card
from .drawn_manifest import DrawnManifest
from .ingested_card import ingested_card
from .ingested_manifest import IngestedManifest
from .manifest import CARD, CONTACT_SHEET, Manifest
from .preview import contact_sheet

SPARE_CARD = "README.generated.md"
"""Our card, where the user has an edited one that describes other rows."""
CONFIGS = ".huggingface.yaml"
"""`datasets` lets the keys in this file override those of the card's header."""

PREVIEW_DOMAINS = 12
_MARK = "Elements Bench replaces this file unless it has been edited"


def marked(text: str, name: str = CARD) -> str:
    """`text` with a last line, a comment in the language of the file `name`, that holds its hash."""
    mark = f"{_MARK}: {hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return f"{text}# {mark}\n" if name == CONFIGS else f"{text}<!-- {mark} -->\n"


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _is_users(path: Path) -> bool:
    """Whether something stands at `path` that is not as we wrote it."""
    if not path.exists():
        return False
    if path.name == CONTACT_SHEET:
        with suppress(OSError, SyntaxError, Image.DecompressionBombError), Image.open(path) as image:
            return _MARK not in image.info or image.info[_MARK] != _image_hash(image)
        return True
    text = _text(path)
    without_mark = "".join(text.splitlines(keepends=True)[:-1])
    return text != marked(without_mark, path.name)


def _image_hash(image: Image.Image) -> str:
    return hashlib.sha256(image.convert("RGB").tobytes()).hexdigest()


def _save_preview(image: Image.Image, path: Path) -> None:
    mark = PngImagePlugin.PngInfo()
    mark.add_text(_MARK, _image_hash(image))
    with atomically(path) as partial:
        image.save(partial, "PNG", pnginfo=mark)


def card_is_edited(folder: Path, manifest: Manifest) -> bool:
    is_first_release = isinstance(manifest, DrawnManifest) and _text(folder / CARD) == first_release_card(manifest)
    return _is_users(folder / CARD) and not is_first_release


def mark_first_release(folder: Path, manifest: DrawnManifest) -> None:
    """Release 0.1.0 wrote no marks. Add one to the card and the preview, if they are what it made of `manifest`."""
    if _text(folder / CARD) == first_release_card(manifest):
        write_text(folder / CARD, marked(_text(folder / CARD)))
    if manifest.has_photos or not _is_users(folder / CONTACT_SHEET):
        return
    try:
        drawn = contact_sheet(manifest.scenario, most_domains=PREVIEW_DOMAINS)
        with Image.open(folder / CONTACT_SHEET) as stored:
            unedited = _image_hash(stored) == _image_hash(drawn)
    except (ElementsError, OSError, SyntaxError, Image.DecompressionBombError):
        return
    if unedited:
        _save_preview(drawn, folder / CONTACT_SHEET)


def check_configs(folder: Path) -> None:
    if _is_users(folder / CONFIGS):
        raise ElementsError(
            f"{folder / CONFIGS} is not as we wrote it, and could make `load_dataset` serve stale rows. "
            f"Move its settings into the header of {CARD}, and remove it."
        )


def are_current(folder: Path, manifest: Manifest) -> bool:
    """Whether the card and the preview are there, and `load_dataset` is led to the rows of `manifest`."""
    header = folder / CONFIGS if (folder / CONFIGS).exists() else folder / CARD
    has_preview = (folder / CONTACT_SHEET).exists() or not manifest.has_images
    return (folder / CARD).exists() and has_preview and version_stamp(manifest) in _text(header)


def our_card(manifest: Manifest, schemas: dict[str, pa.Schema], repo_id: str | None = None) -> str:
    """The text of `README.md`. `schemas` has the columns of each domain, and `repo_id` is the name on the Hub."""
    if isinstance(manifest, IngestedManifest):
        return marked(ingested_card(manifest, schemas, repo_id))
    assert isinstance(manifest, DrawnManifest)
    return marked(drawn_card(manifest, schemas, repo_id))


def stage(manifest: Manifest, preview: Image.Image | None, schemas: dict[str, pa.Schema], staging: Path) -> None:
    """Write the card and the preview under `staging`. `schemas` has the columns of each domain."""
    if preview:
        _save_preview(preview, staging / CONTACT_SHEET)
    write_text(staging / CARD, our_card(manifest, schemas))


def install(manifest: Manifest, schemas: dict[str, pa.Schema], staging: Path, folder: Path) -> None:
    """Move the staged card and preview into `folder`, around any that are the user's."""
    edited = _is_users(folder / CARD)
    if not edited:
        (staging / CARD).replace(folder / CARD)
    if edited and version_stamp(manifest) not in _text(folder / CARD):
        write_text(folder / CONFIGS, marked(header_text(loading_keys(manifest, schemas)), CONFIGS))
        if _is_users(folder / SPARE_CARD):
            notify(f"{folder / CARD} and {SPARE_CARD} were edited, so they stay. Remove one to get the new card.")
        else:
            (staging / CARD).replace(folder / SPARE_CARD)
            notify(f"{folder / CARD} was edited, so it stays. The card of the new rows is {folder / SPARE_CARD}.")
    else:
        for name in (CONFIGS, SPARE_CARD):
            if not _is_users(folder / name):
                (folder / name).unlink(missing_ok=True)
    if _is_users(folder / CONTACT_SHEET):
        return
    if manifest.has_images:
        (staging / CONTACT_SHEET).replace(folder / CONTACT_SHEET)
    else:
        (folder / CONTACT_SHEET).unlink(missing_ok=True)
