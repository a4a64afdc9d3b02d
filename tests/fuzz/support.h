// What the fuzz targets share.
//
// A target says where its seeds come from in two lines of comment, which scripts/fuzz.sh reads:
//
//   // Tests: openvino_test test_openvino.py     These write the files; so may a script here.
//   // Seeds: *.xml+.bin                         These files are taken.
//
// "+.bin" adds the file of that suffix beside it as a second part: see parts(). The files in
// NAME_seeds/ are seeds too, and NAME.dict is the dictionary, if there is one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "octavo/model.h"

namespace octavo::fuzz {

inline std::string_view text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Cuts an input into `count` files at the lines "--next file--". Those that it lacks are empty.
std::vector<std::string_view> parts(std::string_view input, size_t count);

// A path in a folder of this process's own, which goes away at its exit.
std::string scratch_path(std::string_view name);

// Writes a file there, and any folders on the way to it, and returns its path.
std::string scratch_file(std::string_view name, std::string_view contents);

// Whether `body` came to its end. It may refuse its input as bad or unsupported. Any other
// exception would make the program exit with status 3, so it aborts, as a finding.
bool accepts(FunctionRef<void()> body);

// Takes a model through all that the commands do with one: describing, optimizing, compiling, a run
// if it is small, and saving in both formats. Any step may refuse it.
void exercise(const Model& model);

// Reads the model at `path`, and exercises it if that succeeds.
void exercise_file(const std::string& path, const ReadOptions& options = {});

// For LLVMFuzzerCustomMutator: changes, drops, repeats or adds one field, at any depth, of a
// protobuf message of any schema. Other input is left to libFuzzer's own mutations.
size_t mutate_protobuf(uint8_t* data, size_t size, size_t capacity, unsigned seed);

}  // namespace octavo::fuzz
