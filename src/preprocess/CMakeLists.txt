octavo_layer(preprocess USES octavo_session)
