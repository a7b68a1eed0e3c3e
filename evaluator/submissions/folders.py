"""Writing and removing a submission's folder. Only a file that is still as we wrote it is replaced or deleted."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from elements_gen import ElementsError
from elements_gen.common.files import WORK, checksum, is_desktop_litter, output_folder, write_text

from .schema import FILE, LABELS, PROJECTION, SCORES, inside

KIND = "submission"
LEDGER = "written.json"


def our_files(folder: Path) -> dict[str, str]:
    """The checksum, by relative path, of each file that we wrote and nobody has changed."""
    ledger = folder / WORK / LEDGER
    if not ledger.is_file():  # with no record, only the names that are always ours count
        return {
            name: checksum(folder / name) for name in (FILE, PROJECTION, SCORES, LABELS) if (folder / name).is_file()
        }
    try:
        written = [(str(name), str(digest)) for name, digest in json.loads(ledger.read_bytes())]
    except (ValueError, TypeError):
        raise ElementsError(f"{ledger} is damaged. Choose a new or empty folder.") from None
    present = [(name, digest) for name, digest in written if inside(folder, name).is_file()]
    return {name: digest for name, digest in present if checksum(folder / name) == digest}


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    if (folder / name).parent != folder:
        with suppress(OSError):
            (folder / name).parent.rmdir()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder to write a submission in. If the block succeeds, its files replace ours in `folder`."""
    with output_folder(folder, KIND) as work:
        if not (work / LEDGER).exists():
            write_text(work / LEDGER, json.dumps(sorted(our_files(folder).items())))
        staged = work / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            yield staged
            _move_into_view(staged, folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def _move_into_view(staged: Path, folder: Path) -> None:
    ours = our_files(folder)
    new = {path.relative_to(staged).as_posix(): checksum(path) for path in staged.rglob("*") if path.is_file()}
    for name in [name for name in new if name not in ours and (folder / name).exists()]:
        if not (folder / name).is_file() or checksum(folder / name) != new[name]:
            raise ElementsError(
                f"{folder / name} is yours, or was edited, and saving would overwrite it. "
                "Move it away, or choose another folder."
            )
        del new[name]  # the user's own copy serves, and stays theirs

    # The ledger lists both sets while they change places, and no submission.yaml stands between, in case of a kill.
    ledger = folder / WORK / LEDGER
    write_text(ledger, json.dumps([*ours.items(), *new.items()]))
    for name in sorted(ours.keys() - (new.keys() - {FILE}), key=lambda name: name != FILE):
        _remove(folder, name)
    for name in sorted(new, key=lambda name: name == FILE):
        inside(folder, name).parent.mkdir(exist_ok=True)
        (staged / name).replace(folder / name)
    write_text(ledger, json.dumps(sorted(new.items())))


def require_unedited(folder: Path) -> None:
    """Refuse a submission that is to be replaced or removed, if the user has made it theirs."""
    if (folder / FILE).exists() and not ((folder / WORK / KIND).exists() and FILE in our_files(folder)):
        raise ElementsError(
            f"{folder / FILE} is yours, or was edited, and this run would replace it. "
            "Move its folder away, or choose another for the run."
        )


def remove_submission(folder: Path) -> None:
    """Delete what `save` wrote there, and the folder too unless someone has added to it."""
    require_unedited(folder)
    if not (folder / WORK / KIND).exists():
        return
    for name in our_files(folder):
        _remove(folder, name)
    if all(path.name == WORK or is_desktop_litter(path.name) for path in folder.iterdir()):
        shutil.rmtree(folder)
