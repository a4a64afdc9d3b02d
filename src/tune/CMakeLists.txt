octavo_layer(tune USES octavo_quant)
if(OCTAVO_TESTS)
  # The longest under the sanitizers, so it starts first.
  set_tests_properties(tune PROPERTIES COST 1)
endif()
