#include "core/residency/residency.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/store/page.h"

namespace splatd {
namespace {

constexpr std::chrono::seconds kRetryFailedAfter(5);

}  // namespace

Residency::Residency(const ResidencyLimits& limits, PageCache& cache,
                     std::function<void(const absl::Status&)> on_page_error,
                     std::function<bool()> may_allocate)
    : limits_(limits),
      cache_(cache),
      on_page_error_(std::move(on_page_error)),
      may_allocate_(std::move(may_allocate)),
      table_(limits.slots),
      arena_(limits.arena_bytes) {}

const ResidentScene& Residency::AddScene(uint32_t id, ResidentScene scene) {
  ResidentScene& added = scenes_[id] = std::move(scene);
  added.root = AddPage(id, 0, added.file->info().root, kNoSlot);
  return added;
}

void Residency::RemoveScene(uint32_t id) {
  const auto scene = scenes_.find(id);
  if (scene == scenes_.end()) return;
  if (!pins_.empty() && table_[pins_.front()].scene == id) SetPins({});
  Unload(scene->second.root);
  table_.Remove(scene->second.root);
  scenes_.erase(scene);
  cache_.Forget(id);
}

const ResidentScene* Residency::FindScene(uint32_t id) const {
  const auto scene = scenes_.find(id);
  return scene == scenes_.end() ? nullptr : &scene->second;
}

absl::StatusOr<Residency::Load> Residency::LoadPage(uint32_t slot) {
  const PageRecord& record = table_[slot];
  const ResidentScene& scene = scenes_.at(record.scene);
  const uint64_t stored_bytes = StoredLayout(record.ref.shape, scene.file->info().format).bytes;
  if (plan_.uploads.size() == Plan::kMaxUploads ||
      plan_upload_bytes_ + stored_bytes > limits_.upload_bytes) {
    return Load::kPlanFull;
  }
  const std::optional<Arena::Id> hole = arena_.BestFit(record.bytes);
  if (!hole || table_.used() + record.ref.shape.children > limits_.slots) return Load::kNoRoom;

  absl::StatusOr<PageBytes> bytes = scene.root_page;
  if (record.depth > kMaxPageDepth) {
    bytes = absl::DataLossError(scene.file->name() + ": its pages are nested too deeply");
  } else if (record.parent != kNoSlot) {
    bytes = cache_.Fetch(record.scene, record.page, scene.file, record.ref);
  }
  if (!bytes.ok()) {
    if (failed_.empty()) retry_failed_at_ = Clock::now() + kRetryFailedAfter;
    if (!std::exchange(table_.Edit(slot).failed, true)) failed_.push_back(slot);
    on_page_error_(bytes.status());
    return bytes.status();
  }
  if (*bytes == nullptr) return Load::kReading;
  if (!may_allocate_()) return Load::kNoRoom;
  plan_upload_bytes_ += stored_bytes;
  Place(slot, *std::move(bytes), *hole);
  return Load::kDone;
}

bool Residency::Prefetch(uint32_t slot) {
  const PageRecord& record = table_[slot];
  return cache_.Prefetch(record.scene, record.page, scenes_.at(record.scene).file, record.ref);
}

bool Residency::Evict(uint32_t slot) {
  if (!table_[slot].evictable()) return false;
  Unload(slot);
  ++stats_.pages_evicted;
  return true;
}

bool Residency::MovePage(uint32_t slot, Arena::Id to, Reason reason) {
  const PageRecord& record = table_[slot];
  const uint64_t bytes = record.bytes;
  if (record.placed_in == plan_number_ || plan_move_bytes_ + bytes > limits_.move_bytes ||
      plan_.compactions.size() + plan_.reorderings.size() == Plan::kMaxMoves) {
    return false;
  }
  const bool compact = reason == Reason::kCompact;
  (compact ? plan_.compactions : plan_.reorderings)
      .push_back({record.offset, arena_[to].begin, bytes});
  ++(compact ? stats_.pages_moved : stats_.pages_reordered);
  stats_.bytes_moved += bytes;
  plan_move_bytes_ += bytes;
  arena_.Retire(record.extent);
  Occupy(slot, to);
  return true;
}

void Residency::SetPins(std::span<const uint32_t> slots) {
  for (const uint32_t slot : pins_) table_.Edit(slot).pinned = false;
  pins_.clear();
  pinned_bytes_ = 0;
  for (const uint32_t slot : slots) {
    PageRecord& record = table_.Edit(slot);
    if (std::exchange(record.pinned, true)) continue;
    pins_.push_back(slot);
    pinned_bytes_ += record.bytes;
  }
}

Plan Residency::TakePlan() {
  if (!failed_.empty() && Clock::now() >= retry_failed_at_) {
    for (const uint32_t slot : std::exchange(failed_, {})) table_.Edit(slot).failed = false;
  }
  plan_.writes = table_.TakeWrites();
  plan_.slots = table_.size();
  arena_.Reclaim();
  ++plan_number_;
  plan_upload_bytes_ = plan_move_bytes_ = 0;
  return std::exchange(plan_, {});
}

void Residency::SetLimits(const ResidencyLimits& limits) {
  limits_ = limits;
  table_.Reserve(limits.slots);
  arena_.Resize(limits.arena_bytes);
}

void Residency::Clear() {
  SetPins({});
  for (const auto& [id, scene] : scenes_) Unload(scene.root);
  failed_.clear();
  table_ = PageTable(limits_.slots);
  for (auto& [id, scene] : scenes_) scene.root = AddPage(id, 0, scene.file->info().root, kNoSlot);
}

ResidencyStats Residency::stats() const {
  const PageCache::Stats cache = cache_.stats();
  ResidencyStats stats = stats_;
  stats.arena_bytes = arena_.size();
  stats.arena_used_bytes = arena_.used();
  if (arena_.used() < arena_.size()) {
    stats.fragmentation =
        1 - static_cast<double>(arena_.largest_hole()) / (arena_.size() - arena_.used());
  }
  stats.pinned_pages = pins_.size();
  stats.host_cache_bytes = cache.capacity;
  stats.host_used_bytes = cache.used;
  stats.pages_loaded = cache.pages_read;
  stats.bytes_loaded = cache.bytes_read;
  stats.host_hits = cache.hits;
  stats.read_retries = cache.retries;
  stats.read_failures = cache.failures;
  return stats;
}

uint32_t Residency::AddPage(uint32_t scene, uint32_t page, const PageRef& ref, uint32_t parent) {
  const uint32_t bytes = ArenaLayout(ref.shape, scenes_.at(scene).format).bytes;
  return table_.Add({.ref = ref,
                     .scene = scene,
                     .page = page,
                     .parent = parent,
                     .bytes = RoundUp<uint32_t>(bytes, kArenaUnit),
                     .depth = static_cast<uint8_t>(table_[parent].depth + 1)});
}

void Residency::Place(uint32_t slot, PageBytes bytes, Arena::Id hole) {
  const uint32_t scene_id = table_[slot].scene;
  std::vector<uint32_t> children;
  uint32_t page = table_[slot].page + 1;
  for (const PageRef& child : ChildPages(*bytes)) {
    children.push_back(AddPage(scene_id, page, child, slot));
    page += child.pages;
  }

  Occupy(slot, hole);
  PageRecord& record = table_.Edit(slot);
  record.children = std::move(children);
  record.resident = true;
  record.failed = false;
  if (record.parent != kNoSlot) ++table_.Edit(record.parent).resident_children;

  ++stats_.resident_pages;
  ++stats_.pages_compressed;
  stats_.bytes_uploaded += bytes->size();
  const ResidentScene& scene = scenes_.at(scene_id);
  plan_.uploads.push_back(
      {std::move(bytes), {record.offset, scene.file->info().format, scene.format, {}}});
  std::ranges::copy(record.children, plan_.uploads.back().placement.child_slots);
}

void Residency::Occupy(uint32_t slot, Arena::Id hole) {
  PageRecord& record = table_.Edit(slot);
  record.offset = arena_[hole].begin;
  record.extent = arena_.Take(hole, record.bytes, slot);
  record.placed_in = plan_number_;
}

void Residency::Unload(uint32_t slot) {
  if (!table_[slot].resident) return;
  PageRecord& record = table_.Edit(slot);
  for (const uint32_t child : std::exchange(record.children, {})) {
    Unload(child);
    table_.Remove(child);
  }
  arena_.Retire(record.extent);
  --stats_.resident_pages;
  record.resident = false;
  if (record.parent != kNoSlot) --table_.Edit(record.parent).resident_children;
}

}  // namespace splatd
