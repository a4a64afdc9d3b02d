// The option --report, with which a command also writes its result as an HTML page.
#pragma once

#include <functional>
#include <string>

#include "cli/options/arguments.h"
#include "octavo/report.h"

namespace octavo::cli {

Option report_option();
Option report_images_option();  // --report-images, which puts thumbnails of samples in the page.

// Throws if --report is given and is not a writable HTML file, or if --report-images is given
// without it. Call it before the long work.
void check_report_file(const Arguments& arguments);

// If --report is given, calls `make_page` and writes the HTML that it returns.
void write_report(const Arguments& arguments,
                  const std::function<std::string(const ReportOptions&)>& make_page);

}  // namespace octavo::cli
