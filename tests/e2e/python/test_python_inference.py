"""Requests and queues from Python: who owns the memory, threads, Ctrl-C, and exiting."""

import gc
import threading
import weakref

import numpy as np
import pytest

from onnx_sketch import Sketch, port
from python_support import classifier, labelled, run_script
from support import run_onnxruntime, sqnr_db


@pytest.fixture
def model(tmp_path):
    return classifier(tmp_path / "net.onnx")


@pytest.fixture
def compiled(oc, model):
    return oc.compile(model, threads=2)


def test_any_array_is_an_input_and_outputs_are_the_callers(oc, model, compiled):
    x, _ = labelled(model, 3)
    request = oc.InferRequest(compiled)
    (first,) = request.run(x)
    assert sqnr_db(first, run_onnxruntime(model, {"image": x})["scores"]) > 100
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    for given in ([x], {"image": x}, np.asfortranarray(x), x.astype(">f4"), unaligned):
        np.testing.assert_array_equal(request.run(given)[0], first)
    np.testing.assert_array_equal(request.run_sample(x.astype(np.float64))[0], first)
    kept = first.copy()
    request.run(-x)
    del request
    np.testing.assert_array_equal(first, kept)
    assert first.flags.writeable
    assert not first.flags.owndata


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_types_and_shapes_go_there_and_back(oc, tmp_path, dtype, shape):
    s = Sketch()
    path = s.save(tmp_path / "same.onnx", [port("x", ["a", "b"][: len(shape)], dtype)], y="x")
    x = np.ones(shape, dtype)
    (y,) = oc.InferRequest(oc.compile(path)).run(x)
    np.testing.assert_array_equal(y, x, strict=True)


def test_writing_to_an_output_changes_neither_the_model_nor_the_input(oc, tmp_path):
    s = Sketch()
    path = s.save(tmp_path / "net.onnx", [port("x", [2])], same="x", fixed=s.constant([1.0, 2.0]))
    request, x = oc.InferRequest(oc.compile(path)), np.ones(2, "f")
    for output in request.run(x):
        output[:] = 9
    assert [output.tolist() for output in request.run(x)] == [[1, 1], [1, 2]]


def test_bound_arrays_are_used_in_place_and_kept_alive(oc, model):
    x, _ = labelled(model, 2)
    request = oc.InferRequest(oc.compile(model, layout="nchw"))
    (expected,) = request.run(x)
    buffer, scores = np.zeros_like(x), np.zeros((2, 5), "f")
    request.set_input("image", buffer)
    request.set_output("scores", scores)
    buffer[:] = x
    alive = weakref.ref(buffer)
    del buffer
    assert np.shares_memory(request.run()[0], scores)
    np.testing.assert_array_equal(scores, expected)
    assert alive() is not None
    request.set_input_batch("image", [x[1:], x[:1]])
    assert alive() is None
    np.testing.assert_array_equal(request.run()[0], expected[::-1])

    with pytest.raises(oc.BadInputError, match="used in place"):
        request.set_input("image", np.asfortranarray(x))
    scores.flags.writeable = False
    with pytest.raises(oc.BadInputError, match="read-only"):
        request.set_output("scores", scores)


def test_a_queue_calls_back_once_for_each_job_and_lets_its_arrays_go(oc, model, compiled):
    x, _ = labelled(model, 50)
    (expected,) = oc.InferRequest(compiled).run(x)
    jobs, alive = [], []
    with oc.InferQueue(compiled, jobs.append) as queue:
        for index in range(len(x)):
            alive.append(weakref.ref(sample := x[index : index + 1].copy()))
            queue.start(sample, index)
        del sample
        queue.start_into(x, scores := np.zeros((50, 5), "f"), 50)
    jobs.sort(key=lambda job: job.user_data)
    assert [job.user_data for job in jobs] == list(range(51))
    np.testing.assert_array_equal(scores, expected)
    assert sqnr_db(np.concatenate([job.outputs[0] for job in jobs[:50]]), expected) > 100
    assert not any(reference() is not None for reference in alive)
    with pytest.raises(oc.BadInputError, match="closed"):
        queue.start(x)


def test_a_queue_raises_each_error_that_nobody_dealt_with(oc, model, compiled):
    x, _ = labelled(model, 1)

    def callback(job):
        if job.user_data == "catch":
            with pytest.raises(oc.BadInputError):
                _ = job.outputs
        elif job.user_data == "again":
            queue.start(x, "divide")
        elif job.user_data == "divide":
            raise ZeroDivisionError

    with oc.InferQueue(compiled, callback) as queue:
        queue.start(x[0], "catch")
        queue.wait_all()
        for inputs, word, error in [(x[0], "", oc.BadInputError), (x, "again", ZeroDivisionError)]:
            queue.start(inputs, word)
            with pytest.raises(error):
                queue.wait_all()


def test_a_dropped_queue_finishes_and_its_thread_ends(oc, model, compiled):
    before, jobs = set(threading.enumerate()), []
    queue = oc.InferQueue(compiled, jobs.append)
    (thread,) = set(threading.enumerate()) - before
    queue.start(labelled(model, 1)[0])
    del queue
    gc.collect()
    thread.join(120)
    assert (thread.is_alive(), len(jobs)) == (False, 1)


def test_other_threads_run_during_an_inference(oc, model):
    # Threads switch only where the GIL is given up, so the count moves only if run() does that.
    script = """
        import sys, threading, time, numpy, octavo
        request = octavo.InferRequest(octavo.compile(sys.argv[1], threads=1))
        x, ticks = numpy.zeros((64, 3, 8, 8), "f"), []
        request.run(x)
        def tick():
            while True:
                ticks.append(time.sleep(0.0001))
        sys.setswitchinterval(1000)
        threading.Thread(target=tick, daemon=True).start()
        before = len(ticks)
        print(any(request.run(x) and len(ticks) > before for _ in range(5000)))
    """
    assert run_script(oc, script, model) == "True\n"


def test_ctrl_c_ends_work_that_would_go_on_for_days(oc, model):
    script = """
        import os, signal, sys, threading, octavo
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def once_begun(stage, done, total, timer=threading.Timer(0.05, os.kill, (os.getpid(), 2))):
            if timer.ident is None:
                timer.start()
        try:
            octavo.benchmark(sys.argv[1], seconds=80000, threads=1, progress=once_begun)
        except KeyboardInterrupt:
            print("interrupted", octavo.check(sys.argv[1]).passed)
    """
    assert run_script(oc, script, model) == "interrupted True\n"


def test_a_program_may_end_with_live_queues_and_busy_daemon_threads(oc, model):
    script = """
        import sys, threading, numpy, octavo
        compiled = octavo.compile(sys.argv[1], threads=2)
        x = numpy.zeros((4, 3, 8, 8), "f")
        def infer(request=octavo.InferRequest(compiled, 1)):
            while True:
                request.run(x)
        threading.Thread(target=infer, daemon=True).start()
        def time():
            octavo.benchmark(compiled, x, seconds=80000)
        threading.Thread(target=time, daemon=True).start()
        endless = octavo.InferQueue(compiled, lambda job: endless.start(x), requests=1)
        endless.start(x)
        queue = octavo.InferQueue(compiled, lambda job: print(job.user_data), requests=1)
        for index in range(20):
            queue.start(x, index)
    """
    assert run_script(oc, script, model).split() == [str(index) for index in range(20)]
