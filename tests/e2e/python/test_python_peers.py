"""The Python package in one process with other frameworks, several of which bring a protobuf."""

import os
from pathlib import Path

import pytest

from python_support import classifier, run_script
from support import require

WORK = """
    import importlib, sys
    for name in [*sys.argv[2:], "numpy"]:
        globals()[name] = importlib.import_module(name)
    x = numpy.random.default_rng(0).normal(size=(20, 3, 8, 8)).astype("f")
    octavo.quantize(onnx.load(sys.argv[1]), x).save(int8 := sys.argv[1] + ".onnx")
    onnx.checker.check_model(int8, full_check=True)
    (own,) = octavo.InferRequest(octavo.compile(int8)).run(x)
    def close(theirs):
        return numpy.abs(theirs - own).max() < 0.05 * numpy.ptp(own)
"""

PEERS = """
    session = onnxruntime.InferenceSession(sys.argv[1])
    assert close(session.run(None, {"image": x})[0])
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    assert close(openvino.compile_model(sys.argv[1], "CPU", exact)(x)[0])
    graph = tensorflow.function(lambda v: v + 1).get_concrete_function(x).graph.as_graph_def()
    assert numpy.allclose(octavo.InferRequest(octavo.compile(graph)).run(x)[0], x + 1)
"""

MODULES = """
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset
    torch.manual_seed(0)
    features = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU()]
    net = nn.Sequential(*features, nn.Dropout(), nn.Flatten(), nn.Linear(144, 5))
    images = torch.randn(50, 3, 8, 8)
    scores = net.eval()(images)
    net.train()[1].eval()
    dataset = TensorDataset(images, scores.argmax(1))
    loader = DataLoader(dataset, batch_size=16, shuffle=True)

    files = []
    for data in (loader, iter(loader), dataset, images):
        result = octavo.quantize(net, data=data)
        assert result.calibration_samples + result.held_out_samples == 50
        result.save(int8)
        files.append(open(int8, "rb").read())
    assert len(set(files)) == 1
    assert [part.training for part in net] == [True, False, True, True, True, True]
    assert result.model.inputs[0].shape == ["batch", 3, 8, 8]
    assert octavo.evaluate(net, loader).metrics["top1"] == 100

    torch.jit.script(net.eval()).save(script := sys.argv[1] + ".pt")
    assert octavo.check(script, images[:7], expected=scores[:7])
    assert octavo.read_model(script, shape=(None, 3, 8, 8)).outputs[0].shape == [None, 5]

    class Text(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.head = nn.Embedding(9, 8), nn.Linear(8, 2)
        def forward(self, ids, unused=None, mask=None, first=0):
            logits = self.head((self.table(ids) * mask[..., None])[:, first:].mean(1))
            return {"cache": object(), "logits": logits}

    text = Text()
    sentences = []
    for length in (3, 6, 4):
        batch = {"mask": torch.ones(4, length), "ids": torch.randint(9, (4, length))}
        batch["text"] = ["not an array"] * 4
        batch["labels"] = text(batch["ids"], mask=batch["mask"])["logits"].argmax(1)
        sentences.append(batch)
    assert octavo.evaluate(text, sentences, metric="top1").metrics == {"top1": 100}

    block = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    encoder = nn.TransformerEncoder(block, 2).eval()
    tokens = torch.randn(1, 5, 16)
    assert octavo.check(encoder, tokens, expected=encoder(tokens))
    assert torch.backends.mha.get_fastpath_enabled()

    class Translator(Text):
        def forward(self, source, target):
            return self.table(source).mean(1) + self.table(target).mean(1)

    pair = Translator()
    batch = {"source": torch.randint(9, (1, 7)), "target": torch.randint(9, (1, 3))}
    assert octavo.check(pair, batch, expected=pair(**batch))
"""


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_with_onnx_onnxruntime_openvino_and_tensorflow(oc, tmp_path, first):
    peers = ["onnx", "onnxruntime", "openvino", "tensorflow"]
    order = ["octavo", *peers] if first else [*peers, "octavo"]
    run_script(oc, WORK + PEERS, classifier(tmp_path / "net.onnx"), *order)


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_with_pytorch_its_modules_and_its_loaders(oc, tmp_path, first):
    cache = Path(os.environ.get("OCTAVO_CACHE", Path.home() / ".cache/octavo"))
    python = require(cache / "python-export/bin/python", "run `make models`")
    order = ["octavo", "torch", "onnx"] if first else ["torch", "onnx", "octavo"]
    run_script(oc, WORK + MODULES, classifier(tmp_path / "net.onnx"), *order, python=python)


TORCHVISION = """
    torch.manual_seed(0)
    models = torchvision.models
    vit = models.VisionTransformer(32, 8, num_layers=2, num_heads=2, hidden_dim=32, mlp_dim=64)
    torch.nn.init.normal_(vit.heads.head.weight)
    swin = models.SwinTransformer([4, 4], 16, depths=[2, 2], num_heads=[2, 4], window_size=[3, 3])
    images = torch.randn(60, 3, 32, 32)
    for net in (vit.eval(), swin.eval()):
        assert octavo.check(net, images[:1], expected=net(images[:1]))
        result = octavo.quantize(net, images)
        assert result.int8_share > 50
        assert octavo.check(result.model, images[:3], expected=net(images[:3]))
"""


def test_torchvisions_transformers_quantize_as_modules(oc, tmp_path):
    cache = Path(os.environ.get("OCTAVO_CACHE", Path.home() / ".cache/octavo"))
    python = require(cache / "python-export/bin/python", "run `make models`")
    order = ["octavo", "torch", "torchvision", "onnx"]
    run_script(oc, WORK + TORCHVISION, classifier(tmp_path / "net.onnx"), *order, python=python)
