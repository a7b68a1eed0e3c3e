import operator
import pydoc
import subprocess
import sys

import pytest
from made_up_reports import made_up

from evaluator import ElementsError, Metric

HALF, NULL = Metric(value=0.5, low=0.4, high=0.6), Metric(value=None, reason="It has no head.")


def test_a_metric_is_a_number():
    assert (float(HALF), round(Metric(value=0.126), 2), 1 - HALF, HALF - Metric(value=0.25)) == (0.5, 0.13, 0.5, 0.25)
    assert f"{HALF:.1%} {HALF:6.2f} {HALF}" == "50.0%   0.50 0.500"
    assert 0.4 < HALF <= 0.5 == HALF != 0.6
    assert sorted([HALF, 0.7, Metric(value=0.1)]) == [0.1, 0.5, 0.7]
    assert Metric(value=0.5) == pytest.approx(0.5001, abs=0.01)


@pytest.mark.parametrize("use", [operator.lt, operator.ge, operator.eq, operator.ne, operator.sub])
def test_a_null_metric_gives_its_reason_and_no_answer(use):
    for pair in ((NULL, 0.5), (0.5, NULL)):
        with pytest.raises(ElementsError, match="no head"):
            use(*pair)


def test_a_null_metric_formats_as_a_dash_and_orders_with_no_metric():
    assert f"{NULL:5.2f}|{NULL:<3.0%}|{NULL}" == "    –|–  |–"
    with pytest.raises(ElementsError, match="no head"):
        max(HALF, NULL)


def test_completion_and_help_know_the_metrics():
    assert {"h_star", "save"} <= set(dir(made_up()))
    assert "provenance: The data" in pydoc.render_doc(made_up())
    assert "95% interval" in pydoc.render_doc(made_up().h_star)


def test_reading_a_report_needs_neither_torch_nor_pandas():
    code = "import sys, evaluator.reports.report; print({'torch', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
