"""Corners of the formats of arrays, images and YAML, and quick refusals past their limits."""

import gzip
import io
import json
import resource
import struct
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image, ImageOps

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch) -> None:
    """The working folder, with models that show what they are fed."""
    monkeypatch.chdir(tmp_path)
    for name, shape in {"rows": ["n", 3], "image": [1, "h", "w", 3]}.items():
        x, y = ([helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shape)] for n in "xy")
        graph = helper.make_graph([helper.make_node("Identity", "x", "y")], name, x, y)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        if name == "image":
            helper.set_model_props(model, {"octavo.image.x": "version=1 mean=0 scale=1"})
        onnx.save(model, f"{name}.onnx")


@pytest.fixture
def read(octavo):
    def values(name: str, contents: bytes, model: str = "rows.onnx") -> np.ndarray:
        Path(name).write_bytes(contents)
        octavo("run", model, name, "-o", "out.npy", "--threads", 1)
        return np.load("out.npy")

    return values


@pytest.fixture
def refusal(octavo):
    """The message for a line, which has to come within small caps on memory, time and disk."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    def message(line: str, contents: bytes | str | None = None) -> str:
        if contents is not None:
            data = contents.encode() if isinstance(contents, str) else contents
            Path(line.split()[-1]).write_bytes(data)
        done = octavo(*line.split(), "--threads", 1, status=2, preexec_fn=cap)
        assert line.split()[-1] in done.stderr
        return done.stderr

    return message


def npy(array: np.ndarray, version: tuple[int, int] = (1, 0)) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def archive(*members: tuple[str, bytes], method=zipfile.ZIP_DEFLATED, comment=b"") -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as file, warnings.catch_warnings(action="ignore"):
        file.comment = comment
        for name, contents in members:
            file.writestr(name, contents)
    return stream.getvalue()


def idx(*shape: int) -> bytes:
    return struct.pack(f">HBB{len(shape)}I", 0, 0x0D, len(shape), *shape)


def encoded(image: Image.Image, form: str, **options) -> bytes:
    stream = io.BytesIO()
    image.save(stream, form, **options)
    return stream.getvalue()


def chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy(read, version):
    assert np.array_equal(read("x.npy", npy(np.asfortranarray(VALUES, ">f8"), version)), VALUES)


@pytest.mark.parametrize(
    "contents",
    [
        archive(("x.npy", npy(VALUES)), method=zipfile.ZIP_STORED) + bytes(100),
        archive(("x.npy", npy(-VALUES)), ("x.npy", npy(VALUES))),
        archive(("notes.txt", b"odd"), ("more/", b""), ("x.npy", npy(VALUES))),
        archive(("x.npy", npy(VALUES)), ("__MACOSX/._x.npy", b"\0\5\x16\7")),
        archive(("labels.npy", npy(np.arange(2, dtype="u1"))), ("x", npy(VALUES))),
    ],
    ids=["padded", "appended", "notes", "macos", "no suffix"],
)
def test_archives_read_as_in_numpy(read, contents):
    assert np.array_equal(read("x.npz", contents), np.load(io.BytesIO(contents))["x"])


def test_a_comment_may_hold_the_signature_of_the_end(read):
    contents = archive(("x.npy", npy(VALUES)), comment=b"PK\5\6 ends the directory of an archive")
    assert np.array_equal(read("x.npz", contents), VALUES)


def test_zip64_records(read, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    contents = archive(("other.npy", npy(-VALUES)), ("x.npy", npy(VALUES)))
    assert b"PK\6\6" in contents
    assert np.array_equal(read("x.npz", contents), VALUES)


def test_a_gzip_file_may_have_several_members(read):
    whole = idx(2, 3) + VALUES.astype(">f4").tobytes()
    assert np.array_equal(read("x.idx", whole), VALUES)
    parts = [gzip.compress(part) for part in (whole[:2], b"", whole[2:20], whole[20:])]
    assert np.array_equal(read("x.gz", b"".join(parts)), VALUES)


def test_the_checksum_of_a_gzip_file_counts(refusal):
    packed = gzip.compress(idx(1000, 3) + bytes(12000))
    assert "damaged" in refusal("run rows.onnx x.gz", packed[:-8] + bytes(4) + packed[-4:])


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_images_are_turned_upright_as_by_pillow(read, form, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    contents = encoded(Image.fromarray(PIXELS), form, exif=exif, lossless=True, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(contents))), np.float32)
    # JPEG leaves the rounding of its transform to decoders.
    actual = read("x." + form.lower().replace("jpeg", "jpg"), contents, "image.onnx")[0]
    np.testing.assert_allclose(actual, expected, atol=3 if form == "JPEG" else 0)


def test_an_orientation_that_is_stored_as_a_long(read):
    exif = b"MM" + struct.pack(">HIHHHIII", 42, 8, 1, 0x112, 4, 1, 3, 0)
    contents = encoded(Image.fromarray(PIXELS), "PNG", exif=exif)
    assert np.array_equal(read("x.png", contents, "image.onnx")[0], PIXELS[::-1, ::-1])


@pytest.mark.parametrize("mode", ["1", "P", "RGBA"])
def test_bitmaps_read_as_in_pillow(read, mode):
    image = Image.fromarray(PIXELS).convert(mode)
    assert np.array_equal(
        read("x.bmp", encoded(image, "BMP"), "image.onnx")[0], image.convert("RGB")
    )


def test_the_short_header_of_os2(read):
    header = b"BM" + struct.pack("<IIIIiiHH", 34, 0, 30, 16, 1, 1, 1, 24)
    assert read("x.bmp", header + b"\3\2\1\0", "image.onnx").ravel().tolist() == [1, 2, 3]


def test_comments_may_touch_the_numbers_of_a_ppm(read):
    contents = b"P6# one\n1 1# two\n255# three\n\1\2\3"
    assert read("x.ppm", contents, "image.onnx").ravel().tolist() == [1, 2, 3]


def test_compressed_text_in_a_png_is_not_unpacked(octavo):
    plain = encoded(Image.fromarray(PIXELS), "PNG")
    text = chunk(b"zTXt", b"note\0\0" + zlib.compress(b"a" * 7_000_000))
    Path("x.png").write_bytes(plain[:33] + text * 900 + plain[33:])
    octavo(
        "run",
        "image.onnx",
        "x.png",
        "-o",
        "out.npy",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (1, 1)),
    )
    assert np.array_equal(np.load("out.npy")[0], PIXELS)


def huge_images() -> dict[str, bytes]:
    image = Image.fromarray(PIXELS)
    png, bmp, jpeg = (encoded(image, form) for form in ["PNG", "BMP", "JPEG"])
    frame = jpeg.index(b"\xff\xc0") + 5

    def png_of(width: int, height: int) -> bytes:
        return png[:8] + chunk(b"IHDR", struct.pack(">II", width, height) + png[24:29]) + png[33:]

    canvas = b"VP8X" + struct.pack("<II", 10, 0) + (29999).to_bytes(3, "little") * 2
    return {
        "x.png": png_of(30000, 30000),
        "long.png": png_of(1 << 28, 1),
        "x.bmp": bmp[:18] + struct.pack("<ii", 30000, -30000) + bmp[26:],
        "x.jpg": jpeg[:frame] + struct.pack(">HH", 30000, 30000) + jpeg[frame + 4 :],
        "x.pgm": b"P5 30000 30000 255\n",
        "x.webp": b"RIFF" + struct.pack("<I", 22) + b"WEBP" + canvas,
    }


@pytest.mark.parametrize("name", huge_images())
def test_too_many_pixels(refusal, name):
    assert "past the limit" in refusal(f"run image.onnx {name}", huge_images()[name])


def test_too_many_scans(refusal):
    jpeg = encoded(Image.new("L", (64, 64)), "JPEG", progressive=True)
    last_scan = jpeg[jpeg.rindex(b"\xff\xda") : -2]
    contents = jpeg[:-2] + last_scan * 1000 + jpeg[-2:]
    assert "scans, past the limit" in refusal("run image.onnx x.jpg", contents)


def zeros(gigabytes: int) -> bytes:
    return gzip.compress(bytes(1 << 22)) * (gigabytes << 8)


def test_gzip_unpacks_no_more_than_its_header_asks_for(refusal):
    line = "run rows.onnx x.gz"
    assert "not an IDX file" in refusal(line, zeros(2))
    assert "24 bytes that it declares" in refusal(line, gzip.compress(idx(1, 3)) + zeros(2))
    assert "past the limit" in refusal(line, gzip.compress(idx(1 << 31, 300)) + zeros(2))


def with_directory(contents: bytes, size: int, copies: int) -> bytes:
    """An archive of one member, which it lists `copies` times, as unpacking to `size` bytes."""
    start, end = contents.rindex(b"PK\1\2"), contents.rindex(b"PK\5\6")
    entries = (
        contents[start : start + 24] + struct.pack("<I", size) + contents[start + 28 : end]
    ) * copies
    record = struct.pack("<IHHIIH", 0, copies, copies, len(entries), start, 0)
    return contents[:start] + entries + b"PK\5\6" + record


def test_an_archive_unpacks_no_more_than_it_declares_and_may(refusal):
    line = "run rows.onnx x.npz"
    member = npy(np.zeros((1 << 20, 3), np.float32))
    large = archive(("x.npy", member))
    assert "100 bytes that it declares" in refusal(line, with_directory(large, 100, 1))
    assert "do not fit" in refusal(line, with_directory(large, len(member), 1000))
    small = archive(("x.npy", b""))
    assert "past the limit" in refusal(line, with_directory(small, 4_000_000_000, 100))


def test_too_many_axes(refusal):
    assert "axes, past the limit" in refusal("run rows.onnx x.idx", idx(*[1] * 200) + bytes(4))
    header = f"{{'descr': '<f4', 'fortran_order': True, 'shape': {(1,) * 200}}}".encode()
    contents = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(4)
    assert "axes, past the limit" in refusal("run rows.onnx x.npy", contents)


def test_lists_that_are_none(refusal):
    assert "levels, past the limit" in refusal("eval image.onnx --data x.json", "[" * 10_000_000)
    assert "line 1: it has 3000000 bytes" in refusal("eval image.onnx --data x.txt", ", a" * 10**6)


@pytest.mark.parametrize("line", ["eval rows.onnx --data", "compile rows.onnx -o x.oct --recipe"])
def test_text_that_is_too_long(octavo, line):
    with Path("x.txt").open("wb") as file:
        file.write(b"text")
        file.truncate(3 << 29)
    cap = (2 << 30, 2 << 30)  # Room to map it, but not to copy it.
    done = octavo(
        *line.split(),
        "x.txt",
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap),
    )
    assert "x.txt: 1610612736 bytes, past the limit" in done.stderr


def test_brackets_in_the_strings_of_coco_are_not_nesting(octavo):
    Image.fromarray(PIXELS).save("a.png")
    document = {
        "info": '\\"' + "[" * 100,
        "images": [{"id": 1, "file_name": "a.png", "width": 6, "height": 4}],
        "annotations": [{"image_id": 1, "category_id": 7, "bbox": [0, 0, 2, 2], "iscrowd": 0}],
        "categories": [{"id": 7, "name": "cat"}],
    }
    Path("coco.json").write_text(json.dumps(document))
    assert (
        octavo.json("calibrate", "image.onnx", "--data", "coco.json", "-o", "r.yaml")["samples"]
        == 1
    )


def test_folders_that_link_to_one_another_in_countless_ways(refusal):
    for level in range(30):
        Path(f"level{level}").mkdir()
        for name in "ab":
            Path(f"level{level}/{name}").symlink_to(f"../level{level + 1}")
    Path("level").symlink_to("level0")
    assert "in more than 100 ways" in refusal("eval image.onnx --data level")


LAUGHS = "version: 1\na0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}, *a{i - 1}]\n" for i in range(1, 28)
)


@pytest.mark.parametrize("option", ["--recipe", "--config"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LAUGHS, "aliases"),
        (f"version: &a {'x' * 100_000}\nmean: [{'*a, ' * 100_000}]", "aliases"),
        ("version: &a [*a]", ""),
        ("version: " + "[" * 100_000, "nesting"),
        ("- " * 100_000, "nesting"),
        (",", ""),
        ("version: 1\n" + "".join(f"key{i}: 1\n" for i in range(20_000)), ""),
    ],
    ids=["laughs", "wide", "circle", "brackets", "dashes", "comma", "keys"],
)
def test_yaml_that_would_take_for_ever(refusal, option, text, cause):
    assert cause in refusal(f"compile rows.onnx -o out.oct {option} x.yaml", text)


def test_a_job_file_may_use_aliases(octavo):
    Path("job.yaml").write_text(
        "mean: &levels [127.5, 127.5, 127.5]\nscale: {x: *levels}\nshape: 1,8,8,3\n"
        "layout: nhwc\nresize: 10\ncrop: 8x8\n"
    )
    Image.new("RGB", (9, 9), "white").save("a.png")
    octavo("run", "image.onnx", "a.png", "--config", "job.yaml", "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), np.ones((1, 8, 8, 3)))
