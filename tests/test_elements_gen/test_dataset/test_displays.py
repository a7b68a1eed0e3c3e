import numpy as np
from own_images import labels, save_pictures
from small_benchmark import HOSTILE

from elements_gen import ingest, load_scenario


def test_a_scenario_shows_its_swept_values_and_images_and_its_name_as_text():
    domains = {"noisy": {"sweep": {"noise": [0.1, 0.2]}}}
    scenario = load_scenario({"name": HOSTILE, "task": {"splits": {"train": 1200}}, "domains": domains})
    shown = scenario._repr_html_()
    assert "noisy_2 (noise 0.2)" in shown and "1,200 train" in shown
    assert shown.count("<img") == 1
    assert len(repr(scenario)) < 120


def test_a_drawn_dataset_shows_its_label_sets_and_images(tiny):
    assert "systematic15" in tiny._repr_html_() and "<img" in tiny._repr_html_()


def test_an_ingested_dataset_shows_its_concepts_and_any_images(tmp_path):
    table = labels(60).replace({"red": "<b>red"})
    save_pictures(tmp_path / "photos", table.file)
    shown = ingest(tmp_path / "photos", tmp_path / "images", table=table)._repr_html_()
    assert "&lt;b&gt;red" in shown and "<img" in shown
    activations = np.random.default_rng(0).normal(size=(60, 4))
    assert (
        "<img"
        not in ingest(None, tmp_path / "ready", activations=activations, table=table.drop(columns="file"))._repr_html_()
    )
