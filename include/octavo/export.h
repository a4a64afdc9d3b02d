// Attributes that mark what the shared libraries export.
#pragma once

#define OCTAVO_PUBLIC [[gnu::visibility("default")]]
#define OCTAVO_PRIVATE [[gnu::visibility("hidden")]]
