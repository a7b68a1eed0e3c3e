"""A new kind of submission is a scorer and a reader. Nothing else needs to know of it."""

from dataclasses import dataclass, replace

import torch

from evaluator import Submission, evaluate
from evaluator.submissions.kinds import READERS
from evaluator.submissions.scorer import Outputs, Scorer
from evaluator.submissions.submission import describe


@dataclass(frozen=True)
class Constant(Scorer):
    score: float
    concepts: list | None = None
    source: str = "The constant"

    def outputs(self, images):
        return Outputs(torch.full((images.count, 10), self.score))

    def renamed(self, concepts):
        return replace(self, concepts=concepts)

    def write(self, folder):
        (folder / "score.txt").write_text(str(self.score))
        return {"constant": "score.txt"}


def test_it_is_saved_read_and_scored(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, "constant", lambda path, _settings, _id_column: Constant(float(path.read_text())))
    folder = Submission(describe(name="never", scale="logit"), Constant(-1.0)).save(tmp_path / "saved")
    report = evaluate(folder, tiny)
    assert round(report.acc_task.value, 6) == 0.7
    assert report.sensitivity.value == 0
