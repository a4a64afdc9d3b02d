// Presents the result of check(), profile(), quantize() or tune() as one HTML page, which needs no
// other file and no network.
#pragma once

#include <string>

#include "octavo/check.h"
#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/model.h"
#include "octavo/profile.h"
#include "octavo/progress.h"
#include "octavo/quantize.h"
#include "octavo/tune.h"

namespace OCTAVO_PUBLIC octavo {

struct ReportOptions {
  std::string title = "Model";
  std::string command;  // The command that reproduces the result. It is shown, never run.
  Observer observer;
  bool images = false;  // Embeds thumbnails of the samples that changed most.
};

// Hides the user's folders from the page's readers. An absolute path becomes relative if it lies in
// the working folder, and else is cut to its last name. A relative path is cut likewise if it
// leaves the working folder by "..", and else stays as it is.
std::string shareable_path(const std::string& path);

std::string report_page(const CheckResult& result, const ReportOptions& options = {});
std::string report_page(const Profile& profile, const ReportOptions& options = {});

// These take the model and the dataset that gave the result, and run both models again on held-out
// samples: on up to 200 to find those whose outputs changed most, and on up to 8 to compare the
// layers. Without a dataset, the layers only have times.
std::string report_page(const QuantizeResult& result, const Model& original, const Dataset* dataset,
                        const ReportOptions& options = {});
std::string report_page(const TuneResult& result, const Model& original, const Dataset& dataset,
                        const ReportOptions& options = {});

// How a score is shown to people: "top1" as "top-1", in "%".
struct ScoreStyle {
  std::string title;
  std::string unit;
};

ScoreStyle style_of_score(const std::string& name);

// Writes the page to a file, whole or not at all.
void save_report(const std::string& path, const std::string& page);

}  // namespace octavo
