"""Publishing a dataset folder to the Hugging Face Hub."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..common.errors import ElementsError
from .fetching import DataSource
from .hub import REPO_NAME, hub_call
from .hub_card import card_to_publish
from .hub_commits import Remote, plan, send, uploads
from .reader import Dataset

T = TypeVar("T")


@dataclass(frozen=True)
class Published:
    url: str
    revision: str
    tag: str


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

    hub_name = REPO_NAME.fullmatch(repo_id)
    if not hub_name or hub_name["revision"]:
        raise ElementsError(f"{repo_id} is not a repository name. Write it as owner/name.")
    dataset = data if isinstance(data, Dataset) else Dataset(os.fspath(data))
    dataset.verify()
    files = uploads(dataset)
    card = card_to_publish(dataset, repo_id)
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
