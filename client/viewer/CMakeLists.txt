# The page goes into the binary as string literals.
set(page_files)
foreach(name
        # <splatd-view>
        splatd-view.js splatd-view-api.d.ts controls.js dom.js flight.js gateway.js link.js objects.js
        pilot.js queries.js rig.js screen.js session.js stage.js troubles.js vector.js video.js
        walker.js
        # The viewer's own page
        index.html style.css icon.svg main.js figures.js marks.js measure.js panel.js
        scene_menu.js setup.js share.js sign_in.js tour_editor.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} text)
  string(APPEND page_files "{\"${name}\", R\"page_file(${text})page_file\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@page_files@" @ONLY)

splatd_library(viewer SOURCES bridge.cc gateway.cc origins.cc page_files.cc surface_point.cc
               PUBLIC splatd_client PRIVATE splatd_cli splatd_message_json Boost::headers)
target_include_directories(splatd_viewer PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# It only passes encoded frames along, and Beast takes minutes to optimise.
target_compile_options(splatd_viewer PRIVATE -O0)
