"""The commits that make a repository on the Hub equal to a dataset folder.

A change of few files is one commit. A larger one first takes the manifest and the card's configs away, and its last
commit puts the new ones in place. So every revision is the earlier dataset, the new one, or nothing that loads.
"""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common.errors import ElementsError
from ..common.files import is_desktop_litter
from .added_labels import RECORD, TABLE
from .hub_card import Card, finished_text, unfinished_text
from .manifest import CARD, CONTACT_SHEET, MANIFEST, Manifest
from .reader import Dataset

if TYPE_CHECKING:
    from huggingface_hub import HfApi

FILES_PER_COMMIT = 99
FILES_PER_FOLDER = 10_000
UNFINISHED = "unfinished.json"
"""Stands in for the manifest between the first commit and the last, and lists the shards that are ours."""

_OUR_KEYS = {"renderer_version", "ingest_version"}
"""A manifest of ours has one of these, and so has the file that stands in for it."""
_NEW_REPOSITORY = re.compile(r"\.gitattributes|README\.md|(LICEN[CS]E|COPYING)([.-][\w.-]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Upload:
    source: Path | bytes
    sha256: str

    @classmethod
    def of(cls, content: bytes) -> "Upload":
        return cls(content, hashlib.sha256(content).hexdigest())


Commit = dict[str, Upload | None]
"""What becomes of each path. None deletes it."""


@dataclass(frozen=True)
class Remote:
    """A repository's main branch at one revision."""

    revision: str
    private: bool
    hashes: dict[str, str]
    """Of each file: its SHA-256 if it is stored as a large file, or else git's hash."""
    card: Card
    digest: str | None
    """That of the dataset which is there."""
    shards: set[str] | None
    """The shards that we put there; None if we never published there."""

    @classmethod
    def read(cls, api: "HfApi", repo_id: str) -> "Remote":
        from huggingface_hub.hf_api import RepoFile

        info = api.dataset_info(repo_id)
        where: dict[str, Any] = {"repo_id": repo_id, "repo_type": "dataset", "revision": info.sha}
        files = [entry for entry in api.list_repo_tree(recursive=True, **where) if isinstance(entry, RepoFile)]
        hashes = {file.path: file.lfs.sha256 if file.lfs else file.blob_id for file in files}

        def text(name: str) -> str:
            if name not in hashes:
                return ""
            return Path(api.hf_hub_download(filename=name, **where)).read_text(encoding="utf-8", errors="replace")

        try:
            record = json.loads(text(MANIFEST if MANIFEST in hashes else UNFINISHED))
        except json.JSONDecodeError:
            record = None
        is_ours = isinstance(record, dict) and "files" in record and bool(_OUR_KEYS & record.keys())
        return cls(
            revision=str(info.sha),
            private=bool(info.private),
            hashes=hashes,
            card=Card.parse(text(CARD), f"{CARD} in {repo_id}"),
            digest=record.get("digest") if is_ours else None,
            shards=set(record["files"]) if is_ours else None,
        )

    @property
    def is_foreign(self) -> bool:
        """Whether it holds anything but a dataset of ours, or the licence that a new repository may start with."""
        names = [path for path in self.hashes if not is_desktop_litter(path)]
        is_new = all(map(_NEW_REPOSITORY.fullmatch, names)) and self.card.is_only_metadata
        return self.shards is None and not is_new

    def has(self, path: str, upload: Upload | None) -> bool:
        """Whether `path` is already as a commit would leave it."""
        from huggingface_hub.utils.sha import git_hash

        remote_hash = self.hashes.get(path)
        if upload is None:
            return remote_hash is None
        return remote_hash == upload.sha256 or (
            isinstance(upload.source, bytes) and remote_hash == git_hash(upload.source)
        )


def uploads(dataset: Dataset) -> dict[str, Upload]:
    """The dataset's own files, all but the card."""
    manifest = dataset.manifest
    files = {path: Upload(dataset.path / path, record.sha256) for path, record in manifest.files.items()}
    domain, count = Counter(path.partition("/")[0] for path in files).most_common(1)[0]
    if count > FILES_PER_FOLDER:
        raise ElementsError(
            f"{dataset.path / domain} has {count:,} shards, and a folder on the Hub holds {FILES_PER_FOLDER:,} files. "
            "Generate it with a larger shard_rows, or spread its rows over several domains."
        )
    if (dataset.path / CONTACT_SHEET).exists():
        files[CONTACT_SHEET] = Upload.of((dataset.path / CONTACT_SHEET).read_bytes())
    for name, labels in dataset.added_labels.items():
        files[f"labels/{name}/{TABLE}"] = Upload(labels.folder / TABLE, labels.record.sha256)
        files[f"labels/{name}/{RECORD}"] = Upload.of(labels.record.text().encode())
    files[MANIFEST] = Upload.of(manifest.text().encode())
    return files


def plan(remote: Remote, manifest: Manifest, files: dict[str, Upload], card: Card) -> list[Commit]:
    """The commits that remain to be made."""

    def pending(commit: Commit) -> Commit:
        return {path: upload for path, upload in commit.items() if not remote.has(path, upload)}

    earlier_shards = remote.shards or set()
    stale: Commit = dict.fromkeys(sorted(earlier_shards - files.keys()))
    middle = pending(stale | {path: upload for path, upload in files.items() if path != MANIFEST})
    closing: Commit = {CARD: Upload.of(finished_text(card, remote.card).encode()), MANIFEST: files[MANIFEST]}
    whole = middle | pending(closing | {UNFINISHED: None})
    if len(whole) <= FILES_PER_COMMIT:
        return [whole] if whole else []

    record = manifest.model_dump(include=_OUR_KEYS) | {"files": sorted(earlier_shards | manifest.files.keys())}
    opening: Commit = {
        MANIFEST: None,
        CARD: Upload.of(unfinished_text(remote.card).encode()),
        UNFINISHED: Upload.of(json.dumps(record).encode()),
    }
    changes = list(middle.items())
    parts = [dict(changes[start : start + FILES_PER_COMMIT]) for start in range(0, len(changes), FILES_PER_COMMIT)]
    return [commit for commit in (pending(opening), *parts, closing | {UNFINISHED: None}) if commit]


def send(api: "HfApi", repo_id: str, commits: list[Commit], parent: str, message: str) -> str:
    """Upload every file, and only then make the commits, each on top of the last. Returns the final revision."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    def operation(path: str, upload: Upload | None) -> Any:
        return CommitOperationAdd(path, upload.source) if upload else CommitOperationDelete(path, is_folder=False)

    operations = [{path: operation(path, upload) for path, upload in commit.items()} for commit in commits]
    # The client judges here, once, whether a file has changed. That cannot be known yet for the card and the manifest.
    early = [
        (upload, operations[number][path])
        for number, commit in enumerate(commits)
        for path, upload in commit.items()
        if upload and path not in (CARD, MANIFEST)
    ]
    api.preupload_lfs_files(repo_id, [addition for _, addition in early], repo_type="dataset", free_memory=False)
    for upload, addition in early:
        if addition.upload_info.sha256.hex() != upload.sha256:
            raise ElementsError(f"{addition.path_or_fileobj} changed during the upload. Publish the folder again.")
    for number, commit_operations in enumerate(operations, start=1):
        title = message if number == len(operations) else f"{message}, part {number} of {len(operations)}"
        parent = api.create_commit(
            repo_id, list(commit_operations.values()), repo_type="dataset", commit_message=title, parent_commit=parent
        ).oid
    return parent
