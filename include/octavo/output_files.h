#pragma once

#include <memory>
#include <string>
#include <vector>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// The files that one job is going to write, such as a model and its recipe. Each file that Octavo
// saves is whole or absent in any case. While this object lives, in any thread:
//  - those that are saved under these paths are held back, and take the places of earlier files
//    together when the last is complete. If the job ends before that, none does.
//  - Octavo refuses to read the earlier files, by any name, so that no output replaces an input.
class OutputFiles {
 public:
  // Throws if two paths lead to one file, or an earlier file is write-protected.
  explicit OutputFiles(const std::vector<std::string>& paths);
  ~OutputFiles();
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;

  // Puts the saved files in place without waiting for the others.
  void commit();

 private:
  struct OCTAVO_PRIVATE State;
  std::unique_ptr<State> state_;
};

}  // namespace octavo
