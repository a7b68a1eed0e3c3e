import shutil

import datasets
import pytest
import yaml
from hub_stand_in import QUOTA, RESET_SECONDS
from huggingface_hub import HfApi
from scenarios import small

from elements_gen import ElementsError, generate, open_dataset, publish
from elements_gen.dataset.hub import hub_call
from elements_gen.dataset.hub_failures import hub_failure_kind

NAME = "lab/shapes"


@pytest.fixture
def data(tmp_path):
    return generate(small(domains={"dark": {"background": "#000"}}), tmp_path / "data", shard_rows=20)


def test_a_dataset_goes_up_privately_and_both_clients_read_it_back(hub, data):
    (data.path / "my notes.txt").write_text("not for the Hub")
    published, repo = publish(data, NAME), hub.repos["datasets", NAME]
    assert repo.private
    assert repo.tags == {published.tag: repo.head}
    assert "my notes.txt" not in repo.files
    assert f'load_dataset("{NAME}"' in repo.files["README.md"].decode()
    assert "preview.png" in repo.files
    fetched = open_dataset(f"{NAME}@{published.tag}")
    fetched.verify(pixels=True)
    assert fetched.digest == data.digest
    assert (
        datasets.load_dataset(NAME, "dark")["train"]["id"][:] == data.table("dark", "train", ["id"])["id"].to_pylist()
    )


def test_a_new_version_removes_old_shards_and_old_tags_still_open(hub, data):
    first, repo = publish(data, NAME, public=True), hub.repos["datasets", NAME]
    assert publish(data, NAME, public=True) == first
    assert not repo.private
    repo.commit(repo.files | {"LICENSE": b"added on the Hub"})
    newer = generate(small(), data.path)
    publish(newer, NAME, public=True)
    assert {path for path in repo.files if "/" in path} == set(newer.manifest.files)
    assert "LICENSE" in repo.files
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
    assert outcome.refused("401", "write access")
    assert "hf_expired" not in outcome.err + outcome.out


