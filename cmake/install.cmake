# What `cmake --install` installs beside the libraries, and the Debian package of it all.

install(TARGETS octavo)
install(FILES LICENSE TYPE DOC RENAME copyright)
# These libraries are headers, so their code is in ours.
octavo_install_licences("${CMAKE_INSTALL_DOCDIR}/third_party" "cli11|flatbuffers|fmt|json|xxhash")

# The program writes these when it is linked: see src/cli/CMakeLists.txt.
if(NOT CMAKE_CROSSCOMPILING)
  set(scripts "${PROJECT_BINARY_DIR}/completion")
  install(FILES "${scripts}/bash" RENAME octavo COMPONENT completion
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
  install(FILES "${scripts}/fish" RENAME octavo.fish COMPONENT completion
    DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")
  # Debian's zsh reads site-functions under /usr/local, and vendor-completions under /usr.
  install(CODE "
    set(folder site-functions)
    if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
      set(folder vendor-completions)
    endif()
    file(INSTALL [[${scripts}/zsh]] RENAME _octavo TYPE FILE
      DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/zsh/\${folder}\")"
    COMPONENT completion)
endif()

# The Python package, with the library and the program inside it. Only a wheel asks for this.
if(TARGET octavo_python)
  set(python COMPONENT python EXCLUDE_FROM_ALL)
  set_target_properties(octavo_python PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS octavo_python octavo_full_library
    LIBRARY DESTINATION octavo NAMELINK_SKIP ${python})
  # A wheel holds no links, so the library goes by the one name that the loader asks for.
  install(CODE [[
    set(folder "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/octavo")
    file(RENAME "${folder}/$<TARGET_FILE_NAME:octavo_full_library>"
      "${folder}/$<TARGET_SONAME_FILE_NAME:octavo_full_library>")]] ${python})
  install(TARGETS octavo RUNTIME DESTINATION octavo/bin ${python})
  install(DIRECTORY python/octavo DESTINATION . ${python} PATTERN __pycache__ EXCLUDE)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME octavo)
set(CPACK_PACKAGE_CONTACT "The Octavo maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "quantizer and CPU engine for INT8 neural networks")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Octavo turns a trained network into a small, fast INT8 model, \
and shows how\naccurate and how fast the result is. This package has the command, the\nC and C++ \
libraries and their headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS graphviz)
include(CPack)
