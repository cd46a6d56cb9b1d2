add_executable(splatctl main.cc)
target_link_libraries(splatctl PRIVATE splatd_cli)

# Commands on scene files.

# Commands on a daemon.
splatd_library(daemon_commands
               SOURCES daemon_flags.cc files.cc output.cc view_flags.cc
                       budgets_command.cc load_command.cc load_scene_command.cc reload_command.cc
                       render_command.cc scenes_command.cc stats_command.cc unload_scene_command.cc
               PRIVATE splatd_cameras splatd_cli splatd_client splatd_load splatd_message_json)
target_compile_options(splatd_daemon_commands PRIVATE -O0) # The libraries do the work.
target_link_libraries(splatctl PRIVATE splatd_daemon_commands)
