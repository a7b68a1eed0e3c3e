from scenarios import small

from elements_gen import Domain, DomainSettings, Scenario, ScenarioSettings, generate
from elements_gen.dataset.drawn_manifest import DrawnManifest as Manifest


def test_the_stored_types_have_the_keys_of_the_models():
    assert list(ScenarioSettings.__annotations__) == list(Scenario.model_fields)
    assert list(DomainSettings.__annotations__) == list(Domain.model_fields)


def test_a_manifest_keeps_its_scenario_as_stored(tmp_path):
    stored = generate(small(), tmp_path).manifest.model_dump()
    stored["scenario"] = dict(reversed(stored["scenario"].items())) | {"a later key": 1}
    assert list(Manifest.model_validate(stored).scenario) == list(stored["scenario"])
