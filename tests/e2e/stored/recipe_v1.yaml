# A recipe for quantizing one model with Octavo. All before 'statistics' may be edited.
version: 1
fingerprint: "b3320bc4226e9294"
target: octavo
scheme: asymmetric
method: auto

preprocessing:

# Precisions: int8, int16, fp16 or fp32.
layers:
- {name: "stem_conv", precision: int8, per_channel: true}
- {name: "body_conv", precision: int8, per_channel: true}
- {name: "y_gemm", precision: int8, per_channel: true}

# Bits: 8 or 16. A range that you change is used exactly as it is.
tensors:
- {name: "x", range: [-2.8795428, 3.2456262], bits: 8}
- {name: "features", range: [0.0, 2.512828], bits: 8}
- {name: "body", range: [-0.6216158, 1.5330713], bits: 8}

statistics:
  samples: 4
  sample_keys: "w7BVgXOiDQ6IWkGkIzZoNNTf2iGffbWfDfqceUO0DKc="
  groups:
  - {tensors: ["x"], chosen: [-2.8795428, 3.2456262], basis: "auto asymmetric 8"}
  - {tensors: ["features"], chosen: [0.0, 2.512828], basis: "auto asymmetric 8"}
  - {tensors: ["body", "flat"], chosen: [-0.6216158, 1.5330713], basis: "auto asymmetric 8"}
  tensors:
  - name: "features"
    extremes: [0.0, 2.512828]
    histogram:
      - [0.0, "330"]
      - [0.00012207031, "0 1"]
      - [0.001953125, "0 0 1"]
      - [0.00390625, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.0078125, "1 0 0 0 1 0 0 0 0 0 0 0 0 0 1"]
      - [0.015625, "0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 2"]
      - [0.03125, "0 0 0 0 0 0 0 0 0 0 1 0 0 1 0 0 1 0 1 0 1 0 0 1"]
      - [0.0625, "1 0 1 0 1 1 0 0 0 1 1 0 1 0 0 1 0 0 0 0 0 1 0 0 0 1 1 0 0 0 1"]
      - [0.125, "0 3 1 1 0 3 0 1 0 1 0 0 1 1 1 0 1 1 0 1 2 0 1 1 1 1 1 1 2 0 1 1"]
      - [0.25, "2 2 0 1 1 0 4 3 2 1 1 0 1 3 0 2 1 1 1 1 0 5 2 1 5 1 2 2 0 4 1"]
      - [0.5, "5 3 3 2 6 4 1 1 3 1 5 2 1 4 2 3 1 3 1 2 1 2 1 3 0 2 2 2 2 2 3"]
      - [1.0, "4 4 5 3 4 3 1 1 3 1 3 1 1 2 1 3 6 1 1 0 1 2 1 0 0 1 1 0 1 1 1 2"]
      - [2.0, "1 1 1 1 1 0 1 1 1"]
    channel_lows: "AAAAAAAAAAAAAAAAAAAAAA=="
    channel_highs: "O9IYQC3SIEAqgQ5AV9sfQA=="
    below:
      floor: 0.0
      counts: ""
      reaches: ""
      peaks:
      - [0.0, "4"]
    above:
      floor: 0.0
      counts: "BAQEBA=="
      reaches: "O9IYQEyc5z+M/tI/PSy9Py3SIEBZGAlAeL3/P6B1iT8qgQ5AamvwPzlS1D+2frI/V9sfQAOIA0C+HcM/WmWMPw=="
      peaks:
      - [1.0, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [2.0, "1 0 1 0 0 0 0 0 1"]
  - name: "flat"
    extremes: [-0.6216158, 1.5330713]
    histogram:
      - [0.0, "1"]
      - [0.001953125, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.015625, "0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.03125, "0 1 0 0 1 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.0625, "0 0 0 3 1 0 0 0 0 0 0 0 1 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 1"]
      - [0.125, "0 1 1 1 0 2 0 1 0 1 0 0 1 0 0 0 0 0 0 0 0 3 0 0 0 0 0 1 1 2"]
      - [0.25, "0 1 0 0 0 1 0 2 1 0 0 1 0 0 0 2 0 1 0 2 0 1 1 0 0 1 0 0 0 1 2"]
      - [0.5, "2 2 2 3 1 1 1 2 0 0 2 0 1 0 2 1 1 0 2 1 2 0 2 0 0 1 0 0 0 3 0 1"]
      - [1.0, "1 1 2 1 0 0 1 1 2 0 1 0 0 0 0 0 0 1"]
      - [-0.03125, "0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [-0.0625, "0 0 1 0 1 0 2 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [-0.125, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 1 1 0 1"]
      - [-0.25, "0 0 1 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 1"]
      - [-0.5, "0 0 0 1 0 1 0 1"]
    channel_lows: "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAODSWb6QeZm9rpdOvgAAAAAAAAAAqxoNvzciH79R/4i+AAAAAAAAAAAAAAAAFNDNvgAAAAAAAAAAAAAAAAAAAAD9RlO+Hfg6vqCXF78AWZG9"
    channel_highs: "kCkSP4RlWz+uO8Q/xeaLP4psCD/fpo4/VEZmP62Mdj/+lQQ/jNDXPriVqj/HMqI/Sf1RP3BRHD/k9Sg/D4mEP+FdmT+a9yo/3pRXPs0txz5jWDg/tgyCP4KczD6qFzA/dYuiP9kHnj/N3Q4/"
    below:
      floor: 0.0
      counts: "AAAAAAAAAAIBAQAAAQIBAAAAAgAAAAACAgIC"
      reaches: "4NJZPnXtCz2QeZk9rpdOPqsaDT83Ih8/jPGaPVH/iD4U0M0+gm1yPf1GUz6cQNs9Hfg6PjnuiT2glxc/JXSvPgBZkT30l0I9"
      peaks:
      - [0.125, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.25, "0 0 1"]
      - [0.5, "0 0 0 0 0 1 0 1"]
    above:
      floor: 0.0
      counts: "BAQEBAMEBAIDAwQEAwIDBAQEAgQEBAQCAgIC"
      reaches: "kCkSP7BEDj/aYh8+MEhvO4RlWz8f0Vk/jFFKPzYJDT6uO8Q/nNd2Px+12D4mlo09xeaLPwv2Oz9DkA0/rWiPPYpsCD8wIwg/nOIGP9+mjj8Z9wM/RZ0BP2TQBj1URmY/OTJDP/ElHj8cmBk/rYx2P/QkUD/+lQQ/5a9tPmA+cz2M0Nc+NI51Pty8jT24lao/XkRJPyxmMT6Ub/E9xzKiP398iz+uHE8/ozLPPUn9UT/Vaq0+F6oUPnBRHD9aL/s+5PUoP7ze5z4KF7U8D4mEP0cxzz7uX7w+KQahPuFdmT9rQn8/aA/7PoZNBz6a9yo/Ydx1PvI0FD2NHxA93pRXPrgqkD3NLcc+oxmHPlE2cT6M8CU+Y1g4PwmY9z4SlJU+jy+zPbYMgj+kPHQ/NJM9P7XnFz6CnMw+7P6/Pjg2nT4gDFU+qhcwP6I1VD51i6I/cWAWP9kHnj+Ikws+zd0OP4konj4="
      peaks:
      - [1.0, "0 0 0 1 0 0 0 0 1 0 1 0 0 0 0 0 0 1"]
  - name: "x"
    extremes: [-2.8795428, 3.2456262]
    histogram:
      - [1.9073486e-06, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.0009765625, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.00390625, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.0078125, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [0.015625, "0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 1"]
      - [0.03125, "0 0 1 0 0 0 1 0 0 0 0 1"]
      - [0.0625, "0 1 0 0 1 0 0 0 0 1 2 0 1 0 1 0 1 0 1 0 0 0 3"]
      - [0.125, "0 0 0 1 0 1 0 0 0 1 1 1 0 0 0 0 1 1 2 0 1 1 0 0 1 0 0 1 0 1 1 1"]
      - [0.25, "2 1 3 2 1 1 1 3 0 2 1 2 3 2 0 0 2 1 1 2 1 2 1 1 1 0 3 0 0 0 2"]
      - [0.5, "1 3 1 2 1 1 3 1 0 2 1 0 3 1 1 3 2 3 1 1 2 3 1 3 0 0 2 1 2 2 2"]
      - [1.0, "2 3 0 3 3 5 3 2 3 3 0 1 2 5 1 2 2 1 1 0 5 2 1 2 1 1 0 1 3 2 0 1"]
      - [2.0, "1 0 1 1 0 0 1 0 0 2 0 0 0 0 1 0 0 0 0 1"]
      - [-0.0009765625, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 1"]
      - [-0.001953125, "0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [-0.0078125, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [-0.015625, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 1 0 0 1 0 0 1 0 1"]
      - [-0.03125, "0 0 0 0 1 0 0 0 0 0 0 0 0 0 1 0 0 1 0 0 1 0 2 0 0 0 2"]
      - [-0.0625, "0 1 0 2 0 0 1 0 1 0 0 0 1 0 0 0 0 1 0 0 0 0 0 0 0 0 0 0 0 1"]
      - [-0.125, "1 1 0 2 1 0 1 1 1 0 0 0 2 1 1 1 0 1 2 0 2 0 2 0 0 1 0 0 3"]
      - [-0.25, "0 2 1 1 3 0 0 1 0 1 0 0 1 1 1 2 0 2 2 3 0 2 2 2 0 0 0 0 0 0 1 2"]
      - [-0.5, "1 7 2 4 5 0 5 3 3 2 3 3 3 4 5 3 1 3 4 1 3 4 4 3 1 1 1 1 4 1 4 1"]
      - [-1.0, "4 4 3 4 4 5 0 2 2 3 3 3 2 1 0 0 1 5 0 0 2 1 1 2 2 2 1 1 0 1 1 1"]
      - [-2.0, "0 0 2 0 0 0 1 0 0 0 0 0 0 0 1"]
    channel_lows: "KdoIwDpzG8BuSjjA"
    channel_highs: "nBElQFe4T0AEsSZA"
    below:
      floor: 0.0
      counts: "BAQE"
      reaches: "KdoIQPts9z+Sw90/Zw7UPzpzG0CEvvw/C3n5P3RM7D9uSjhAFMzbPwESxT92dZQ/"
      peaks:
      - [1.0, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 1"]
      - [2.0, "0 0 0 0 0 0 1 0 0 0 0 0 0 0 1"]
    above:
      floor: 0.0
      counts: "BAQE"
      reaches: "nBElQD7b/j9YAuQ/a7LcP1e4T0DTdTpA3uTxP40B8T8EsSZA2e8OQOa7CkCxjgBA"
      peaks:
      - [2.0, "0 0 1 1 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 1"]
