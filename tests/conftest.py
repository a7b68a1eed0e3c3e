import os
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

os.environ |= {"HF_HUB_DISABLE_XET": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache():
    """Tests neither read nor fill the user's cache, unless ELEMENTS_CACHE names one for them."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ELEMENTS_CACHE", os.environ.get("ELEMENTS_CACHE") or folder)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ELEMENTS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The built-in `tiny`. Shared, so tests must not write to it."""
    from elements_gen import generate

    return generate("tiny", tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def synthetic(tiny):
    from evaluator import Bench

    return Bench(tiny, "synthetic", device="cpu")


@pytest.fixture(scope="session")
def cnn(tiny):
    from evaluator import Bench

    return Bench(tiny, "cnn", device="cpu")


@pytest.fixture(scope="session")
def truth(synthetic):
    from evaluator import oracle

    return oracle(synthetic)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny model: "timm", or a transformers model type."""
    import tiny_models

    @cache
    def saved(kind):
        folder = tmp_path_factory.mktemp(kind)
        return tiny_models.save_timm(folder) if kind == "timm" else tiny_models.save_transformers(folder, kind)

    return saved


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refused(self, *words):
        assert self.status == 2 and "Traceback" not in self.err, self
        for word in words:
            assert word in self.err, self.err
        return True


@pytest.fixture
def cli(capsys):
    """Run `elements` in this process."""
    from evaluator.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on loopback, with both clients pointed at it and at caches of their own."""
    import datasets
    from hub_stand_in import TOKEN, Hub
    from huggingface_hub import constants

    server = Hub()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", server.url)
    monkeypatch.setattr(
        datasets.config, "HUB_DATASETS_URL", server.url + "/datasets/{repo_id}/resolve/{revision}/{path}"
    )
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets-cache")
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    server.waits = []
    monkeypatch.setattr("elements_gen.dataset.hub.sleep", server.waits.append)
    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(**vars(time) | {"sleep": lambda _: None}))
    yield server
    server.shutdown()
    server.server_close()
