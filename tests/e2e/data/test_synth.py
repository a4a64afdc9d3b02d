"""`octavo synth`: the images that it draws, and what it does to the folder."""

import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import Octavo


def contents(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in sorted(folder.iterdir())}


def test_the_seed_alone_decides_an_image(octavo: Octavo, tmp_path: Path) -> None:
    def draw(name: str, *options: object) -> dict[str, bytes]:
        octavo("synth", "-o", tmp_path / name, "--size", 48, *options)
        return contents(tmp_path / name)

    six = draw("six", "--samples", 6, "--threads", 1)
    assert list(six) == [f"00000{index}.png" for index in range(6)]
    assert six.items() < draw("nine", "--samples", 9, "--threads", 3).items()
    others = [draw(str(seed), "--samples", 6, "--seed", seed) for seed in (2, 2**32 + 1)]
    assert len({file for files in (six, *others) for file in files.values()}) == 18


@pytest.mark.parametrize(("width", "height"), [(1, 1), (1, 40), (300, 2), (33, 17)])
def test_any_size(octavo: Octavo, tmp_path: Path, width: int, height: int) -> None:
    result = octavo.json("synth", "-o", tmp_path, "--samples", 8, "--size", f"{width}x{height}")
    expected = {"output": str(tmp_path), "samples": 8, "width": width, "height": height, "seed": 1}
    assert result == expected
    images = [Image.open(file) for file in tmp_path.iterdir()]
    assert [(image.mode, image.size) for image in images] == 8 * [("RGB", (width, height))]


def test_statistics_are_those_of_photographs(octavo: Octavo, tmp_path: Path) -> None:
    octavo("synth", "-o", tmp_path, "--samples", 32, "--size", 128)
    pixels = np.array([Image.open(file) for file in tmp_path.iterdir()]) / 255
    # ImageNet's channels have means of 0.41 to 0.49 and deviations of 0.23.
    assert pixels.mean(axis=(0, 1, 2)) == pytest.approx([0.485, 0.456, 0.406], abs=0.08)
    assert pixels.std(axis=(0, 1, 2)) == pytest.approx([0.23] * 3, abs=0.07)
    assert 0.4 < np.corrcoef(pixels[..., 0].ravel(), pixels[..., 2].ravel())[0, 1] < 0.95
    # The power of natural scenes falls with about the square of the frequency.
    power = np.mean(np.abs(np.fft.fft2(pixels.mean(axis=3))) ** 2, axis=0)
    frequencies = np.arange(2, 40)
    slope = np.polyfit(np.log(frequencies), np.log(power[frequencies, frequencies]), 1)[0]
    assert -3 < slope < -1.6


def test_what_is_there_is_kept(octavo: Octavo, tmp_path: Path) -> None:
    (tmp_path / "000000.png").write_bytes(b"mine")
    assert "holds files already" in octavo.error("synth", "-o", tmp_path)
    assert "this is a file" in octavo.error("synth", "-o", tmp_path / "000000.png")
    assert "cannot make" in octavo.error("synth", "-o", tmp_path / "no" / "such")
    assert contents(tmp_path) == {"000000.png": b"mine"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--size", "0"], "a side may have 1 to 4096"),
        (["--size", "64x"], "--size"),
        (["--samples", "0"], "--samples"),
        (["--isa", "scalar"], "has no option --isa"),
        (["net.onnx"], "unexpected argument 'net.onnx'"),
    ],
)
def test_bad_usage(octavo: Octavo, tmp_path: Path, options: list[str], message: str) -> None:
    assert message in octavo.error("synth", "-o", tmp_path / "images", *options)
    assert not contents(tmp_path)


def test_a_failed_write_leaves_nothing(octavo: Octavo, tmp_path: Path) -> None:
    octavo("synth", "-o", tmp_path / "all", "--samples", 12, "--size", 64)
    sizes = [len(file) for file in contents(tmp_path / "all").values()]
    assert sizes[0] < max(sizes)

    def limit_files() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max(sizes) - 1, max(sizes) - 1))

    options = ["--samples", 12, "--size", 64, "--threads", 1]
    octavo("synth", "-o", tmp_path / "some", *options, status=2, preexec_fn=limit_files)
    assert not (tmp_path / "some").exists()


def test_an_interrupt_leaves_nothing(octavo: Octavo, tmp_path: Path) -> None:
    command = [octavo.program, "synth", "-o", tmp_path, "--samples", "5000", "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "000001.png").exists():
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert not contents(tmp_path)
