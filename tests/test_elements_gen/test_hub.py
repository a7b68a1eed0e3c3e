import datasets
import pytest
from scenarios import small

from elements_gen import ElementsError, generate, open_dataset, publish

NAME = "lab/shapes"


@pytest.fixture
def data(tmp_path):
    return generate(small(domains={"dark": {"background": "#000"}}), tmp_path / "data", shard_rows=20)


def test_a_dataset_goes_up_privately_and_both_clients_read_it_back(hub, data):
    (data.path / "my notes.txt").write_text("not for the Hub")
    published, repo = publish(data, NAME), hub.repos["datasets", NAME]
    assert repo.private and repo.tags == {published.tag: repo.head} and "my notes.txt" not in repo.files
    assert f'load_dataset("{NAME}"' in repo.files["README.md"].decode() and "preview.png" in repo.files
    fetched = open_dataset(f"{NAME}@{published.tag}")
    fetched.verify(pixels=True)
    assert fetched.digest == data.digest
    assert (
        datasets.load_dataset(NAME, "dark")["train"]["id"][:] == data.table("dark", "train", ["id"])["id"].to_pylist()
    )


def test_a_new_version_removes_old_shards_and_old_tags_still_open(hub, data):
    first, repo = publish(data, NAME, public=True), hub.repos["datasets", NAME]
    assert publish(data, NAME, public=True) == first and not repo.private
    repo.commit(repo.files | {"LICENSE": b"added on the Hub"})
    newer = generate(small(), data.path)
    publish(newer, NAME, public=True)
    assert {path for path in repo.files if "/" in path} == set(newer.manifest.files) and "LICENSE" in repo.files
    assert (open_dataset(f"{NAME}@{first.tag}").digest, open_dataset(NAME).digest) == (data.digest, newer.digest)
    with pytest.raises(ElementsError, match="never moves"):
        publish(newer, NAME, public=True, tag=first.tag)


def test_nothing_goes_to_a_public_or_foreign_repository_by_default(hub, data):
    hub.put(NAME, {".gitattributes": b""})
    with pytest.raises(ElementsError, match="exists and is public"):
        publish(data, NAME)
    hub.put("lab/other", {"train.csv": b"1"}, private=True)
    with pytest.raises(ElementsError, match="not an Elements Bench dataset"):
        publish(data, "lab/other")
    assert not hub.blobs


def test_a_damaged_folder_is_not_uploaded(hub, data):
    (data.path / data.split("dark", "train").files[1]).unlink()
    with pytest.raises(ElementsError, match="is missing"):
        publish(data, NAME)
    assert not hub.requests


def test_a_refused_token_gets_a_clear_error_that_does_not_repeat_it(hub, data, cli, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    outcome = cli("publish", data.path, NAME)
    assert outcome.refused("401", "write access") and "hf_expired" not in outcome.err + outcome.out


@pytest.mark.parametrize(
    "faults",
    [
        [("create", 429), ("preupload", 429), ("/commit/", 429), ("/tag/", 429)],
        [("PUT /lfs", "drop")] * 2,
        [("/commit/", "drop")],
    ],
)
def test_rate_limits_and_dropped_uploads_are_outlasted(hub, data, faults):
    hub.faults += faults
    publish(data, NAME)
    assert not hub.faults
    open_dataset(NAME).verify()


def test_an_upload_that_keeps_dropping_commits_nothing_and_a_rerun_sends_only_the_rest(hub, data):
    stubborn = data.manifest.files[data.split("task", "train").files[0]].sha256
    hub.faults += [(f"PUT /lfs/{stubborn}", "drop")] * 100
    with pytest.raises(ElementsError, match="run it again"):
        publish(data, NAME)
    assert list(hub.repos["datasets", NAME].files) == [".gitattributes"]
    hub.faults.clear()
    hub.requests.clear()
    publish(data, NAME)
    assert [line for line in hub.requests if line.startswith("PUT")] == [f"PUT /lfs/{stubborn}"]


def test_a_wrong_name_or_revision_is_a_clear_error(hub, data, monkeypatch):
    publish(data, NAME)
    for name, words in (("lab/none", "refused"), (f"{NAME}@v9", "no such name or revision")):
        with pytest.raises(ElementsError, match=words):
            open_dataset(name)
    monkeypatch.chdir(data.path.parent)
    hub.requests.clear()
    with pytest.raises(ElementsError, match="does not exist"):
        open_dataset("data/typo")
    assert not hub.requests
