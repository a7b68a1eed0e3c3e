import pytest
from own_images import labels, save_pictures

from elements_gen import ingest


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """The 60 files of `table`. Shared, so tests must not write to it."""
    folder = tmp_path_factory.mktemp("photos")
    save_pictures(folder, labels(60).file)
    return folder


@pytest.fixture
def table():
    return labels(60)


@pytest.fixture
def from_csv(photos, tmp_path):
    def run(frame, images=photos, **options):
        frame.to_csv(tmp_path / "labels.csv", index=False)
        return ingest(images, tmp_path / "out", table=tmp_path / "labels.csv", **options)

    return run
