octavo_layer(eval USES octavo_bench octavo_preprocess)
