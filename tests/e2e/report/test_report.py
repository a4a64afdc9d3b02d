"""The pages of --report, in headless Chromium."""

import csv
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from browser import Browser
from faults import Patient
from support import ROOT, skip

DEMO = ROOT / "demo/fashion.onnx"
NAMES = "#layers tbody tr:not([hidden]) td:nth-child(2)"
HOSTILE = [
    "</script><img src=x onerror=console.error(1)>",
    "\"'><svg onload=console.error(2)>&amp;",
    "=1+1\n{{data}}{{title}}<!--<script>\\",
]


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromium"):
        skip("chromium is absent (install Debian's package)")
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page must log nothing and fetch nothing but itself."""
    yield chromium
    chromium.settle()
    assert chromium.problems == []
    assert [url.split(":")[0] for url in chromium.requests] == ["file"]


@pytest.fixture(scope="module")
def job(shared):
    model = shared("models/resnet8-cifar10-tflite/pretrainedResnet.tflite")
    return [model, "--data", shared("data/cifar10-test"), "--range", "0to255", "--threads", 1]


@pytest.fixture(scope="module")
def quantized(octavo, job, tmp_path_factory):
    """The folder with int8.onnx and report.html, and what the command printed."""
    folder = tmp_path_factory.mktemp("report")
    files = ["-o", folder / "int8.onnx", "--report", folder / "report.html"]
    return folder, octavo.json("quantize", *job, "--samples", 48, *files, "--report-images")


@pytest.fixture
def page(browser, quantized):
    browser.open(quantized[0] / "report.html")
    return browser


def column(page, key):
    place = page.each("#layers th", "e.dataset.key").index(key) + 1
    cells = page.each(f"#layers tbody td:nth-child({place})")
    return [float(cell.strip("<%")) for cell in cells if cell]


def view_of(page):
    """The graph's scale and offsets."""
    return page.each("#graph > g", "(m => [m.a, m.e, m.f])(e.getCTM())")[0]


def test_the_verdict_comes_first_and_has_the_figures_of_the_command(page, quantized):
    printed = quantized[1]
    sections = ["verdict", "findings", "network", "layers", "ranges", "samples", "command"]
    assert page.each("section", "e.id") == sections
    top1 = [printed["reference_metrics"]["top1"], printed["metrics"]["top1"]]
    assert page.each(".tile .pair b")[:2] == [f"{value:.1f}%" for value in top1]
    assert all(page.each("#findings li .faint")), "each finding has a remedy"
    assert page.each("#samples img", "e.naturalWidth") == [32] * 7
    errors = [float(text.split("%")[0]) for text in page.each("#samples h3")]
    flips = page.each("#samples figure", "e.querySelector('.bad') !== null")
    ranks = list(zip(flips, errors, strict=True))
    assert ranks == sorted(ranks, reverse=True)
    assert sum(flips) == round(printed["samples"] * (1 - printed["agreement"] / 100))
    model = onnx.load(quantized[0] / "int8.onnx")
    quantizers = sum(node.op_type == "QuantizeLinear" for node in model.graph.node)
    assert len(page.each("#ranges .histogram")) == quantizers


def test_the_table_sorts_both_ways_and_filters(page):
    for key in ("own_error", "time_ms"):
        before = column(page, key)
        assert sorted(before) != before != sorted(before, reverse=True)
        page.click(f"th[data-key={key}]")
        assert column(page, key) == sorted(before, reverse=True)
        page.click(f"th[data-key={key}]")
        assert column(page, key) == sorted(before)
    page.click("#layers input")
    page.call("Input.insertText", text="matmul")
    assert len(page.each(NAMES)) == 1


def test_a_selection_shows_in_every_view(page):
    def selected():
        names = page.each(".node.selected title") + page.each("tr.selected [title]", "e.title")
        return names + page.each("#detail h2")

    names = page.each(NAMES, "e.title")
    page.click("#layers tbody tr:nth-child(7)")
    assert selected() == [names[6]] * 3
    page.click(".node:nth-of-type(6)")
    assert selected() == [names[5]] * 3
    page.click("#overview .slot:nth-of-type(2)")
    assert selected() == [names[1]] * 3
    assert page.each("#detail .histogram h3") == page.each("#ranges .selected h3") != []


def test_the_graph_pans_zooms_and_changes_colours(page):
    scale, x, y = view_of(page)
    page.drag("#graph", 30, -50)
    assert view_of(page) == pytest.approx([scale, x + 30, y - 50], abs=1)
    page.mouse("mouseWheel", *page.centre_of("#graph"), deltaX=0, deltaY=-200)
    assert view_of(page)[0] > 1.2 * scale
    page.click("[aria-label=Fit]")
    assert view_of(page)[0] < scale
    by_error = page.each(".node rect", "getComputedStyle(e).fill")
    page.click("#network button:nth-child(2)")
    assert page.each(".node rect", "getComputedStyle(e).fill") != by_error
    assert len(set(by_error)) > 5


