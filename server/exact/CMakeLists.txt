splatd_library(exact SOURCES batch.cc exact_band.cc result_budget.cc ring.cc ring_socket.cc
                           running_render.cc slot_layout.cc
               PUBLIC splatd_encode splatd_fit splatd_scheduler)
