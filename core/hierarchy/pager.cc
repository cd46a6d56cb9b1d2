// A page's bytes hold its children's offsets and checksums, so pages are finished children first.
// One thread walks the top of the page tree in that order. It passes down a pipeline each subtree
// that is small enough to be one job, and each top page once all its children have gone before it.

#include "core/hierarchy/pager.h"

#include <optional>
#include <utility>
#include <vector>

#include "core/hierarchy/parallel.h"

namespace splatd {
namespace {

struct PagingJob {
  std::optional<PageSeed> subtree;  // If there is none, `pages` is one top page.
  std::vector<Page> pages;          // Children first.
  uint64_t offset = 0;
  uint64_t nodes = 0;
  std::vector<std::byte> bytes;
  std::vector<FinishedPage> finished;  // For a subtree: its root, in the end.
};

// A walk of the page tree, children first, that drafts pages as it goes.
class PageWalk {
 public:
  // Subtrees of at most `job_nodes` nodes are not entered.
  PageWalk(PageSeed root, uint64_t job_nodes) : next_(std::move(root)), job_nodes_(job_nodes) {}

  // Gives `job` the next subtree, or adds the next page to it. False at the end.
  absl::StatusOr<bool> Step(FamilyReader& reader, PagingJob& job) {
    while (true) {
      if (next_) {
        if (next_->descendants < job_nodes_) {
          job.subtree = std::exchange(next_, std::nullopt);
          return true;
        }
        ASSIGN_OR_RETURN(PageDraft draft, DraftPage(*next_, reader));
        path_.push_back({std::move(draft), 0});
        next_.reset();
      }
      if (path_.empty()) return false;
      auto& [draft, visited] = path_.back();
      if (visited == draft.children.size()) {
        job.pages.push_back(std::move(draft.page));
        path_.pop_back();
        return true;
      }
      next_ = std::move(draft.children[visited++]);
    }
  }

 private:
  std::optional<PageSeed> next_;
  uint64_t job_nodes_;
  std::vector<std::pair<PageDraft, size_t>> path_;  // With the number of children visited.
};

absl::Status DraftSubtree(PagingJob& job, FamilyReader& reader) {
  PageWalk walk(*std::move(job.subtree), 0);
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, walk.Step(reader, job));
  }
  return absl::OkStatus();
}

uint64_t StoredBytes(const Page& page, PageFormat format) {
  const PageShape shape = {static_cast<uint16_t>(page.entries), static_cast<uint16_t>(page.inner),
                           static_cast<uint16_t>(page.rows.size() - page.entries - page.inner),
                           static_cast<uint16_t>(page.children.size())};
  return StoredLayout(shape, format).bytes;
}

// Each page takes its children off the end of `finished`, and leaves itself there.
absl::Status WriteJob(PagingJob& job, std::vector<FinishedPage>& finished, PageFormat format,
                      SceneWriter& writer) {
  for (Page& page : job.pages) {
    std::vector<NodeBound> entries =
        NestBounds(page, std::span(finished).last(page.children.size()));
    EncodedPage encoded = EncodePage(page, format);
    encoded.ref.offset = job.offset + job.bytes.size();
    job.bytes.insert(job.bytes.end(), encoded.bytes.begin(), encoded.bytes.end());
    job.nodes += encoded.ref.shape.nodes();
    finished.resize(finished.size() - page.children.size());
    finished.push_back({encoded.ref, std::move(entries)});
  }
  job.pages.clear();
  return writer.Write(job.offset, job.bytes);
}

}  // namespace

absl::StatusOr<PageRef> WritePages(PageSeed root, const RecordFormat& format, const Spill& tree,
                                   const BuildPlan& plan, SceneWriter& writer,
                                   absl::FunctionRef<void(uint64_t)> advance) {
  PageWalk top(std::move(root), plan.job_nodes);
  std::vector<FamilyReader> readers(plan.threads, FamilyReader(format, tree, plan.reader_bytes));
  std::vector<PagingJob> jobs(2 * plan.threads);
  std::vector<FinishedPage> finished;
  uint64_t end = SceneWriter::kFirstPageOffset;

  const auto walk = [&](size_t slot) {
    jobs[slot].subtree.reset();
    return top.Step(readers[WorkerIndex()], jobs[slot]);
  };
  const auto draft = [&](size_t slot) {
    return jobs[slot].subtree ? DraftSubtree(jobs[slot], readers[WorkerIndex()]) : absl::OkStatus();
  };
  const auto place = [&](size_t slot) {
    PagingJob& job = jobs[slot];
    job.offset = end;
    for (const Page& page : job.pages) end += StoredBytes(page, format.page());
    job.nodes = 0;
    job.finished.clear();
    job.bytes.clear();
    job.bytes.reserve(end - job.offset);
    return absl::OkStatus();
  };
  const auto write = [&](size_t slot) {
    PagingJob& job = jobs[slot];
    return job.subtree ? WriteJob(job, job.finished, format.page(), writer) : absl::OkStatus();
  };
  const auto join = [&](size_t slot) {
    PagingJob& job = jobs[slot];
    if (job.subtree) {
      finished.push_back(std::move(job.finished.back()));
    } else {
      RETURN_IF_ERROR(WriteJob(job, finished, format.page(), writer));
    }
    advance(job.nodes);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunPipeline(jobs.size(), walk,
                              {{PipelineStage::kParallel, draft},
                               {PipelineStage::kInOrder, place},
                               {PipelineStage::kParallel, write},
                               {PipelineStage::kInOrder, join}}));
  return finished.back().ref;
}

}  // namespace splatd
