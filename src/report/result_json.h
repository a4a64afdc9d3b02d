// The JSON of results that both `--json` and the HTML report show. Users' scripts read these keys.
#pragma once

#include <nlohmann/json.hpp>

#include "octavo/comparison.h"
#include "octavo/error.h"
#include "octavo/tune.h"
#include "render/json.h"

namespace octavo {

inline Json point_json(const TunePoint& point) {
  return {{"label", point.label},
          {"value", point.value},
          {"latency_ms", point.latency_ms},
          {"within_budget", point.within_budget},
          {"chosen", point.chosen}};
}

inline Json change_json(const TuneChange& change) {
  return {{"name", change.name},
          {"kind", change.kind},
          {"from", change.from},
          {"to", change.to},
          {"reason", change.reason}};
}

// Option names in the finding's text, such as `shape`, are rewritten as command-line flags.
inline Json finding_json(const Finding& finding) {
  return {{"text", spell_options(finding.text, spell_as_flag)},
          {"remedy", spell_options(finding.remedy, spell_as_flag)}};
}

// Returns the layer's identity and errors, followed by the members of the object `more`.
inline Json layer_json(const LayerCheck& layer, const Json& more) {
  Json json = {{"name", layer.name},           {"op", layer.op},
               {"nodes", layer.nodes},         {"shape", layer.shape},
               {"own_error", layer.own_error}, {"accumulated_error", layer.accumulated_error}};
  json.update(more);
  return json;
}

}  // namespace octavo
