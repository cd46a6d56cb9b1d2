splatd_library(cli SOURCES address.cc flags.cc progress_bar.cc text_file.cc
               PUBLIC absl::time PRIVATE CLI11::CLI11)
target_compile_definitions(splatd_cli PRIVATE SPLATD_VERSION="${PROJECT_VERSION}")
# The parser runs once, and takes far longer to optimise than to run.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O0)
