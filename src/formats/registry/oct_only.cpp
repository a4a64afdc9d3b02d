// What the runtime library has in place of foreign_formats.cpp.
#include "base/error.h"
#include "formats/registry/foreign_formats.h"

namespace octavo {

ImportedGraph import_foreign(const DetectedModel& /*detected*/, const ImportOptions& /*options*/) {
  unsupported(
      "the runtime library reads only .oct files; write one with 'octavo compile MODEL -o "
      "model.oct', or link the full library");
}

void export_foreign(const Graph& /*graph*/, const std::string& /*path*/) {
  unsupported("the runtime library writes only .oct files; link the full library to write ONNX");
}

}  // namespace octavo
