find_package(nlohmann_json REQUIRED)
octavo_layer(render USES octavo_base nlohmann_json::nlohmann_json)
