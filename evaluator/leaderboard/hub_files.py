"""The large files of an entry, which lie in a dataset repository on the Hub."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from elements_gen import ElementsError
from elements_gen.common.files import checksum
from elements_gen.dataset.hub import hub_call

from ..runtime.cache import cache_key
from .entries import MAX_HUB_BYTES, Entry

T = TypeVar("T")


def fetch(entry: Entry, relative: str) -> Path:
    """One of the entry's files from its pinned commit on the Hub."""
    from huggingface_hub import hf_hub_download

    repo_id, _, commit = (entry.hub or "").partition("@")
    file = f"{entry.hub_folder}/{relative}" if entry.hub_folder else relative
    where: dict[str, Any] = {"repo_id": repo_id, "filename": file, "repo_type": "dataset", "revision": commit}
    name = f"{entry.hub}/{file}"
    if hub_call(name, lambda: hf_hub_download(**where, dry_run=True)).file_size > MAX_HUB_BYTES:
        raise ElementsError(f"{name} is larger than the limit of {MAX_HUB_BYTES >> 30} GB.")
    path = Path(hub_call(name, lambda: hf_hub_download(**where)))
    if checksum(path) != entry.files[relative]:
        raise ElementsError(f"{name} is not the file that was scored: its checksum differs.")
    return path


def uploaded(entry: Entry, staged: Path, name: str, repo_id: str) -> Entry:
    """Put the entry's files into a public repository, which is made if it is missing.

    Their folder there is named after their content, so nothing that the repository holds is replaced.

    Args:
        entry: The entry.
        staged: The folder that holds its files.
        name: Its `<track>/<name>`.
        repo_id: `owner/name`.

    Returns:
        The entry, with the commit that holds its files.
    """
    from huggingface_hub import CommitOperationAdd, HfApi

    def hub(method: Callable[..., T], **options: Any) -> T:
        return hub_call(repo_id, lambda: method(repo_id=repo_id, repo_type="dataset", **options), writing=True)

    if too_large := [relative for relative in entry.files if (staged / relative).stat().st_size > MAX_HUB_BYTES]:
        raise ElementsError(f"{too_large[0]} is larger than the limit of {MAX_HUB_BYTES >> 30} GB.")
    api, folder = HfApi(), f"{name}-{cache_key(entry.files)[:12]}"
    hub(api.create_repo, private=False, exist_ok=True)
    if hub(api.repo_info).private:
        raise ElementsError(
            f"{repo_id} is private, so nobody could check the entry. Name a public or a new repository."
        )
    operations = [CommitOperationAdd(f"{folder}/{relative}", staged / relative) for relative in entry.files]
    commit = hub(api.create_commit, operations=operations, commit_message=f"Files of the entry {name}")
    return Entry.model_validate(dict(entry) | {"hub": f"{repo_id}@{commit.oid}", "hub_folder": folder})
