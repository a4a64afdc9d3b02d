#include "base/files/output_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/fatal_error.h"
#include "octavo/output_files.h"

namespace octavo {
namespace {

using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> id_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

struct Output {
  explicit Output(const std::string& name, bool is_required)
      : path(name),
        destination(destination_of(name)),
        existing_file(id_of(name)),
        required(is_required) {}

  [[noreturn]] void refuse() const {
    throw FatalError(
        fmt::format("{}: the output would overwrite an input; give another name", path));
  }

  std::string path;
  std::string destination;
  std::optional<FileId> existing_file;
  bool required;  // If false, the job might not write this file, and is then free to read it.
  bool was_read = false;
  std::optional<StagedFile> staged;
};

struct Job {
  void commit() {
    std::vector<StagedFile> files;
    for (Output& output : std::exchange(outputs, {})) {
      if (output.staged) files.push_back(std::move(*output.staged));
    }
    put_in_place(files);
  }

  std::vector<Output> outputs;
};

struct Jobs {
  std::mutex mutex;
  std::list<Job> all;
};

// Never destroyed, because other threads may still read files as the process ends.
Jobs& jobs() {
  static auto* const instance = new Jobs;
  return *instance;
}

// Returns false, and leaves the file as it is, if no job has its path.
bool give_to_job(StagedFile& file) {
  const std::string destination = destination_of(file.path);
  const std::lock_guard lock(jobs().mutex);
  for (Job& job : jobs().all) {
    const auto output = std::ranges::find(job.outputs, destination, &Output::destination);
    if (output == job.outputs.end()) continue;
    if (output->was_read) output->refuse();
    output->staged = std::move(file);
    const auto is_ready = [](const Output& other) { return other.staged || !other.required; };
    if (std::ranges::all_of(job.outputs, is_ready)) job.commit();
    return true;
  }
  return false;
}

}  // namespace

struct OutputFiles::State {
  std::list<Job>::iterator job;
};

OutputFiles::OutputFiles(const std::vector<std::string>& paths)
    : state_(std::make_unique<State>()) {
  Job job;
  for (const std::string& path : paths) {
    refuse_write_protected(path);
    Output output(path, /*is_required=*/true);
    const auto duplicate = std::ranges::find(job.outputs, output.destination, &Output::destination);
    if (duplicate != job.outputs.end()) {
      fail("the outputs {} and {} name the same file; give each its own", duplicate->path, path);
    }
    // A large ONNX model keeps its weights beside it.
    job.outputs.emplace_back(path + ".data", /*is_required=*/false);
    job.outputs.push_back(std::move(output));
  }
  const std::lock_guard lock(jobs().mutex);
  state_->job = jobs().all.insert(jobs().all.end(), std::move(job));
}

OutputFiles::~OutputFiles() {
  const std::lock_guard lock(jobs().mutex);
  jobs().all.erase(state_->job);
}

void OutputFiles::commit() {
  const std::lock_guard lock(jobs().mutex);
  state_->job->commit();
}

void note_input(const std::string& path) {
  const std::lock_guard lock(jobs().mutex);
  std::optional<FileId> id;
  for (Job& job : jobs().all) {
    for (Output& output : job.outputs) {
      if (!output.existing_file) continue;
      if (!id) id = id_of(path);
      if (id != output.existing_file) continue;
      output.was_read = true;
      if (output.required) output.refuse();
    }
  }
}

void deliver(std::span<StagedFile> files) {
  std::vector<StagedFile> at_once;
  for (StagedFile& file : files) {
    if (!give_to_job(file)) at_once.push_back(std::move(file));
  }
  put_in_place(at_once);
}

}  // namespace octavo
