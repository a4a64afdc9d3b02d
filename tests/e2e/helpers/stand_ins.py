"""Tiny models and data, under the names that the manual's examples use."""

import re
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from caffe_support import declare, layer, random, write_network
from onnx_sketch import Sketch, port
from support import ROOT, Octavo, run_onnxruntime
from tflite_support import Net

SAMPLES = 16
IMAGE = (1, 3, 224, 224)

KEYWORDS = """
node { name: "wav" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 1 } dim { size: 40 } } } } }
node { name: "Mfcc" op: "Mfcc" input: "wav" attr { key: "_output_shapes"
       value { list { shape { dim { size: 1 } dim { size: 40 } } } } } }
node { name: "words" op: "Softmax" input: "Mfcc" attr { key: "T" value { type: DT_FLOAT } } }
"""


def classifier(path: Path, *, deep: bool = True) -> Path:
    """Writes an ImageNet classifier that always picks class 0. It has 4 layers if `deep`, or 2."""
    s = Sketch()
    x = s.Relu(s.conv("image", 3, 8, strides=[32, 32], name="stem"))
    if deep:
        x = s.Relu(s.conv(s.Relu(s.conv(x, 8, 8, 1)), 8, 8, 1, name="/head/conv"))
    s.Flatten(s.GlobalAveragePool(x))
    s.nodes[-1].output[0] = "features"
    weights, bias = s.normal(8, 1000, deviation=0.1), np.zeros(1000, np.float32)
    weights[:, 0], bias[0] = 1, 5
    logits = s.Gemm("features", weights, bias, name="classifier")
    return s.save(path, [port("image", ["batch", *IMAGE[1:]])], logits=logits)


def write_images(folder: Path) -> None:
    noise = np.random.default_rng(0)
    pictures = [
        Image.fromarray(noise.integers(0, 256, (8, 8, 3), np.uint8)) for _ in range(SAMPLES)
    ]
    (folder / "images").mkdir()
    for i, picture in enumerate(pictures):
        picture.save(folder / f"images/{i}.png")
    for name in ("cat.jpg", "dog.jpg", "cat.ppm"):
        pictures[0].save(folder / name)
    for name in ("photos", "d"):
        (folder / name).symlink_to("images")
    for name, left_out in (("part1", "*[13579].png"), ("part2", "*[02468].png")):
        shutil.copytree(folder / "images", folder / name, ignore=shutil.ignore_patterns(left_out))
    for name in ("val", "imagenet", "calibration"):
        shutil.copytree(folder / "images", folder / name / "0")
        (folder / name / "labels.txt").write_text("".join(f"0/{i}.png 0\n" for i in range(SAMPLES)))
    (folder / "labels.txt").write_text("".join(f"images/{i}.png 0\n" for i in range(SAMPLES)))
    (folder / "classes.txt").write_text("".join(f"class {i}\n" for i in range(1000)))


def write_onnx(octavo: Octavo, folder: Path) -> None:
    net = classifier(folder / "net.onnx")
    data = ("--data", folder / "images", "--preset", "imagenet")
    octavo("quantize", net, *data, "-o", folder / "net.int8.onnx")
    octavo("compile", folder / "net.int8.onnx", "-o", folder / "net.int8.oct")
    for part in ("part1", "part2"):
        octavo("calibrate", net, "--data", folder / part, *data[2:], "-o", folder / f"{part}.yaml")
    for path in list(folder.glob("net.*")):
        for stem in ("model", "resnet18"):
            shutil.copy(path, folder / path.name.replace("net", stem))
    samples = random((SAMPLES, *IMAGE[1:]))
    np.save(folder / "samples.npy", samples)
    np.savez(folder / "x.npz", image=samples[:1])
    np.savez(folder / "y.npz", **run_onnxruntime(net, {"image": samples[:1]}))

    s = Sketch()
    words = s.Gather(s.normal(100, 8), "input_ids")
    masked = s.Mul(words, s.Unsqueeze(s.Cast("attention_mask", to=1), [2]))
    inputs = [port(name, ["batch", "tokens"], np.int64) for name in ("input_ids", "attention_mask")]
    bert = s.save(folder / "bert.onnx", inputs, states=s.dense(masked, 8, 8))
    octavo("compile", bert, "-o", folder / "bert.int8.oct")
    for name in ("ids.npy", "mask.npy"):
        np.save(folder / name, np.ones((1, 5), np.int64))


def write_openvino(folder: Path) -> None:
    def dims(*shape: int) -> str:
        return "".join(f"<dim>{size}</dim>" for size in shape)

    kernel = (4, 3, 2, 2)
    (folder / "model.bin").write_bytes(np.abs(random(kernel)).tobytes())
    (folder / "model.xml").write_text(f"""<net name="model" version="11"><layers>
<layer id="0" name="image" type="Parameter" version="opset1">
  <data shape="1,3,224,224" element_type="f32"/>
  <output><port id="0" precision="FP32" names="image">{dims(*IMAGE)}</port></output></layer>
<layer id="1" name="weights" type="Const" version="opset1">
  <data shape="4,3,2,2" element_type="f32" offset="0" size="192"/>
  <output><port id="0" precision="FP32">{dims(*kernel)}</port></output></layer>
<layer id="2" name="conv" type="Convolution" version="opset1">
  <data strides="224,224" dilations="1,1" pads_begin="0,0" pads_end="0,0" auto_pad="explicit"/>
  <input><port id="0">{dims(*IMAGE)}</port><port id="1">{dims(*kernel)}</port></input>
  <output><port id="2" precision="FP32" names="scores">{dims(1, 4, 1, 1)}</port></output></layer>
<layer id="3" name="result" type="Result" version="opset1">
  <input><port id="0">{dims(1, 4, 1, 1)}</port></input></layer>
</layers><edges>
<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
<edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
<edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
</edges></net>""")


def write_other_formats(folder: Path) -> None:
    settings = "convolution_param { num_output: 8 kernel_size: 3 }"
    text = declare("x", (1, 3, 8, 8)) + layer("Convolution", settings)
    write_network(folder, text, {"y": [random((8, 3, 3, 3)), random((8,))]})
    shutil.copy(folder / "net.prototxt", folder / "deploy.prototxt")
    shutil.copy(folder / "net.caffemodel", folder / "net_iter_9000.caffemodel")
    net = Net()
    net.op("RELU", [net.x(1, 8, 8, 3)])
    net.save(folder / "net.tflite")
    (folder / "keywords.pb").write_text(KEYWORDS)
    write_openvino(folder)


def write_vocabulary(path: Path, text: str) -> None:
    """Writes a vocab.txt with the words of `text`, and with BERT's ids for [CLS] and [SEP]."""
    lines = [f"[unused{i}]" for i in range(2000)]  # BERT's ordinary words start at about this id.
    lines[101:103] = ["[CLS]", "[SEP]"]
    path.write_text("\n".join(lines + sorted(set(re.findall(r"\w+|\S", text.lower())))))


def write_stand_ins(octavo: Octavo, folder: Path) -> None:
    write_images(folder)
    write_onnx(octavo, folder)
    write_other_formats(folder)
    (folder / "examples").symlink_to(ROOT / "examples")
