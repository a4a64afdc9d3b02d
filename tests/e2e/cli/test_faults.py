"""When the machine fails, or an output is named after an input, the user loses nothing."""

import ctypes
import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from support import ROOT

DATA = "net.onnx --data data.npy"
# Every command that writes, with its outputs. Each finds earlier files of those names.
WRITERS = {
    "compile net.onnx -o out.onnx": 1,
    "compile net.onnx -o out.oct": 1,
    f"calibrate {DATA} -o out.yaml": 1,
    f"quantize {DATA} -o out.onnx --save-recipe out.yaml --report out.html": 3,
    f"tune {DATA} --min-sqnr 10 -o out.oct --save-recipe out.yaml": 2,
    "run net.onnx data.npy -o out.npz": 1,
    "check net.onnx -o out.npy --save-expected out.npz --csv out.csv --report out.html": 4,
    "bench net.onnx --iterations 2 --csv out.csv": 1,
    "profile net.onnx --iterations 2 --csv out.csv --dot out.dot --svg out.svg --trace out.json": 4,
}
CHECK = next(line for line in WRITERS if line.startswith("check"))
SYNTH = "synth -o drawn --samples 4 --size 16"


def save_model(path: str, **options) -> None:
    random = np.random.default_rng(0)
    shapes = {"w1": (3, 3, 3, 3), "w2": (2, 3, 2, 2), "w3": (18, 4)}
    weights = [
        numpy_helper.from_array(np.float32(random.normal(0, 0.3, shape)), name)
        for name, shape in shapes.items()
    ]
    nodes = [
        helper.make_node("Conv", ["x", "w1"], "a", "first", pads=[1] * 4),
        helper.make_node("Relu", "a", "b"),
        helper.make_node("Add", "bx", "c"),
        helper.make_node("Conv", ["c", "w2"], "d", "second", strides=[2, 2]),
        helper.make_node("Flatten", "d", "e"),
        helper.make_node("Gemm", ["e", "w3"], "y", "last"),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 6, 6])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 4])
    graph = helper.make_graph(nodes, "net", [x], [y], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model_gen_version(graph, opset_imports=opsets), path, **options)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch) -> Path:
    monkeypatch.chdir(tmp_path)
    save_model("net.onnx")
    np.save("data.npy", np.random.default_rng(0).random((8, 3, 6, 6), np.float32))
    for suffix in ["onnx", "oct", "yaml", "html", "npz", "npy", "csv", "dot", "svg", "json"]:
        Path(f"out.{suffix}").write_text("earlier")
    return tmp_path


def contents() -> dict[str, bytes | None]:
    return {str(path): path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


@pytest.fixture
def run(octavo):
    def run_line(line: str, **options):
        threads = [] if "--threads" in line else ["--threads", 1]
        return octavo(*line.split(), *threads, timeout=120, **options)

    return run_line


@pytest.fixture
def fails(run):
    """Runs a line that must fail and leave every file as it was, and returns its messages."""

    def run_line(line: str, status: int = 2, **options) -> str:
        before = contents()
        done = run(line, status=status, **options)
        after = contents()
        if line.startswith("tune"):  # What lets the search be resumed is no result.
            after.pop("out.oct.checkpoint", None)
        assert after == before
        return done.stderr

    return run_line


@pytest.fixture(scope="module")
def sabotage(tmp_path_factory):
    """The environment for one of the faults of saboteur.c."""
    library = tmp_path_factory.mktemp("saboteur") / "saboteur.so"
    source = ROOT / "tests/e2e/helpers/saboteur.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return lambda fault, **more: os.environ | {"LD_PRELOAD": str(library), "FAULT": fault} | more


def limited(kind: int, most: int):
    return lambda: resource.setrlimit(kind, (most, most))


def without_privilege() -> None:
    """Root ignores permissions, unless it gives up CAP_DAC_OVERRIDE."""
    pr_capbset_drop, cap_dac_override = 24, 1
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0):
        raise OSError("cannot drop the capability")


@pytest.mark.parametrize("line", WRITERS)
def test_a_disk_that_fills_at_the_last_file_leaves_all_the_earlier_ones(fails, sabotage, line):
    message = fails(line, env=sabotage(f"full:{WRITERS[line]}"))
    assert f"{line.split()[-1]}: cannot write: No space left on device; make room" in message


@pytest.mark.parametrize("line", WRITERS)
def test_a_kill_during_the_last_file_leaves_no_trace(fails, sabotage, line):
    fails(line, -signal.SIGKILL, env=sabotage(f"kill:{WRITERS[line]}"))


@pytest.mark.parametrize("line", [*WRITERS, SYNTH])
def test_a_read_only_folder_is_named(fails, folder, line):
    folder.chmod(0o555)
    message = fails(line, preexec_fn=without_privilege)
    folder.chmod(0o755)
    assert "not writable" in message or "drawn: cannot make or read the folder" in message


