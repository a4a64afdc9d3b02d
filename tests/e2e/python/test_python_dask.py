"""calibrate() and evaluate() on a local Dask cluster of two worker processes."""

import os
import signal
import warnings

import numpy as np
import pytest
from distributed import Client, LocalCluster

from python_support import batches, classifier, image_folder, labelled

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client(oc):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            worker_dashboard_address=None,
        ) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture
def model(tmp_path):
    return classifier(tmp_path / "net.onnx")


def test_the_recipe_of_files_is_that_of_one_process(oc, client, model, tmp_path):
    images = image_folder(tmp_path / "images", 30)
    loaded = oc.read_model(model.read_bytes(), layout="nchw->nhwc", preset="imagenet")
    expected = oc.calibrate(loaded, images, method="kl").to_yaml()
    assert oc.calibrate(loaded, images, method="kl", client=client).to_yaml() == expected


def test_outliers_are_judged_among_all_samples(oc, client, model):
    x, _ = labelled(model, 100)  # In eight shards of 13, but for the last of 9.
    x[:12] /= 100  # The thirteenth stands out in its shard only.
    x[91:] *= 100  # These stand out everywhere but in theirs.
    x[40] *= 100
    with warnings.catch_warnings(action="ignore"):
        expected = oc.calibrate(model, x)
    with pytest.warns(oc.OctavoWarning) as caught:
        recipe = oc.calibrate(model, batches(32, x), client=client)
    assert str(caught[0].message).startswith("sample 40: ")
    assert recipe.samples == 90
    assert recipe.to_yaml() == expected.to_yaml()


def test_scores_are_those_of_one_process(oc, client, model, tmp_path):
    x, y = labelled(model, 70)
    np.savez(data := tmp_path / "data.npz", image=x, labels=y)
    int8 = oc.quantize(model, x[:20]).model
    options = {"reference": model, "metric": ["top1", lambda outputs, label: outputs[0][0, label]]}
    expected = oc.evaluate(int8, data, **options)
    assert expected.clipped_inputs > 0
    assert oc.evaluate(int8, data, client=client, **options) == expected
    assert oc.evaluate(int8, (x, y), client=client, **options) == expected


def test_a_workers_error_names_the_sample(oc, client, model):
    x, _ = labelled(model, 30)
    x[17, 0, 0, 0] = np.nan
    with pytest.raises(oc.BadInputError, match=r"sample 17: .*NaN"):
        oc.calibrate(model, x, client=client)


def test_the_recipe_is_the_same_when_a_worker_is_killed_midway(oc, client, model, tmp_path):
    x, _ = labelled(model, 80)
    killed = tmp_path / "killed"
    workers = set(client.run(os.getpid).values())

    class Fatal(oc.Dataset):
        """The first worker that comes to the middle of the fifth shard is killed there."""

        def __len__(self):
            return len(x)

        def read(self, index):
            if index == 45 and os.getpid() in workers and not killed.exists():
                killed.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return oc.Sample([oc.SampleInput(x[index])])

    recipe = oc.calibrate(model, Fatal(), client=client)
    assert int(killed.read_text()) in workers - set(client.run(os.getpid).values())
    assert recipe.to_yaml() == oc.calibrate(model, x).to_yaml()
