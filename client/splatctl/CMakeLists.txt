add_executable(splatctl main.cc)
target_link_libraries(splatctl PRIVATE splatd_cli)

# Commands on scene files.
splatd_library(file_commands
               SOURCES build_flags.cc scene_summary.cc
                       build_command.cc export_command.cc info_command.cc synth_command.cc
                       verify_command.cc
               PRIVATE splatd_cli splatd_daemon_commands splatd_hierarchy splatd_import_flags
                       splatd_export splatd_importers splatd_synth nlohmann_json::nlohmann_json)
target_compile_options(splatd_file_commands PRIVATE -O0) # The libraries do the work.
target_link_libraries(splatctl PRIVATE splatd_file_commands)

# Commands on a daemon.
splatd_library(daemon_commands
               SOURCES daemon_flags.cc files.cc film.cc object_paths.cc output.cc tour.cc
                       camera_json.cc view_flags.cc locate_command.cc
                       budgets_command.cc load_command.cc load_scene_command.cc pick_command.cc
                       reload_command.cc record_command.cc render_command.cc scenes_command.cc
                       share_command.cc stats_command.cc unload_scene_command.cc view_command.cc
               PRIVATE splatd_cameras splatd_cli splatd_client splatd_load splatd_message_json
                       splatd_photo splatd_store splatd_viewer Eigen3::Eigen nlohmann_json::nlohmann_json)
target_compile_options(splatd_daemon_commands PRIVATE -O0) # The libraries do the work.
target_link_libraries(splatctl PRIVATE splatd_daemon_commands)
