# Knows neither gRPC nor Protobuf, so that it runs under ThreadSanitizer.
splatd_library(scheduler
  SOURCES admission.cc batch.cc encoding.cc exact_band.cc live_session.cc quality_control.cc
          scene_catalog.cc scheduler.cc send_window.cc
  PUBLIC splatd_render splatd_store splatd_image
  PRIVATE splatd_cameras Boost::headers)
