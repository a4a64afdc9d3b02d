// The hooks by which file readers and writers take part in a job: a live OutputFiles object
// (octavo/output_files.h), which holds the paths that a command is going to write.
#pragma once

#include <string>

#include "base/files/staged_file.h"

namespace octavo {

// Records that `path` is read. Throws a FatalError if it is an existing file among a job's paths. A
// job may also write PATH.data (ONNX weights) beside each path; reading that is allowed.
void note_input(const std::string& path);

// Moves a complete file to its path: at once if no job has that path, and else when all the job's
// files are complete. Throws a FatalError if the file that it would replace was read during the
// job, and an Error if the move fails.
void deliver(StagedFile file);

}  // namespace octavo
