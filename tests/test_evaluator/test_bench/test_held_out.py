"""The shift diagnostics never measure on a row, or a scene, that they were fitted on."""

import itertools

import pytest
from scenarios import small

from elements_gen import generate
from evaluator.bench.held_out import holdouts

SPLITS = {"both": {"train": 30, "test": 22}, "train": {"train": 18}, "test": {"test": 50}}
DOMAINS = {f"own_{name}": {"splits": splits} for name, splits in SPLITS.items()}
DOMAINS |= {f"same_{name}": {"splits": splits, "scenes_of": "task", "noise": 0.1} for name, splits in SPLITS.items()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return generate(small({"splits": {"train": 40, "test": 24}}, domains=DOMAINS), tmp_path_factory.mktemp("data"))


def scenes_in(data, *ranges):
    """Each scene as its objects, which another look leaves as they are."""
    return {row.tobytes() for span in ranges for row in data.scenes(*span.part).objects[span.rows]}


@pytest.mark.parametrize(("aux", "target"), list(itertools.product(["task", *DOMAINS], repeat=2)))
def test_fitted_and_held_out_scenes_are_disjoint(data, aux, target):
    aux_rows, target_rows = holdouts(data, aux, target)
    fitted = scenes_in(data, aux_rows.fitted, target_rows.fitted)
    held_out = scenes_in(data, aux_rows.held_out, target_rows.held_out)
    assert min(len(fitted), len(held_out)) >= 4
    assert not fitted & held_out


def test_domains_of_one_stream_do_show_the_same_scenes(data):
    aux_rows, target_rows = holdouts(data, "same_both", "task")
    assert scenes_in(data, aux_rows.fitted) <= scenes_in(data, target_rows.fitted)


def test_a_domain_plays_both_parts_with_different_rows(data):
    first, second = holdouts(data, "task", "task")
    assert not scenes_in(data, first.fitted, first.held_out) & scenes_in(data, second.fitted, second.held_out)
