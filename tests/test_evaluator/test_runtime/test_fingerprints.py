import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from evaluator.runtime.fingerprints import fingerprint, is_recorded_whole, recorded_options


def defined(source, file="cell"):
    names = {"__name__": "__main__"}
    exec(compile(source, file, "exec"), names)
    return names["f"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return N",
        "def f(x=N): return x",
        "def f(*, x=N): return x",
        "RATE = {'a': {N, 'b'}}\ndef f(): return [RATE for _ in 'ab']",
        "def g(x): return g(x - N)\ndef f(): return g(3)",
        "def make(x): return lambda: x\nf = make(N)",
        "import functools\nf = functools.partial(max, N)",
        "import functools\n@functools.cache\ndef g(): return N\ndef f(): return g()",
        "import torch\nW = torch.ones(2) * N\ndef f(): return W",
        "import torch\n@torch.no_grad()\ndef f():\n import math\n return N",
        "from torch import nn\nclass A(nn.Module):\n def forward(s): return super().x + N\ndef f(): return A()",
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n x: int = N\nB = A()\ndef f(): return B",
        "import functools\ndef g(x): return x\nf = functools.update_wrapper(functools.partial(g, x=N), g)",
        "import functools\ndef g(): pass\nclass D:\n def __call__(s): return N\nf = functools.update_wrapper(D(), g)",
        "import functools\ndef g(): pass\nclass D: pass\nf = functools.update_wrapper(D(), g)\nf.rate = N",
        "import functools, json\n@functools.wraps(json.dumps)\ndef f(): return N",
        "import numpy\nW = numpy.full(3, N)\ndef f(): return W",
        "class A:\n @staticmethod\n def g(): return N\nB = [A]\nB.append(B)\ndef f(): return B",
    ],
)
def test_a_fingerprint_follows_the_code_and_not_where_it_stands(source):
    first = fingerprint(defined(source.replace("N", "1"))).digest
    assert fingerprint(defined("\n" + source.replace("N", "1"), "another cell")).digest == first
    assert fingerprint(defined(source.replace("N", "2"))).digest != first


def test_an_object_whose_state_cannot_be_read_casts_doubt():
    assert "lock" in fingerprint(defined("import threading\nL = threading.Lock()\ndef f(): return L")).doubt
    assert fingerprint(defined("def f(): return 1")).doubt is None


@pytest.mark.parametrize(
    "lookup",
    [
        "globals()['g']",
        "eval('g')",
        "sys.modules['m']",
        "os.environ['RATE']",
        "os.getenv('RATE')",
        "int.__subclasses__()",
    ],
)
def test_what_is_looked_up_by_its_name_casts_doubt(lookup):
    assert "f looks something up" in fingerprint(defined(f"import os, sys\ndef f(): return {lookup}")).doubt


def test_a_modules_own_eval_and_modules_cast_none():
    assert fingerprint(defined("def f(net): return net.eval().modules(), 'environ'")).doubt is None


@pytest.mark.filterwarnings("ignore")
def test_an_edit_of_a_scripted_function_shows():
    scripts = [torch.jit.CompilationUnit(f"def g(x):\n  return x * {factor}\n").g for factor in (1, 1, 2)]
    first, again, edited = (fingerprint(script).digest for script in scripts)
    assert first == again != edited


PROGRAM = """
import site, sys
site.getsitepackages = lambda folders=site.getsitepackages(): [*folders, sys.argv[1]]
sys.path.append(sys.argv[1])
from pathlib import Path
from evaluator.runtime.fingerprints import fingerprint
import theirs
digests = [fingerprint(theirs.fit)]
for edited in ("theirs/helper.py", "beneath.py"):
    Path(sys.argv[1], edited).write_text("import beneath; RATE = 2")
    digests.append(fingerprint(theirs.fit))
print(len({found.digest for found in digests}), [bool(found.doubt) for found in digests])
"""


def test_an_edit_in_another_file_of_an_installed_package_or_one_beneath_it_shows(tmp_path):
    files = {"theirs/__init__.py": "from . import helper\ndef fit(): pass", "theirs/helper.py": "import beneath"}
    (tmp_path / "theirs").mkdir()
    for name, text in (files | {"beneath.py": ""}).items():
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (0, 0))
    assert subprocess.check_output([sys.executable, "-c", PROGRAM, tmp_path], text=True) == "3 [False, True, True]\n"


def test_plain_options_are_recorded_as_they_are():
    options = {"rate": 1e-5, "widths": [8, 16], "loss": {"name": "hinge"}, "bias": None, "top_k": 3}
    assert recorded_options(options) == options and is_recorded_whole(options)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("start", torch.ones(3), torch.zeros(3)),
        ("activation", torch.relu, torch.tanh),
        ("limit", float("inf"), float("-inf")),
        ("api_key", "sk-private", "sk-other"),
        ("folder", str(Path.home() / "private"), str(Path.home() / "other")),
    ],
)
def test_private_and_unplain_options_are_told_apart_but_not_shown(name, first, second):
    recorded = recorded_options({name: first})
    assert recorded == recorded_options({name: first}) != recorded_options({name: second})
    assert "private" not in str(recorded) and not is_recorded_whole(recorded)
