# A recipe for quantizing one model with Octavo. All before 'statistics' may be edited.
version: 1
fingerprint: "1a34f0aea9eeea01"
target: octavo
scheme: asymmetric
method: auto

preprocessing:
- input: "x"

# Precisions: int8, int16, fp16 or fp32.
layers:
- {name: "n52c8ea10", precision: int8, per_channel: true}

# Bits: 8 or 16. A range that you change is used exactly as it is.
tensors:
- {name: "x", range: [0.0, 255.0], bits: 8}

statistics:
  samples: 8
  sample_keys: "AC1E300IUAYsyVVISGAUD0x4IbcY22gTbcLv0G+LTxcPYy0t2f+2GVtjQUgJooMcbOlIKAJfZh1wpHLPacpnLQ=="
  groups:
  - {tensors: ["x"], chosen: [0.0, 255.0], basis: "auto asymmetric 8"}
  tensors:
  - name: "x"
    extremes: [0.0, 255.0]
    histogram:
      - [0.0, "7"]
      - [1.0, "10"]
      - [2.0, "8 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 7"]
      - [4.0, "4 0 0 0 0 0 0 0 3 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 8"]
      - [8.0, "0 0 0 0 5 0 0 0 5 0 0 0 6 0 0 0 7 0 0 0 8 0 0 0 7 0 0 0 7"]
      - [16.0, "3 0 5 0 4 0 5 0 3 0 8 0 11 0 5 0 3 0 3 0 3 0 6 0 8 0 9 0 4 0 6"]
      - [32.0, "1 9 5 3 7 4 6 5 10 4 9 5 13 6 7 4 7 5 7 7 4 5 5 7 2 4 6 11 4 6 4 6"]
      - [64.0, "6 18 19 9 6 11 11 11 22 10 8 16 10 12 16 11 17 9 9 10 18 19 13 10 17 14 13 15 11 8 10 22"]
      - [128.0, "30 27 23 16 32 25 24 19 18 19 31 25 17 32 19 26 35 23 20 19 20 25 20 13 30 16 16 24 27 27 33 27"]
    channel_lows: "AAAAAAAAAAAAAAAA"
    channel_highs: "AAB/QwAAf0MAAH9D"
    below:
      floor: 0.0
      counts: ""
      reaches: ""
      peaks:
      - [0.0, "8"]
    above:
      floor: 0.0
      counts: "CAgI"
      reaches: "AAB/QwAAfkMAAH1DAAB9QwAAfEMAAHtDAAB7QwAAcUMAAH9DAAB+QwAAfkMAAH5DAAB9QwAAe0MAAHpDAAB6QwAAf0MAAH9DAAB/QwAAf0MAAH9DAAB+QwAAfkMAAH5D"
      peaks:
      - [128.0, "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 8"]
