"""The library of the benchmarks. The scripts that people run are in the folder above.

A peer is another runtime or quantizer that Octavo is compared with: ONNX Runtime, or OpenVINO with
NNCF. A side is Octavo or a peer. A bar is a figure that Octavo is meant to reach.
"""
