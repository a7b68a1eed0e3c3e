"""Publishing a dataset folder to the Hugging Face Hub, and fetching one back."""

import json
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .added_labels import ABOUT, TABLE
from .card import card
from .errors import ElementsError
from .folder import Dataset
from .manifest import CARD, CONTACT_SHEET, MANIFEST

T = TypeVar("T")

DataSource = Dataset | str | os.PathLike[str]
RETRY_WAITS = (1, 2, 4, 8, 16, 32)
_REPO = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")


@dataclass(frozen=True)
class Published:
    url: str
    revision: str
    tag: str


def hub_call(repo_id: str, call: Callable[[], T], *, writing: bool = False) -> T:
    """Run `call`, waiting out rate limits and, when `writing`, dropped connections. A refusal becomes a message."""
    from huggingface_hub import errors

    for wait in (*RETRY_WAITS, None):
        try:
            return call()
        except (errors.HFValidationError, errors.RevisionNotFoundError) as error:
            raise ElementsError(f"{repo_id}: no such name or revision. {str(error).splitlines()[0]}") from None
        except ElementsError:
            raise
        except Exception as error:
            causes = [error]
            while cause := causes[-1].__cause__:
                causes.append(cause)  # type: ignore[arg-type]
            if not any(type(c).__module__.startswith(("http", "huggingface_hub")) for c in causes):
                raise
            responses = [response for c in causes if (response := getattr(c, "response", None)) is not None]
            status = responses[0].status_code if responses else None
            if status in (401, 403, 404):
                need = "write access to it" if writing else "access to it, and check the name"
                raise ElementsError(
                    f"The Hub refused {repo_id} ({status}). Log in (`hf auth login`) with a token that has {need}."
                ) from None
            passing = status == 429 or (writing and (status is None or status >= 500))
            if wait is None or not passing:
                reason = "is limiting requests" if status == 429 else f"failed ({str(causes[-1]).splitlines()[:1]})"
                raise ElementsError(f"The Hub {reason} for {repo_id}. Check the network, and run it again.") from None
            asked = responses[0].headers.get("retry-after", "") if responses else ""
            time.sleep(min(int(asked), 300) if asked.isdecimal() else wait)
    raise AssertionError("the last round returns or raises")


def publish(data: DataSource, repo_id: str, *, public: bool = False, tag: str | None = None) -> Published:
    """Verify the folder, make the repository's main branch equal to it in one commit, and tag that commit."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    if not (named := _REPO.fullmatch(repo_id)) or named[2]:
        raise ElementsError(f"{repo_id} is not a repository name. Write it as owner/name.")
    dataset = Dataset(os.fspath(data))
    dataset.verify()
    api, repo = HfApi(), {"repo_id": repo_id, "repo_type": "dataset"}

    def hub(method: Callable[..., T], **options: Any) -> T:
        return hub_call(repo_id, lambda: method(**repo, **options), writing=True)

    url = hub(api.create_repo, private=not public, exist_ok=True)
    info = hub(api.repo_info)
    if not info.private and not public:
        raise ElementsError(f"{repo_id} exists and is public. Pass --public to publish there, or choose another name.")
    if info.private and public:
        raise ElementsError(
            f"{repo_id} exists and is private, and opening it would open its history too. "
            "Make it public in its settings on the Hub, or leave out --public."
        )
    there = set(hub(api.list_repo_files, revision=info.sha)) - {".gitattributes"}
    earlier: Any = None
    if MANIFEST in there:
        earlier = json.loads(Path(hub(api.hf_hub_download, filename=MANIFEST, revision=info.sha)).read_bytes())
    if there and not (isinstance(earlier, dict) and {"renderer_version", "files"} <= earlier.keys()):
        raise ElementsError(f"{repo_id} holds files that are not an Elements Bench dataset. Choose another name.")

    files = [*dataset.manifest.files, MANIFEST, *([CONTACT_SHEET] if (dataset.path / CONTACT_SHEET).exists() else [])]
    files += [f"labels/{name}/{file}" for name in dataset.added_labels for file in (ABOUT, TABLE)]
    stale = sorted(there & set(earlier["files"] if earlier else ()) - set(files))
    text = (dataset.path / CARD).read_text(encoding="utf-8")
    text = card(dataset.manifest, repo_id) if text == card(dataset.manifest) else text  # an edited card goes as it is
    tags = {ref.name: ref.target_commit for ref in hub(api.list_repo_refs).tags}
    if tag in tags and (not earlier or earlier.get("digest") != dataset.digest or tags[tag] != info.sha):
        raise ElementsError(f"{repo_id} has a tag {tag} already, and a published tag never moves. Choose another.")

    def commit(**where: Any) -> Any:
        # Operations are used up by a try. Files that did arrive are not sent again.
        adds = [CommitOperationAdd(path, dataset.path / path) for path in files]
        operations: list[Any] = [*adds, CommitOperationAdd(CARD, text.encode()), *map(CommitOperationDelete, stale)]
        return api.create_commit(operations=operations, commit_message=f"Dataset {dataset.digest[:12]}", **where)

    revision = hub(commit).oid
    tag = tag or f"v-{dataset.digest[:12]}"
    if tags.get(tag, revision) != revision:  # the same images with another card or more label sets
        tag = f"{tag}-{revision[:7]}"
    hub(api.create_tag, tag=tag, revision=revision, exist_ok=True)
    return Published(str(url), revision, tag)


def open_dataset(source: DataSource) -> Dataset:
    """A dataset from a folder, or from the Hub as `owner/name` or `owner/name@revision`."""
    if isinstance(source, Dataset):
        return source
    path, named = Path(source).expanduser(), _REPO.fullmatch(source) if isinstance(source, str) else None
    # `runs/quik` is a slip of the pen, and its name should not travel to the Hub.
    if path.exists() or not named or (path.parent.is_dir() and not named[2]):
        if not path.exists():
            hub = f" For the Hub's dataset of that name, write {source}@main." if named else ""
            raise ElementsError(f"{source} does not exist. Make it with `elements generate`.{hub}")
        return Dataset(path)
    from huggingface_hub import hf_hub_download, snapshot_download

    repo: dict[str, Any] = {"repo_id": named[1], "repo_type": "dataset"}
    name = f"{source}, which is no folder here"
    # The manifest comes first, so that some other, huge dataset is refused before it is fetched.
    folder = Path(hub_call(name, lambda: hf_hub_download(filename=MANIFEST, revision=named[2], **repo))).parent
    dataset = Dataset(folder)
    patterns = [*(f"{domain}/*.parquet" for domain in dataset.domains), CARD, "labels/*"]
    hub_call(name, lambda: snapshot_download(revision=folder.name, allow_patterns=patterns, **repo))
    return dataset
