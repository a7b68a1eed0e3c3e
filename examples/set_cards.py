"""Write the table of labels for Tom White's photographs of SET cards: python examples/set_cards.py IMAGES TABLE

IMAGES is `data/train-v2/labelled` of github.com/tomwhite/set-game (Apache License 2.0). Its folders name the cards,
as in `2-red-striped-ovals`. A file's name starts with that of the photograph that it was cropped from.
"""

import sys
import zlib
from pathlib import Path

import pandas as pd

COUNTS = {"1": "one", "2": "two", "3": "three"}


def card(path: Path) -> dict[str, str]:
    count, color, shading, shape = path.parent.name.split("-")
    shoot, photograph, *_ = path.stem.split("_")
    concepts = {"count": COUNTS[count], "color": color, "shading": shading, "shape": shape.removesuffix("s")}
    return {
        "file": f"{path.parent.name}/{path.name}",
        **concepts,
        "shoot": shoot.lower(),
        "board": f"{shoot}_{photograph}",
    }


def main(images: str, table: str) -> None:
    cards = [card(path) for path in sorted(Path(images).glob("*/*.jpg"))]
    a_third = [row for row in cards if zlib.crc32(row["board"].encode()) % 3 == 1]
    if not a_third:
        sys.exit(f"{images} holds no folders of cards.")
    pd.DataFrame(a_third).to_csv(table, index=False, mode="x")


if __name__ == "__main__":
    main(*sys.argv[1:])
