"""Publishing a dataset folder to the Hugging Face Hub, and fetching one back."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Any, TypeVar

from ..common.errors import ElementsError
from .hub_card import card_to_publish
from .hub_commits import UNFINISHED, Remote, plan, send, uploads
from .hub_failures import HubFailure, hub_failure
from .manifest import CARD, MANIFEST, read_manifest
from .reader import Dataset

if TYPE_CHECKING:
    from huggingface_hub import DatasetInfo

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
    """Run `call`, waiting out rate limits and broken transfers. A failure of the Hub becomes an `ElementsError`.

    Args:
        repo_id: What messages call the repository.
        call: Uses `huggingface_hub`. It must be safe to run again.
        writing: Also outlast a Hub that does not answer. A reader is told at once, since it may simply be offline.
    """
    from huggingface_hub import errors

    for wait in (*RETRY_WAITS, None):
        try:
            return call()
        except (errors.HFValidationError, errors.RevisionNotFoundError) as error:
            raise ElementsError(f"{repo_id}: no such name or revision. {str(error).splitlines()[0]}") from None
        except ElementsError:
            raise
        except Exception as error:
            failure = hub_failure(error)
            if failure is None:
                raise
            if wait is None or not _may_pass(failure, writing):
                raise ElementsError(_message(failure, repo_id, writing)) from None
        if failure.wait:
            logging.getLogger(__name__).warning("The Hub asks for a pause of %d s. Waiting.", failure.wait)
        sleep(wait if failure.wait is None else failure.wait)
    raise AssertionError("the last round returns or raises")


def _may_pass(failure: HubFailure, writing: bool) -> bool:
    broke_off = not failure.offline and (failure.status is None or failure.status >= 500)
    return failure.status == 429 or (broke_off and (writing or failure.in_transfer))


def _message(failure: HubFailure, repo_id: str, writing: bool) -> str:
    reason = f": {failure.reason.rstrip('.')}" if failure.reason else ""
    access = "write access to it" if writing else "access to it, and check the name"
    log_in = f"in (`hf auth login`) with a token that has {access}."
    if failure.status == 429:
        return f"The Hub is limiting requests for {repo_id}{reason}. Wait, and run it again."
    if failure.status is None or failure.status >= 500:
        return f"The Hub failed for {repo_id}{reason}. Check the network, and run it again."
    refusal = f"The Hub refused {repo_id} ({failure.status}){reason}."
    advice = {
        401: f"Log {log_in}",
        403: f"If that is about permissions, log {log_in}",
        404: f"Log {log_in}",
        412: "Someone else changed it meanwhile. Look at what they did before you run this again.",
    }
    return f"{refusal} {advice.get(failure.status, '')}".strip()


def publish(data: DataSource, repo_id: str, *, public: bool = False, tag: str | None = None) -> Published:
    """Verify a dataset folder, make the repository's main branch equal to it, and tag the result.

    Args:
        data: The folder, or a `Dataset`.
        repo_id: `owner/name`. The repository is made if it is missing.
        public: Let anyone read it. An existing repository must be public or private to match.
        tag: By default `v-` and the start of the digest. A tag that exists is never moved.

    Returns:
        The repository's address, the revision that holds the dataset, and its tag.
    """
    from huggingface_hub import HfApi

    if not (named := _REPO.fullmatch(repo_id)) or named[2]:
        raise ElementsError(f"{repo_id} is not a repository name. Write it as owner/name.")
    dataset = data if isinstance(data, Dataset) else Dataset(os.fspath(data))
    dataset.verify()
    files, card = uploads(dataset), card_to_publish(dataset, repo_id)
    api = HfApi()

    def hub(method: Callable[..., T], **options: Any) -> T:
        return hub_call(repo_id, lambda: method(repo_id=repo_id, repo_type="dataset", **options), writing=True)

    url = hub(api.create_repo, private=not public, exist_ok=True)
    tags = {ref.name: ref.target_commit for ref in hub(api.list_repo_refs).tags}

    def bring_up_to_date() -> str:
        # Each try looks afresh, because a commit may have landed though its answer was lost.
        remote = Remote.read(api, repo_id)
        _check_repository(remote, repo_id, public)
        if tag in tags and (remote.digest != dataset.digest or tags[tag] != remote.revision):
            raise ElementsError(f"{repo_id} has a tag {tag} already, and a published tag never moves. Choose another.")
        commits = plan(remote, dataset.manifest, files, card)
        return send(api, repo_id, commits, remote.revision, f"Dataset {dataset.digest[:12]}")

    revision = hub_call(repo_id, bring_up_to_date, writing=True)
    name = tag or f"v-{dataset.digest[:12]}"
    if tags.get(name, revision) != revision:  # the same images with another card or more label sets
        name = f"{name}-{revision[:7]}"
    hub(api.create_tag, tag=name, revision=revision, exist_ok=True)
    return Published(str(url), revision, name)


def _check_repository(remote: Remote, repo_id: str, public: bool) -> None:
    if not remote.private and not public:
        raise ElementsError(f"{repo_id} exists and is public. Pass --public to publish there, or choose another name.")
    if remote.private and public:
        raise ElementsError(
            f"{repo_id} exists and is private, and opening it would open its history too. "
            "Make it public in its settings on the Hub, or leave out --public."
        )
    if remote.is_foreign:
        raise ElementsError(f"{repo_id} holds files that are not an Elements Bench dataset. Choose another name.")


def open_dataset(source: DataSource) -> Dataset:
    """A dataset from a folder or from the Hub.

    Args:
        source: A `Dataset`, a folder, `owner/name` or `owner/name@revision`.
    """
    if isinstance(source, Dataset):
        return source
    path, named = Path(source).expanduser(), _REPO.fullmatch(source) if isinstance(source, str) else None
    # `runs/quik` is a slip of the pen, and its name should not travel to the Hub.
    if path.exists() or not named or (path.parent.is_dir() and not named[2]):
        if not path.exists():
            hub = f" For the Hub's dataset of that name, write {source}@main." if named else ""
            raise ElementsError(f"{source} does not exist. Make it with `elements generate`.{hub}")
        return Dataset(path)
    return Dataset(_download(named[1], named[2], f"{source}, which is no folder here"))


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
    listed = [file.rfilename for file in listing.siblings or ()] if listing else []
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
