"""What a manifest's scenario says about its concepts and classes, read without the guards that drawing needs."""

from pydantic import BaseModel, Field, model_validator

from ..common.fields import Share
from ..concepts.vocabulary import Vocabulary
from ..labels.classes import ClassConditions, Classes
from ..settings.patterns import Pattern
from .concept_groups import Concepts, Shapes, make_vocabulary
from .resolved import FORMAT_2_KEYS
from .scenario import Scenario


class StoredTask(BaseModel):
    """Some keys of a resolved scenario. The others are ignored."""

    concepts: Concepts
    palette: dict[str, str]
    shapes: Shapes = Field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    classes: ClassConditions = Field(default_factory=dict)
    class_noise: Share = 0.0

    @model_validator(mode="after")
    def _names_exist(self) -> "StoredTask":
        vocabulary = self.vocabulary
        for name, condition in self.classes.items():
            condition.check(vocabulary, "classes", name)
        return self

    @property
    def vocabulary(self) -> Vocabulary:
        return make_vocabulary(self.concepts, self.palette, self.shapes, self.hidden, self.classes)

    @property
    def classifier(self) -> Classes:
        return Classes(self.classes, self.class_noise)


def needs_format_2(scenario: Scenario) -> bool:
    """Whether the scenario uses anything that a release that reads only format 1 would misread."""
    steps = [step for label_set in scenario.labels.values() for step in label_set.steps]
    patterns: list[Pattern] = [
        *scenario.multilabel,
        *(part for step in steps if step.when for _, part in step.when.walk()),
    ]
    for domain in scenario.all_domains.values():
        patterns += [*domain.hold_out, *domain.only, *(tie.when for tie in domain.ties)]
        patterns += [pattern for pair in domain.correlations for pattern in (pair.given, pair.then)]
    return (
        any(getattr(scenario, key) for key in FORMAT_2_KEYS)
        or bool(scenario.vocabulary.own_groups)
        or any(step.kind == "forget" for step in steps)
        or any(getattr(pattern, key) for pattern in patterns for key in pattern.FORMAT_2_KEYS)
    )
