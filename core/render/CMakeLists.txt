splatd_library(render
  SOURCES budgets.cc culler.cc draw_setup.cc epoch_clock.cc exact_demand.cc exact_render.cc frame_draws.cc
          image_pool.cc lane_pool.cc live_demand.cc live_view.cc memory_file.cc motion.cc pager.cc regions.cc
          renderer.cc side_by_side.cc video_stream.cc viewpoint.cc worker_pool.cc workspace_queue.cc
  PUBLIC splatd_residency splatd_video splatd_view PRIVATE Boost::headers)
