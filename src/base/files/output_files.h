// What the readers and writers of files tell the OutputFiles that are alive.
#pragma once

#include <string>

#include "base/files/staged_file.h"

namespace octavo {

// Throws a FatalError if the file at `path` is one that a job is going to replace.
void note_input(const std::string& path);

// Puts a file in place: now, or together with the others of its job.
void deliver(StagedFile file);

}  // namespace octavo
