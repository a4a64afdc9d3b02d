"""How long the report of a large model takes to open in headless Chromium.

The time runs from asking for the file to the first frame after it has loaded, each time in a new
browser. The bar is 2 seconds, for ViT-B/16.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from PIL import Image

from harness.workspace import (
    MODELS,
    OCTAVO,
    ROOT,
    SHARED,
    cpu_name,
    output_of,
    required,
    table,
    verdict,
)

sys.path.append(str(ROOT / "tests/e2e/helpers"))
from browser import Browser

BAR_SECONDS = 2


def write_pages(model: Path, folder: Path) -> list[Path]:
    """The size of a page depends on the model, not on the number of samples."""
    int8, pages = folder / "int8.oct", [folder / "quantize.html", folder / "profile.html"]
    data = required(SHARED / "data/imagenet-one-per-class")
    options = ["--data", str(data), "--preset", "imagenet", "--samples", "8"]
    output_of(OCTAVO, "quantize", model, *options, "-o", int8, "--report", pages[0])
    output_of(OCTAVO, "profile", int8, "--iterations", "2", "--report", pages[1])
    return pages


def open_once(page: Path) -> tuple[float, int]:
    """The seconds, and the number of layers that were drawn."""
    with closing(Browser()) as browser:
        start = time.perf_counter()
        browser.open(page)
        seconds = time.perf_counter() - start
        if browser.problems:
            raise SystemExit(f"{page.name}: {browser.problems}")
        return seconds, len(browser.each(".node"))


def photograph(page: Path, picture: Path) -> None:
    """The top of the page, down to the graph, in few colours to keep the file small."""
    with closing(Browser()) as browser:
        browser.open(page, width=1100)
        bottom = browser("Math.ceil(document.getElementById('layers').offsetTop) - 8")
        browser.open(page, width=1100, height=bottom)
        browser.screenshot(picture)
    Image.open(picture).convert("RGB").quantize(256).save(picture, optimize=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("network", nargs="?", default="vit_b16")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--pages", type=Path, nargs="+", help="time these instead of making some")
    parser.add_argument("--screenshot", type=Path, help="save a picture of the first page")
    arguments = parser.parse_args()

    rows, missed = [], False
    with tempfile.TemporaryDirectory() as folder:
        model = MODELS / f"{arguments.network}.onnx"
        pages = arguments.pages or write_pages(required(model), Path(folder))
        if arguments.screenshot:
            photograph(pages[0], arguments.screenshot)
        for page in pages:
            times, layers = zip(*(open_once(page) for _ in range(arguments.rounds)), strict=True)
            seconds = statistics.median(times)
            title = f"{page.name}: {layers[0]} layers, {page.stat().st_size / 1000:.0f} kB"
            rows.append(verdict(title, f"{seconds:.2f} s", seconds <= BAR_SECONDS))
            missed |= seconds > BAR_SECONDS
    print(f"{cpu_name()}\n\n{table(['Page', 'Opens in', 'Within 2 s'], rows)}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
