"""The example notebook, run in a real kernel with few rows and the synthetic backbone."""

import nbformat
from nbclient import NotebookClient

SHRUNK = 'BACKBONE, SEEDS, ROWS = "synthetic", 2, {"train": 216, "test": 72}'


def test_the_notebook_goes_from_its_question_to_a_table_and_a_figure(root, tmp_path):
    notebook = nbformat.read(root / "examples" / "from_question_to_paper.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    cells[0].source += f"\n{SHRUNK}"
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in cells for output in cell.outputs]
    assert [output for output in outputs if output.output_type == "error"] == []  # a display that fails stops nothing
    shown = [output.data for output in outputs if output.output_type == "execute_result"]
    assert sum("<img" in data.get("text/html", "") for data in shown) == 4
    assert max(len(data["text/plain"]) for data in shown if "<img" in data.get("text/html", "")) < 150
    assert "image/png" in shown[-1]
    assert r"mean\_difference-noisy, noise 0.4 & 2 & " in (tmp_path / "runs/noise/table.tex").read_text()
    assert (tmp_path / "runs/noise/figure.pdf").read_bytes().startswith(b"%PDF")
