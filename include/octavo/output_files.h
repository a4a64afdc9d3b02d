// Writing several files as one transaction, and protecting inputs from being overwritten.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// Declares the files that one job is going to write, such as a model and its recipe. Octavo always
// saves a single file atomically. This object adds two guarantees, in every thread:
//   - Files saved under these paths are held back, and replace any existing files together
//     when the last one is complete. If the object is destroyed before then, none does.
//   - Octavo refuses to read the existing files, by any name, so no output replaces an input.
// Both end once the files are in place or the object is destroyed, so each job needs a new object.
class OutputFiles {
 public:
  // Throws if two paths lead to one file, or an existing file at one of them is write-protected.
  explicit OutputFiles(const std::vector<std::string>& paths);
  ~OutputFiles();
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;

  // Puts the files saved so far in place, and ends both guarantees.
  void commit();

 private:
  struct OCTAVO_PRIVATE State;
  std::unique_ptr<State> state_;
};

}  // namespace octavo