@pytest.mark.parametrize("line", ["compile net.onnx -o out.oct", CHECK, SYNTH])
def test_a_limit_on_file_size_is_a_full_disk(fails, line):
    assert "File too large" in fails(line, preexec_fn=limited(resource.RLIMIT_FSIZE, 200))


@pytest.mark.parametrize(("fault", "status"), [("full:3", 2), ("interrupt:3", 130)])
def test_synth_takes_back_the_images_that_it_had_drawn(fails, sabotage, fault, status):
    fails(SYNTH, status, env=sabotage(fault))


def test_a_killed_synth_leaves_only_whole_images(run, sabotage):
    run(SYNTH, status=-signal.SIGKILL, env=sabotage("kill:3"))
    assert [np.asarray(Image.open(path)).shape for path in Path("drawn").iterdir()] == [
        (16, 16, 3)
    ] * 2


def test_an_interrupt_between_two_files_leaves_the_earlier_ones(fails, sabotage):
    fails(CHECK, 130, env=sabotage("interrupt:1"))


@pytest.mark.parametrize("name", ["out.npy", "out.npz", "out.csv", "out.html"])
def test_files_that_were_moved_into_place_move_back_if_another_cannot(fails, sabotage, name):
    Path("out.npz").unlink()
    assert f"{name}: cannot write" in fails(CHECK, env=sabotage(f"rename:{name}"))


def test_a_file_system_without_nameless_files_serves_too(run, fails, sabotage):
    for count in (4, 8):  # Each file is written, and then copied.
        assert "No space" in fails(CHECK, env=sabotage(f"full:{count}", PLAIN_DISK="1"))
    fails(CHECK, -signal.SIGKILL, env=sabotage("kill:4", PLAIN_DISK="1"))
    names = set(contents())
    run(CHECK, env=sabotage("", PLAIN_DISK="1"))
    assert set(contents()) == names
    np.testing.assert_allclose(np.load("out.npy"), np.load("out.npz")["y"], atol=1e-4)


def test_an_output_keeps_its_permissions_and_its_link(run):
    Path("out.oct").chmod(0o600)
    Path("latest.oct").symlink_to("out.oct")
    run("compile net.onnx -o latest.oct")
    assert Path("latest.oct").is_symlink()
    assert Path("out.oct").stat().st_mode & 0o777 == 0o600
    run("run out.oct data.npy")


def test_a_write_protected_file_is_kept(fails):
    Path("out.csv").chmod(0o444)
    assert "out.csv: cannot write: it is write-protected" in fails(
        CHECK, preexec_fn=without_privilege
    )


