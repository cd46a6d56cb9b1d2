splatd_test(client SOURCES assembly_test.cc load_test.cc object_paths_test.cc origins_test.cc
                           reconnect_test.cc
            LIBRARIES splatd_client splatd_daemon_commands splatd_load splatd_viewer)

# These run the programs.
foreach(name batches connection gateway gpu library measure_and_film mujoco_example objects
             python_install python_package remote_scenes scenes splatctl through_lenses viewer
             viewer_tools autograd locate)
  splatd_python_test(${name})
endforeach()
if(SPLATD_VIDEO)
  splatd_python_test(video_clients)
else()
  set_property(TEST objects python_package APPEND PROPERTY ENVIRONMENT BUILT_WITHOUT_VIDEO=1)
endif()