@pytest.mark.parametrize(
    "faults",
    [
        [("create", 429), ("preupload", 429), ("/commit/", 429), ("/tag/", 429)],
        [("PUT /lfs", "drop")] * 2,
        [("/commit/", "drop")],
        [("/commit/", "lose the answer")],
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


def header(card):
    return yaml.safe_load(card.decode().split("---\n")[1])


def ids(data, domain="task"):
    return data.table(domain, "train", ["id"])["id"].to_pylist()


def test_a_rate_limit_is_waited_out_for_as_long_as_its_header_says(hub, data):
    hub.faults += [("/commit/", 429), ("/tag/", 503)]
    publish(data, NAME)
    assert hub.waits == [RESET_SECONDS + 1, 1]


def test_under_a_rate_limit_the_cached_earlier_version_does_not_pass_for_the_latest(hub, data):
    publish(data, NAME)
    open_dataset(NAME)
    newer = generate(small(), data.path, seed=1)
    publish(newer, NAME)
    hub.faults += [("HEAD .*/main/manifest.json", 429), ("/tree/", 429), (f"GET /api/datasets/{NAME}$", 429)]
    assert ids(open_dataset(NAME)) == ids(newer)


def test_a_dataset_that_was_fetched_opens_without_the_hub(hub, data):
    publish(data, NAME)
    open_dataset(NAME)
    hub.faults += [(".", "drop")] * 100
    assert ids(open_dataset(NAME)) == ids(data)


@pytest.mark.parametrize("request_line", ["/commit/", "/info/lfs"])
def test_a_403_keeps_the_servers_reason(hub, data, request_line):
    hub.faults.append((request_line, 403))
    with pytest.raises(ElementsError, match=f"403.*{QUOTA}"):
        publish(data, NAME)


@pytest.mark.parametrize(("status", "words", "waits"), [(403, r"refused .*\(403\)", 0), (429, "limiting requests", 6)])
def test_failures_of_the_real_xet_client_become_messages(hub, data, monkeypatch, tmp_path, status, words, waits):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
    monkeypatch.setenv("HF_XET_TELEMETRY_ENABLED", "0")
    monkeypatch.setenv("HF_XET_CLIENT_RETRY_MAX_ATTEMPTS", "0")
    hub.faults += [(" /cas/", status)] * 500
    with pytest.raises(ElementsError, match=words):
        publish(data, NAME)
    assert len(hub.waits) == waits
    assert list(hub.repos["datasets", NAME].files) == [".gitattributes"]


@pytest.mark.parametrize(
    "error",
    [
        ConnectionError("Network error: Request middleware error: error sending request"),
        TimeoutError("Timeout: Request error: operation timed out"),
        RuntimeError("Data processing error: CAS service error : Request failed after 5 retries"),
    ],
)
def test_a_download_that_xet_breaks_off_is_tried_again(hub, error):
    errors = [error]

    def download():
        if errors:
            raise errors.pop()
        return "file"

    assert hub_call(NAME, download) == "file"


def test_a_fault_of_ours_is_not_blamed_on_the_hub():
    with pytest.raises(ZeroDivisionError):
        hub_call(NAME, lambda: 1 / 0, writing=True)


@pytest.mark.parametrize(
    ("name", "fault", "kind"),
    [
        ("lab/none", None, "missing"),
        ("not a/valid/name", None, "missing"),
        (NAME, 503, "unavailable"),
        (NAME, "drop", "unavailable"),
    ],
)
def test_a_failed_download_is_sorted_by_its_cause(hub, name, fault, kind):
    if fault:
        hub.faults += [(".", fault)] * 20
    with pytest.raises(Exception) as raised:
        HfApi().dataset_info(name)
    assert hub_failure_kind(raised.value) == kind


def test_a_fault_of_ours_is_no_kind_of_hub_failure():
    assert hub_failure_kind(ZeroDivisionError()) is None


def test_a_new_repository_may_hold_a_licence_and_keeps_it(hub, data):
    hub.put(
        NAME, {".gitattributes": b"", "README.md": b"---\r\nlicense: mit\r\n---\r\n", "LICENSE": b"MIT"}, private=True
    )
    first, repo = publish(data, NAME), hub.repos["datasets", NAME]
    assert publish(data, NAME) == first
    publish(generate(small(), data.path), NAME)
    assert header(repo.files["README.md"])["license"] == "mit"
    assert repo.files["LICENSE"] == b"MIT"


def test_a_repository_with_a_page_of_its_own_is_not_new(hub, data):
    hub.put(NAME, {"README.md": b"---\nlicense: mit\n---\n# Our survey\n"}, private=True)
    with pytest.raises(ElementsError, match="not an Elements Bench dataset"):
        publish(data, NAME)


def test_a_published_dataset_streams_by_ranges(hub, data):
    publish(data, NAME)
    stream = datasets.load_dataset(NAME, "dark", split="train", streaming=True)
    rows = list(stream)
    assert [row["id"] for row in rows] == ids(data, "dark")
    assert rows[0]["image"].size == (64, 64)
    assert stream.features["label"].names == data.manifest.classes
    assert hub.ranges_served > 0


@pytest.fixture
def small_commits(hub, monkeypatch):
    hub.files_per_commit = 3
    monkeypatch.setattr("elements_gen.dataset.hub_commits.FILES_PER_COMMIT", 3)


def test_no_revision_of_a_publish_in_several_commits_loads_as_a_mixture(hub, data, small_commits):
    first, repo = publish(data, NAME), hub.repos["datasets", NAME]
    newer = generate(small(), data.path, seed=1, shard_rows=20)
    second = publish(newer, NAME)
    revisions = list(repo.commits)
    between = revisions[revisions.index(first.revision) + 1 : revisions.index(second.revision)]
    assert len(between) == 3
    for revision in between:
        with pytest.raises(ElementsError, match="under way or was cut off"):
            open_dataset(f"{NAME}@{revision}")
        with pytest.raises(FileNotFoundError):
            datasets.load_dataset(NAME, revision=revision)
    assert datasets.load_dataset(NAME)["train"]["id"][:] == ids(newer)
    assert set(repo.files) == {*newer.manifest.files, ".gitattributes", "README.md", "manifest.json", "preview.png"}


@pytest.mark.parametrize("commits_made", [1, 2])
def test_a_publish_that_was_cut_off_between_commits_is_finished_by_the_next(hub, data, small_commits, commits_made):
    hub.put(NAME, {"README.md": b"---\nlicense: mit\n---\n"}, private=True)
    hub.faults += [("/commit/", lambda: None)] * commits_made + [("/commit/", 403)]
    with pytest.raises(ElementsError, match="refused"):
        publish(data, NAME)
    newer, repo = generate(small(), data.path), hub.repos["datasets", NAME]
    publish(newer, NAME)
    assert set(repo.files) == {*newer.manifest.files, "README.md", "manifest.json", "preview.png"}
    assert header(repo.files["README.md"])["license"] == "mit"
    assert ids(open_dataset(NAME)) == ids(newer)


def test_an_unchanged_manifest_comes_back_after_several_commits(hub, data, small_commits):
    publish(data, NAME)
    repo = hub.repos["datasets", NAME]
    repo.commit({path: content for path, content in repo.files.items() if "/" not in path})
    publish(data, NAME)
    assert ids(open_dataset(NAME)) == ids(data)


@pytest.mark.slow
def test_more_than_a_hundred_files_go_up_within_the_hubs_limits(hub, tmp_path, monkeypatch):
    many = generate(small({"splits": {"train": 101}}), tmp_path / "many", shard_rows=1)
    with monkeypatch.context() as patch, pytest.raises(ElementsError, match="101 shards"):
        patch.setattr("elements_gen.dataset.hub_commits.FILES_PER_FOLDER", 100)
        publish(many, NAME)
    assert not hub.requests
    publish(many, NAME)
    assert hub.repos["datasets", NAME].files.keys() > many.manifest.files.keys()


def test_someone_elses_commit_in_between_stops_a_publish(hub, data):
    publish(data, NAME)
    repo = hub.repos["datasets", NAME]
    hub.faults.append(("/commit/", lambda: repo.commit(repo.files | {"notes.txt": b"theirs"})))
    with pytest.raises(ElementsError, match="Someone else changed it"):
        publish(generate(small(), data.path), NAME)
    assert open_dataset(NAME).digest == data.digest


def test_a_folder_that_is_regenerated_during_its_upload_is_not_committed(hub, data):
    scenario = small(domains={"dark": {"background": "#000"}})
    hub.faults.append(("create", lambda: generate(scenario, data.path, seed=1, shard_rows=20)))
    with pytest.raises(ElementsError, match="changed during the upload"):
        publish(data, NAME)
    assert list(hub.repos["datasets", NAME].files) == [".gitattributes"]


def test_an_edited_card_goes_up_with_configs_that_fit_and_never_with_another_datasets_figures(hub, data):
    card = data.path / "README.md"
    card.write_text(card.read_text() + "Cite us.\n")
    newer = generate(small(), data.path, seed=1)
    with pytest.raises(ElementsError, match="describes an earlier dataset"):
        publish(newer, NAME)
    card.write_text("# Our shapes\n")
    publish(newer, NAME)
    assert hub.repos["datasets", NAME].files["README.md"].endswith(b"---\n# Our shapes\n")
    assert datasets.load_dataset(NAME)["train"]["id"][:] == ids(newer)


def test_a_folder_of_the_first_release_goes_up_with_its_label_set_and_gains_features(hub, root, tmp_path):
    folder = shutil.copytree(root / "tests" / "stored" / "format-1" / "dataset", tmp_path / "stored")
    publish(folder, NAME)
    files = hub.repos["datasets", NAME].files
    assert files["manifest.json"] == (folder / "manifest.json").read_bytes()
    assert header(files["README.md"])["dataset_info"][0]["features"][0] == {"name": "id", "dtype": "string"}
    assert open_dataset(NAME).label_sets == ["noisy", "added"]
