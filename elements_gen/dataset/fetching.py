"""Opening a dataset by name: a folder here, or a repository on the Hugging Face Hub."""

import os
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import ElementsError
from .hub import REPO_NAME, hub_call
from .hub_commits import UNFINISHED
from .hub_failures import hub_failure
from .manifest import CARD, MANIFEST
from .manifest_file import read_manifest
from .reader import Dataset

if TYPE_CHECKING:
    from huggingface_hub import DatasetInfo

DataSource = Dataset | str | os.PathLike[str]


def open_dataset(source: DataSource) -> Dataset:
    """A dataset from a folder or from the Hub.

    Args:
        source: A `Dataset`, a folder, `owner/name` or `owner/name@revision`.

    Returns:
        The dataset. One from the Hub lies in the Hub's cache.
    """
    if isinstance(source, Dataset):
        return source
    path = Path(source).expanduser()
    if path.exists():
        return Dataset(path)
    missing = f"{source} does not exist. Make it with `elements generate` or `elements ingest`."
    hub_name = REPO_NAME.fullmatch(source) if isinstance(source, str) else None
    if not hub_name:
        raise ElementsError(missing)
    # `runs/quik` is a slip of the pen, and its name should not travel to the Hub.
    if path.parent.is_dir() and not hub_name["revision"]:
        raise ElementsError(f"{missing} For the Hub's dataset of that name, write {source}@main.")
    return Dataset(_download(hub_name["repo_id"], hub_name["revision"], f"{source}, which is no folder here"))


def _listing(repo_id: str, revision: str | None) -> "DatasetInfo | None":
    """The revision's commit and files; None if the Hub does not give them, so that the cache has to do."""
    from huggingface_hub import HfApi

    try:
        return HfApi().dataset_info(repo_id, revision=revision, timeout=30)
    except Exception as error:
        failure = hub_failure(error)
        if failure is None or failure.status == 429:
            raise
        return None


def _download(repo_id: str, revision: str | None, name: str) -> Path:
    """Under a rate limit the client silently makes do with what it has cached. The listing shows when it has."""
    from huggingface_hub import hf_hub_download, snapshot_download

    def fetch(file: str, at: str | None) -> Path:
        return Path(hub_call(name, partial(hf_hub_download, repo_id, file, repo_type="dataset", revision=at)))

    listing = hub_call(name, partial(_listing, repo_id, revision))
    siblings = listing.siblings if listing else None
    listed = [file.rfilename for file in siblings or ()]
    if listing and MANIFEST not in listed:
        if UNFINISHED in listed:
            raise ElementsError(f"An upload to {repo_id} is under way or was cut off. Name an earlier tag after an @.")
        raise ElementsError(f"{repo_id} on the Hub is not an Elements Bench dataset: it has no {MANIFEST}.")
    # The manifest comes first, so that some other, huge dataset is refused before it is fetched.
    folder = fetch(MANIFEST, revision).parent
    if listing and folder.name != listing.sha:
        folder = fetch(MANIFEST, listing.sha).parent
    patterns = [*(f"{domain}/*.parquet" for domain in read_manifest(folder).splits), CARD, "labels/*"]
    hub_call(
        name, partial(snapshot_download, repo_id, repo_type="dataset", revision=folder.name, allow_patterns=patterns)
    )
    for file in listed:
        if any(fnmatchcase(file, pattern) for pattern in patterns) and not (folder / file).exists():
            fetch(file, folder.name)
    return folder
