splatd_library(hierarchy
  SOURCES buckets.cc builder.cc bulk.cc cluster.cc curve.cc entry_sets.cc families.cc ingest.cc
          moments.cc page_draft.cc pager.cc parallel.cc partners.cc phases.cc plan.cc specks.cc
          spill.cc verify.cc visibility.cc
  PUBLIC splatd_store
  PRIVATE Eigen3::Eigen hwy::hwy TBB::tbb)
# Highway compiles these files once for each instruction set, by including them again.
set_source_files_properties(partners.cc visibility.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
