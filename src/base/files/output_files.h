// The hooks by which file readers and writers take part in a job: a live OutputFiles object
// (octavo/output_files.h), which holds the paths that a command is going to write.
#pragma once

#include <span>
#include <string>

#include "base/files/staged_file.h"

namespace octavo {

// Records that `path` is read. Throws a FatalError if it is an existing file among a job's paths. A
// job may also write PATH.data (ONNX weights) beside each path; reading that is allowed.
void note_input(const std::string& path);

// Moves complete files to their paths. Files that belong to no job move now, together. The others
// wait until all the files of their job are complete. Throws a FatalError if a file that it would
// replace was read during the job, and an Error if a move fails.
void deliver(std::span<StagedFile> files);

}  // namespace octavo
