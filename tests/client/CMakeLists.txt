splatd_test(client SOURCES assembly_test.cc load_test.cc origins_test.cc reconnect_test.cc
            LIBRARIES splatd_client splatd_load splatd_viewer)

# These run the programs. Debian's Python is the one that has the packages which ./dev installs.
find_program(SYSTEM_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH)
foreach(name gateway python_package splatctl viewer)
  add_test(NAME ${name} COMMAND ${SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py -v)
  set_tests_properties(${name} PROPERTIES
                       TIMEOUT 900 ENVIRONMENT SPLATD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
