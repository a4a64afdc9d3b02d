octavo_layer(tune USES octavo_quant octavo_eval)
if(OCTAVO_TESTS)
  # The longest under the sanitizers, so it starts first.
  set_tests_properties(tune PROPERTIES COST 1)
endif()
