find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
# The target gained its namespace in yaml-cpp 0.8.
octavo_layer(formats USES octavo_ops octavo_data WRAPS ${YAML_CPP_LIBRARIES} nlohmann_json::nlohmann_json)
