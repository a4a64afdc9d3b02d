// The hooks by which file readers and writers take part in a job: a live OutputFiles object
// (octavo/output_files.h), which holds the paths that a command is going to write.
#pragma once

#include <string>

#include "base/files/staged_file.h"

namespace octavo {

// Records that `path` is read. Throws a FatalError if a job is going to replace that file.
void note_input(const std::string& path);

// Gives a complete file its name: at once, or with the rest of its job when all are complete.
void deliver(StagedFile file);

}  // namespace octavo
