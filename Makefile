# Each target does its own set-up, down to missing Debian packages. docs/internals/development.md tells more.
#
#   make                builds build/octavo, and the libraries in build/lib
#   make install        installs them, the headers and shell completion under PREFIX
#   make wheel          packs the Python package and the command as a wheel, in build/dist
#   make deb            packs what `make install` installs as a .deb, in build/dist
#   make demo           quantizes a small network and scores it, in float and in INT8
#   make test           runs the C++ tests and the end-to-end tests
#   make test-all       the same, with the slow tests and those of the wheel and the .deb
#   make test-avx2      runs the end-to-end tests with the other runtimes held to AVX2
#   make test-sanitize  runs the C++ tests under the address and undefined-behaviour sanitizers
#   make test-arm       runs the kernels' tests for aarch64, under qemu
#   make models         exports the networks that the benchmark and some of the tests use
#   make benchmark      times Octavo beside ONNX Runtime and OpenVINO
#   make benchmark-wide times it on 31 architectures, beside LiteRT, MNN and ncnn too
#   make lint           checks layout, names and types

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
MODELS ?=
PREFIX ?= /usr/local
OCTAVO_SHARED ?= ../shared

fashion := /usr/share/datasets/fashion-mnist
sentences := $(wildcard $(OCTAVO_SHARED)/data/sst2-dev/dev.tsv)
install := scripts/install_packages.sh
export OCTAVO = $(abspath $(BUILD))/octavo

# CMake reads the variable only for a new folder, so one that was configured by hand stays as it is.
configure = $(if $(shell command -v ninja),CMAKE_GENERATOR=Ninja) \
  cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
with_python = -DOCTAVO_PYTHON=ON -DPython_EXECUTABLE="$$python"

.PHONY: all install wheel deb demo test test-all test-sanitize test-arm models benchmark lint clean
.PHONY: test-avx2 wide-models benchmark-wide build-packages build-tests build-benchmark
.NOTPARALLEL:

all: build-packages
	$(configure)
	cmake --build $(BUILD) --parallel $(JOBS) --target octavo octavo_libraries

install: all
	cmake --install $(BUILD) --strip --prefix "$(PREFIX)"

wheel: build-packages
	@$(install) python
	python=$$(scripts/python_env.sh wheel) && $(configure) $(with_python) && \
	  cmake --build $(BUILD) --parallel $(JOBS) --target octavo octavo_python && \
	  scripts/build_wheel.sh $(BUILD) "$$python"

deb: all
	@$(install) deb
	rm -f $(BUILD)/dist/octavo_*.deb
	cpack --config $(BUILD)/CPackConfig.cmake -B $(abspath $(BUILD))/dist
	rm -r $(BUILD)/dist/_CPack_Packages

build-packages:
	@$(install) build

demo: all
	@$(install) demo
	$(BUILD)/octavo quantize demo/fashion.onnx --data $(fashion)/train-images-idx3-ubyte.gz \
	  --scale 255 -o $(BUILD)/fashion.int8.onnx
	$(BUILD)/octavo eval $(BUILD)/fashion.int8.onnx --reference demo/fashion.onnx \
	  --data $(fashion)/t10k-images-idx3-ubyte.gz --labels $(fashion)/t10k-labels-idx1-ubyte.gz \
	  --scale 255

build-tests: build-packages
	@$(install) demo python test
	python=$$(scripts/python_env.sh test) && $(configure) -DOCTAVO_TESTS=ON $(with_python)
	cmake --build $(BUILD) --parallel $(JOBS)

test: selection := -m "not slow"
test: build-tests
test-all: build-tests wheel deb
test test-all:
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	python=$$(scripts/python_env.sh test) && "$$python" -m pytest -n $(JOBS) --dist loadgroup $(selection)

test-avx2: build-tests
	BUILD=$(BUILD) JOBS=$(JOBS) scripts/test_avx2.sh

test-sanitize: build-packages
	@$(install) test sanitize
	cmake -S . -B $(BUILD)/sanitize -G Ninja --log-level=WARNING -DOCTAVO_TESTS=ON \
	  -DOCTAVO_SANITIZE=ON -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold
	cmake --build $(BUILD)/sanitize --parallel $(JOBS) --target octavo_unit_tests
	UBSAN_OPTIONS=print_stacktrace=1 \
	  ctest --test-dir $(BUILD)/sanitize --parallel $(JOBS) --output-on-failure --no-tests=error

test-arm:
	BUILD=$(BUILD) JOBS=$(JOBS) scripts/test_arm.sh

models:
	@$(install) python
	python=$$(scripts/python_env.sh export) && \
	  "$$python" scripts/export_models.py $(if $(sentences),--sentences $(sentences)) $(MODELS)

wide-models:
	@$(install) python
	python=$$(scripts/python_env.sh export) && "$$python" scripts/export_wide.py $(MODELS)

build-benchmark: build-packages
	@$(install) test
	$(configure) -DOCTAVO_TESTS=ON
	cmake --build $(BUILD) --parallel $(JOBS) --target octavo

benchmark: build-benchmark models
	python=$$(scripts/python_env.sh test) && "$$python" benchmarks/speed.py $(MODELS)

benchmark-wide: build-benchmark wide-models
	scripts/python_env.sh peers >/dev/null
	python=$$(scripts/python_env.sh test) && "$$python" benchmarks/speed.py $(MODELS) --wide all

lint:
	scripts/lint.sh

clean:
	rm -rf $(BUILD)
