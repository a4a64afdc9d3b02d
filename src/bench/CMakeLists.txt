octavo_layer(bench USES octavo_session octavo_render)
