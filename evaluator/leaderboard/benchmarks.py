"""The benchmarks that have been released. A released one never changes."""

from collections.abc import Callable

from ..methods.allowance import Allowance
from .tracks import Benchmark, Task, Track

DIGESTS = {
    "standard": "a2c751f38c91cd589a2759e7445b0d99b8ba3bbe37c6def1661faad8c46b62af",
    "hard": "d3c489bee8a0dc42a1192a3fe9b210fd9d7d550990596100248b4bf352726dd5",
    "shortcut": "8d8d97e82fa50d8602cb916e744be265d5e4323d1b149bd1385d40f7da9d2579",
    "intervention": "7a39f3c02cee59ae8a24decbac97da18869bb99ce7c437fb590cbb4e583e52ad",
}
_PROBES = ("random", "pcbm", "pcbm-svm", "pattern-cav", "rescaled")
_ON_WHOLE_ROWS = (*_PROBES, "lfcbm", "class-readback")


def _always(scenario: str) -> Callable[[int], Task]:
    return lambda _number: Task(scenario, DIGESTS[scenario])


VERSION_1 = Benchmark(
    version=1,
    overall="Overall leaves out ood-unlabelled, where most methods have the very same fit as on ood, and intervention, "
    "which is not ranked by h*.",
    tracks=(
        Track(
            "hard",
            "Do faint, correlated concepts carry over to unseen classes? No head can: h is 0.",
            "Colours and textures are faint and go together in training, and the test shows only the 12 kinds of "
            "object that training never does.",
            _always("hard"),
            Allowance(validation=False),
            on="unseen",
            baselines=(*_ON_WHOLE_ROWS, "joint", "recombined", "composed"),
        ),
        Track(
            "near-exists",
            "Can a concept be learned from one object among four?",
            "Training images mix four objects, of which only one carries the concept.",
            _always("standard"),
            Allowance("near_exists", validation=False),
            baselines=_PROBES,
        ),
        Track(
            "ood",
            "Do concepts learned in another look carry over?",
            "Concepts are learned from one large object on a dark, noisy ground, and tested on four small ones.",
            _always("standard"),
            Allowance("ood", validation=False),
            baselines=(*_ON_WHOLE_ROWS, "joint"),
        ),
        Track(
            "ood-unlabelled",
            "Do unlabelled task images close that gap?",
            "The same as ood, but a method may also see images like the test's, without labels.",
            _always("standard"),
            Allowance("ood", unlabelled=True, validation=False),
            counts_in_overall=False,
            baselines=(*_ON_WHOLE_ROWS, "joint", "self-trained"),
        ),
        Track(
            "systematic-labels",
            "Can a method withstand systematic label errors?",
            "15% of the training labels are wrong by rule: red squares are called circles, and so on.",
            _always("standard"),
            Allowance(labels="systematic15", classes=False, validation=False),
            baselines=_ON_WHOLE_ROWS,
        ),
        Track(
            "shortcut",
            "If stripes always came on a dark ground, are they found without it?",
            "In training, stripes always come on a dark ground. In the test they never do.",
            _always("shortcut"),
            Allowance(validation=False),
            on="reversed",
            baselines=(*_ON_WHOLE_ROWS, "joint"),
        ),
        Track(
            "intervention",
            "Under a shift and with concepts hidden, how accurate is a model's own head as an expert corrects it?",
            "Two concepts are hidden and the test is noisy. An expert corrects the model's concepts, and its own head "
            "must turn that into the right class.",
            _always("intervention"),
            Allowance(validation=False),
            on="shifted",
            ranked_by="intervention",
            counts_in_overall=False,
            baselines=("random", "pcbm", "hard", "independent", "sequential", "joint"),
        ),
    ),
)
BENCHMARKS = (VERSION_1,)
"""From the oldest to the newest."""
