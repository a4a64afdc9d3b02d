#include "octavo/extension.h"

#include <dlfcn.h>

#include "base/error.h"
#include "octavo/c_extension.h"
#include "ops/custom.h"

namespace octavo {

void load_extension(const std::string& path) {
  // Without a slash, the loader would search the system's folders for some other file.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  // It is never closed: its code may have run, and models keep calling it.
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::string_view cause = ::dlerror();
    if (cause.starts_with(file + ": ")) cause.remove_prefix(file.size() + 2);
    fail("{}: cannot load the extension: {}; name a shared library built for this machine", path,
         cause);
  }
  const auto entry =
      reinterpret_cast<decltype(&octavo_extension)>(::dlsym(library, "octavo_extension"));
  const octavo_operators* operators = entry == nullptr ? nullptr : entry();
  if (operators == nullptr) {
    fail("{}: this is not an extension; it must define octavo_extension() from c_extension.h",
         path);
  }
  at_place(path, [&] { ops::add_custom_operators(*operators); });
}

}  // namespace octavo