def test_a_phone_needs_no_sideways_scrolling(browser, quantized):
    browser.open(quantized[0] / "report.html", width=360)
    assert browser("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("fault", ["scale", "swap"])
def test_a_planted_fault_is_named_first(octavo, shared, job, quantized, browser, tmp_path, fault):
    patient = Patient(quantized[0] / "int8.onnx")
    layer = patient.convolutions[3]
    if fault == "scale":
        patient.scale_weights(layer, 0.5)
    else:
        patient.swap_channels(layer, 1, 2)
    image = shared("data/cifar10-test/airplane/airbus_s_000030.png")
    options = ["--reference", job[0], "--report", tmp_path / "r.html"]
    octavo("check", patient.save(tmp_path / "m.onnx"), image, *options, status=1)
    browser.open(tmp_path / "r.html")
    assert layer.name in browser.each("#verdict h2")[0]
    assert layer.name in browser.each("#findings li")[0]
    assert browser.each("#detail h2") == [layer.name]


def test_the_tuner_plots_every_point_and_marks_its_choice(octavo, browser, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((24, 1, 28, 28), np.float32))
    files = [
        "--data",
        tmp_path / "x.npy",
        "-o",
        tmp_path / "m.onnx",
        "--report",
        tmp_path / "r.html",
    ]
    printed = octavo.json("tune", DEMO, *files, "--min-sqnr", 55, "--threads", 1, status=None)
    browser.open(tmp_path / "r.html")
    assert browser.each("#verdict h2")[0].endswith("met" if printed["budget_met"] else "missed")
    heights = browser.each("#search circle:not(.chosen)", "e.cy.baseVal.value")
    values = [point["value"] for point in printed["points"] if not point["chosen"]]
    assert len(heights) == len(values) > 0
    assert np.array_equal(np.argsort(heights), np.argsort(np.negative(values)))
    assert len(browser.each("#search circle.chosen")) == 1


def test_the_profile_has_every_step(octavo, browser, tmp_path):
    printed = octavo.json("profile", DEMO, "--iterations", 2, "--report", tmp_path / "r.html")
    browser.open(tmp_path / "r.html")
    assert browser.each(NAMES, "e.title") == [layer["name"] for layer in printed["layers"]]
    assert sum(column(browser, "share")) == pytest.approx(100, abs=1)


def test_names_and_labels_stay_text(octavo, browser, tmp_path):
    model = onnx.load(DEMO)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    for node, name in zip(convolutions, HOSTILE, strict=False):
        node.name = name
    path = tmp_path / "<b>'$(x)\n.onnx"
    onnx.save(model, path)
    (tmp_path / "labels.txt").write_text("".join(f"<i>{i}\n" for i in range(10)))
    words = ["check", path, "--class-names", tmp_path / "labels.txt", "--csv", tmp_path / "m.csv"]
    words += ["--report", tmp_path / "it's.html"]
    octavo(*words)

    browser.open(tmp_path / "it's.html")
    shown = [name.replace("\n", "\\x0a") for name in HOSTILE]
    assert set(shown) <= set(browser.each(NAMES, "e.title")) & set(browser.each(".node title"))
    assert "<i>" in browser.each("#outputs")[0]
    assert "<b>" in browser("document.title")
    assert browser.each("img, i, b, [onload]") == []
    command = "octavo() { printf '%s\\0' \"$@\"; }; " + browser.each("#command pre")[0]
    again = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=True)
    assert again.stdout.split("\0")[:-1] == [Path(word).name for word in words]
    with (tmp_path / "m.csv").open(newline="") as file:
        names = {row["name"] for row in csv.DictReader(file)}
    assert {shown[0], shown[1], "'" + shown[2]} <= names


def test_a_relative_path_names_no_folder_outside_the_working_one(octavo, tmp_path, monkeypatch):
    for name in ("private", "work"):
        (tmp_path / name).mkdir()
    shutil.copy(DEMO, tmp_path / "private/m.onnx")
    monkeypatch.chdir(tmp_path / "work")
    octavo("profile", "../private/m.onnx", "--iterations", 2, "--report=../private/r.html")
    page = (tmp_path / "private/r.html").read_text()
    assert "octavo profile m.onnx --iterations 2 --report=r.html" in page
    assert "private/" not in page


def test_a_nan_is_shown_as_such(octavo, browser, tmp_path):
    patient = Patient(DEMO)
    patient.scale_weights(patient.convolutions[1], np.inf)
    options = ["--reference", DEMO, "--report", tmp_path / "r.html"]
    octavo("check", patient.save(tmp_path / "m.onnx"), *options, status=1)
    browser.open(tmp_path / "r.html")
    browser.click("th[data-key=own_error]")
    assert browser.each(NAMES, "e.title")[0] == patient.convolutions[1].name


def test_without_samples_the_layers_have_times_only(octavo, browser, tmp_path):
    files = ["-o", tmp_path / "m.onnx", "--report", tmp_path / "r.html"]
    octavo("quantize", DEMO, "--precision", "fp16", *files)
    browser.open(tmp_path / "r.html")
    assert browser.each("#verdict h2")[0].startswith("FP16")
    assert browser.each("#network [aria-pressed]") == ["Time"]


def test_a_page_that_cannot_be_written_is_refused_before_the_work(octavo, job, tmp_path):
    files = ["-o", tmp_path / "m.onnx", "--report", tmp_path / "absent/r.html"]
    assert "does not exist" in octavo.error("quantize", *job, *files)
    assert list(tmp_path.iterdir()) == []