def test_the_longest_name_can_be_written(run):
    name = "n" * 251 + ".oct"
    run(f"compile net.onnx -o {name}")
    assert Path(name).stat().st_size > 0


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("compile net.onnx -o link.oct", "net.onnx"),
        ("compile split.onnx -o link.onnx", "weights.bin"),
        ("run net.onnx x=data.npy -o link.npy", "data.npy"),
        ("compile net.onnx --config job.yaml -o link.oct", "job.yaml"),
        ("compile net.onnx --class-names classes.txt -o link.oct", "classes.txt"),
        ("calibrate net.onnx --data list.csv -o link.yaml", "list.csv"),
        ("calibrate net.onnx --data list.csv -o link.yaml", "samples/0.npy"),
        ("bench net.onnx --data samples --iterations 1 --csv link.csv", "samples/7.npy"),
        (f"quantize {DATA} -o out.onnx --report link.html", "data.npy"),
    ],
)
def test_an_output_may_not_be_any_input_by_any_name(fails, link, line, victim):
    save_model("split.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    Path("job.yaml").write_text("batch: 1\n")
    Path("classes.txt").write_text("a\nb\nc\nd\n")
    Path("samples").mkdir()
    for index, sample in enumerate(np.load("data.npy")):
        np.save(f"samples/{index}.npy", sample)
    Path("list.csv").write_text("samples/0.npy\nsamples/1.npy\n")
    link(victim, line.split()[-1])
    assert f"{line.split()[-1]}: the output would overwrite an input" in fails(line)


def test_a_recipe_is_not_replaced_by_the_run_that_reads_it(run, fails):
    run(f"calibrate {DATA} -o recipe.yaml")
    line = "quantize net.onnx --recipe recipe.yaml -o out.onnx --save-recipe ./recipe.yaml"
    assert "would overwrite an input" in fails(line)


def test_the_notes_beside_a_model_are_an_input_too(fails):
    Path("metadata.yaml").write_text("names: [a, b, c, d]\n")
    assert "would overwrite an input" in fails(f"calibrate {DATA} -o metadata.yaml")


@pytest.mark.parametrize(
    "line",
    [
        f"calibrate {DATA} --method kl --scheme symmetric -o net.yaml",
        f"tune {DATA} --min-sqnr 45 -o out.oct --save-recipe net.yaml",
    ],
)
def test_a_recipe_beside_its_model_is_no_input(run, line):
    run(f"calibrate {DATA} -o net.yaml")
    first = Path("net.yaml").read_text()
    assert "overwrite" not in run(line, status=None).stderr
    assert Path("net.yaml").read_text() != first


def test_two_outputs_may_not_be_one_file(fails):
    Path("same.npz").symlink_to("new.npz")
    assert "the same file" in fails("check net.onnx -o new.npz --save-expected same.npz")


@pytest.mark.parametrize("line", [*WRITERS, SYNTH])
def test_a_closed_pipe_costs_no_output(run, line):
    reader, writer = os.pipe()
    os.close(reader)
    before = contents()
    run(line, capture_output=False, stdout=writer, stderr=writer)
    os.close(writer)
    changed = [name for name, data in contents().items() if data != before.get(name)]
    assert len(changed) == WRITERS.get(line, 4)


def test_results_that_cannot_be_printed_are_an_error(run):
    with Path("/dev/full").open("w") as full:
        streams = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
        done = run("inspect net.onnx --json", status=2, **streams)
    assert done.stderr.count("cannot write to standard output: No space left") == 1


def test_messages_do_not_land_in_an_output_when_standard_error_is_closed(run):
    line = f"quantize {DATA} -o out.onnx --save-recipe out.yaml --report out.html"
    run(line)
    expected = Path("out.onnx").read_bytes()
    run(line, preexec_fn=lambda: os.close(2))
    assert Path("out.onnx").read_bytes() == expected


@pytest.mark.parametrize("command", ["bench", "check", "profile"])
def test_a_model_too_large_for_the_memory(fails, command):
    line = f"{command} net.onnx --shape 3000000,3,6,6 --csv out.csv"
    assert "out of memory" in fails(line, preexec_fn=limited(resource.RLIMIT_AS, 500 << 20))


def test_every_shortage_of_memory_is_explained(run):
    """The cap falls until the program cannot even be loaded."""
    statuses = set()
    for megabytes in range(120, 0, -6):
        cap = limited(resource.RLIMIT_AS, megabytes << 20)
        done = run(CHECK + " --threads 4", status=None, preexec_fn=cap)
        if "shared libraries" in done.stderr:
            break
        assert done.returncode == 0 or "out of memory" in done.stderr, (megabytes, done.stderr)
        statuses.add(done.returncode)
    assert statuses - {0} == {2}


@pytest.mark.parametrize("line", [f"quantize {DATA} -o out.onnx", "bench net.onnx --requests 2"])
def test_threads_that_cannot_start(fails, sabotage, line):
    assert "use fewer threads" in fails(f"{line} --threads 2", env=sabotage("threads:"))


@pytest.mark.parametrize("least", [1, 100_000])
@pytest.mark.parametrize("more", ["", "--skip-bad"])
def test_a_worker_without_memory_stops_the_run_and_skips_no_sample(fails, sabotage, least, more):
    Path("images").mkdir()
    Image.new("RGB", (1000, 1000)).save("images/0.png")
    for index in range(1, 40):
        shutil.copy("images/0.png", f"images/{index}.png")
    line = f"calibrate net.onnx --data images --range 0to1 -o out.yaml --threads 4 {more}"
    message = fails(line, env=sabotage(f"memory:{least}"))
    assert "out of memory" in message
    assert "skipped" not in message


@pytest.mark.parametrize("name", ["net.onnx", "data.npy"])
def test_an_input_that_is_cut_short_while_in_use_is_named(run, sabotage, name):
    # Small files are read at once.
    np.save("data.npy", np.random.default_rng(0).random((80, 3, 6, 6), np.float32))
    model = onnx.load("net.onnx")
    model.doc_string = "." * 20_000
    onnx.save(model, "net.onnx")
    before = contents()
    done = run(f"quantize {DATA} -o out.onnx --json", status=2, env=sabotage(f"cut:{name}"))
    assert f"{name}: the file was cut short" in done.stderr
    assert json.loads(done.stdout)["error"] in done.stderr
    assert contents() == before | {name: b""}


def test_a_full_temporary_folder_is_not_blamed_on_the_data(fails, sabotage, folder):
    np.savez_compressed("packed.npz", x=np.zeros((50_000, 3, 6, 6), np.float32))
    environment = sabotage("full:1", TMPDIR=str(folder))
    message = fails("calibrate net.onnx --data packed.npz -o out.yaml", env=environment)
    assert f"cannot unpack it in {folder}: No space left on device; set TMPDIR" in message
