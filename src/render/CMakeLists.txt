octavo_layer(render USES octavo_base)
