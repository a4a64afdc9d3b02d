"""The library of the benchmarks. The scripts that people run are in the folder above.

A peer is another runtime or quantizer that Octavo is compared with: ONNX Runtime, OpenVINO with
NNCF, LiteRT, MNN or ncnn. A side is Octavo or a peer. A bar is a figure that Octavo is to reach.
"""
