// Mutations that keep a file well-formed, and so reach what lies behind its parser.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace octavo::fuzz {

using Mutator = size_t (*)(uint8_t* data, size_t size, size_t capacity, unsigned seed);

// For `key: value` and `key="value"`: changes a number, gives a key a value that it had in an
// earlier input, or drops or repeats a line.
size_t mutate_text(uint8_t* data, size_t size, size_t capacity, unsigned seed);

// Changes one aligned number of 32 bits, and moves nothing.
size_t mutate_words(uint8_t* data, size_t size, size_t capacity, unsigned seed);

// Applies to one of the parts() of an input, mostly the first, the mutator that is listed for it.
size_t mutate_part(uint8_t* data, size_t size, size_t capacity, unsigned seed,
                   std::initializer_list<Mutator> mutators);

}  // namespace octavo::fuzz
