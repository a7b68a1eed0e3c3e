"""Commands that draw, check and publish datasets. None imports torch."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import elements_gen
from elements_gen import ElementsError
from elements_gen.common.errors import suggestion
from elements_gen.common.files import atomically, require_replaceable

from .options import Out, Scenario, Scheduler, Seed

PREVIEW_MARK = "Elements Bench preview"

Folder = Annotated[Path, Argument(help="A dataset folder.")]
Workers = Annotated[int | None, Option(help="Threads; one for each core by default.")]


def generate(
    scenario: Scenario,
    out: Out,
    workers: Workers = None,
    seed: Seed = None,
    scheduler: Scheduler = None,
) -> None:
    """Draw a scenario into a dataset folder. A rerun draws only what is missing."""
    data = elements_gen.generate(scenario, out, workers=workers, seed=seed, scheduler=scheduler)
    rows = sum(shard.rows for shard in data.manifest.files.values())
    echo(f"{out}: {rows:,} images in {', '.join(data.domains)}")
    echo_digest(data)


def echo_digest(data: "elements_gen.Dataset") -> None:
    """Print a dataset's digest, and how wrong each of its label sets is."""
    echo(f"digest {data.digest}")
    for name, rates in data.manifest.error_rates.items():
        unknown = sum(shard.unknown_labels.get(name, 0) for shard in data.manifest.files.values())
        cells = sum(split.rows for split in data.manifest.splits["task"].values()) * len(data.manifest.concepts)
        left_out = f", not counting the {unknown / cells:.1%} that are unknown" if unknown else ""
        echo(f"{name}: {rates['all']:.1%} of labels are wrong{left_out}")


def preview(scenario: Scenario, out: Annotated[Path, Option(help="The PNG file to write.")], seed: Seed = None) -> None:
    """Draw a labelled contact sheet of every domain, and show the classes' shares."""
    from PIL.PngImagePlugin import PngInfo

    if out.suffix.lower() != ".png":
        raise ElementsError(f"{out} must end in .png.")
    require_replaceable(out, "preview", PREVIEW_MARK.encode())
    loaded = elements_gen.load_scenario(scenario, seed=seed)
    picture = elements_gen.contact_sheet(loaded, shares=True)
    notes = PngInfo()
    notes.add_text("Software", PREVIEW_MARK)
    with atomically(out) as partial:
        picture.save(partial, "PNG", pnginfo=notes)
    echo(elements_gen.describe_classes(loaded))
    echo(out)


def scenarios(
    action: Annotated[str, Argument(help="list, show NAME, copy NAME FILE, or schema.")] = "list",
    name: Annotated[str | None, Argument(help="A built-in scenario.")] = None,
    file: Annotated[Path | None, Argument(help="Where to copy it; NAME.yaml by default.")] = None,
) -> None:
    """List, show or copy the built-in scenarios, or print the JSON Schema for editors."""
    from elements_gen.common.yaml_files import read_document

    if action == "list":
        for builtin_name, path in elements_gen.builtin_scenarios().items():
            echo(f"{builtin_name:<16} {read_document(path).data['description']}")
    elif action == "schema":
        echo(json.dumps(elements_gen.json_schema(), indent=1))
    elif action == "show":
        echo(_builtin_scenario(name).read_text(encoding="utf-8"), nl=False)
    elif action == "copy":
        original = _builtin_scenario(name)
        destination = file or Path(original.name)
        with destination.open("xb") as copy:
            copy.write(original.read_bytes())
        echo(destination)
    else:
        raise ElementsError(f"Write `elements scenarios` with list, show NAME, copy NAME FILE or schema, not {action}.")


def _builtin_scenario(name: str | None) -> Path:
    paths = elements_gen.builtin_scenarios()
    name = (name or "").lower()
    if name not in paths:
        raise ElementsError(f"Name a built-in scenario. {suggestion(name, paths)}")
    return paths[name]


def verify(
    folder: Folder,
    pixels: Annotated[bool, Option("--pixels", help="Also decode every image and work the digest out anew.")] = False,
) -> None:
    """Check a dataset folder against its manifest."""
    data = elements_gen.Dataset(folder)
    data.verify(pixels=pixels)
    echo(f"{folder}: all {len(data.manifest.files)} shards match the manifest\ndigest {data.digest}")


def publish(
    folder: Folder,
    repo_id: Annotated[str, Argument(help="OWNER/NAME on the Hugging Face Hub.")],
    public: Annotated[bool, Option("--public", help="Let anyone read it.")] = False,
    tag: Annotated[str | None, Option(help="The revision's tag; by default v- and the start of the digest.")] = None,
) -> None:
    """Verify a dataset folder and upload it to the Hub, privately unless --public."""
    published = elements_gen.publish(folder, repo_id, public=public, tag=tag)
    echo(f"{published.url}\nScore on this very version with: --data {repo_id}@{published.tag}")
