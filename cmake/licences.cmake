# octavo_install_licences(FOLDER PATTERN [install option...])
#
# Installs Debian's copyright file of each library that Octavo is built with, if its package's name
# matches.
function(octavo_install_licences folder pattern)
  octavo_packages(packages build)
  list(TRANSFORM packages REPLACE " .*" "")
  list(APPEND packages libdeflate-dev liblerc-dev liblzma-dev libzstd-dev)  # For libtiff.
  list(FILTER packages INCLUDE REGEX "-dev$")
  list(FILTER packages INCLUDE REGEX "${pattern}")
  foreach(package IN LISTS packages)
    string(REGEX REPLACE "-dev$" "" name "${package}")
    file(REAL_PATH "/usr/share/doc/${package}/copyright" copyright)
    install(FILES "${copyright}" RENAME ${name} DESTINATION "${folder}" OPTIONAL ${ARGN})
  endforeach()
  if("libzip-dev" IN_LIST packages)  # It needs bzip2 and OpenSSL's libcrypto.
    set(place DESTINATION "${folder}" OPTIONAL ${ARGN})
    install(FILES /usr/share/doc/libbz2-1.0/copyright RENAME libbz ${place})
    install(FILES /usr/share/doc/libssl3/copyright RENAME libcrypto ${place})
    install(FILES /usr/share/common-licenses/Apache-2.0 ${place})
  endif()
endfunction()
