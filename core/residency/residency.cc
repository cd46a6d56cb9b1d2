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
  for (auto next = pins_.begin(); next != pins_.end();) {
    const auto& [owner, slots] = *next++;
    if (table_[slots.front()].scene == id) SetPins(owner, {});
  }
  Unload(scene->second.root);
  table_.Remove(scene->second.root);
  scenes_.erase(scene);
  cache_.Forget(id);
}

const ResidentScene* Residency::FindScene(uint32_t id) const {
  const auto scene = scenes_.find(id);
  return scene == scenes_.end() ? nullptr : &scene->second;
}

absl::StatusOr<Residency::Load> Residency::LoadPage(uint32_t slot, uint64_t since) {
  const PageRecord& record = table_[slot];
  const ResidentScene& scene = scenes_.at(record.scene);
  const uint64_t stored_bytes = StoredBytes(record.ref, scene.file->info().format);
  if (transfer_.uploads.size() == Transfer::kMaxUploads ||
      transfer_upload_bytes_ + stored_bytes > limits_.upload_bytes) {
    return Load::kTransferFull;
  }
  const std::optional<Arena::Id> hole = arena_.BestFit(record.bytes);
  if (!hole || table_.used() + record.ref.shape.children > limits_.slots) return Load::kNoRoom;

  absl::StatusOr<PageBytes> bytes = scene.root_page;
  if (record.depth > kMaxPageDepth) {
    bytes = absl::DataLossError(scene.file->name() + ": its pages are nested too deeply");
  } else if (record.parent != kNoSlot) {
    bytes = cache_.Fetch(record.scene, record.page, scene.file, record.ref, since);
  }
  if (!bytes.ok()) {
    if (failed_.empty()) retry_failed_at_ = Clock::now() + kRetryFailedAfter;
    if (!std::exchange(table_.Edit(slot).failed, true)) failed_.push_back(slot);
    on_page_error_(bytes.status());
    return bytes.status();
  }
  if (*bytes == nullptr) return Load::kReading;
  if (!may_allocate_()) return Load::kNoRoom;
  transfer_upload_bytes_ += stored_bytes;
  Place(slot, *std::move(bytes), *hole);
  return Load::kDone;
}

bool Residency::Prefetch(uint32_t slot, uint32_t worth) {
  const PageRecord& record = table_[slot];
  return cache_.Prefetch(record.scene, record.page, scenes_.at(record.scene).file, record.ref,
                         worth);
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
  if (record.placed_in == transfer_number_ || transfer_move_bytes_ + bytes > limits_.move_bytes ||
      transfer_.compactions.size() + transfer_.reorderings.size() == Transfer::kMaxMoves) {
    return false;
  }
  const bool compact = reason == Reason::kCompact;
  (compact ? transfer_.compactions : transfer_.reorderings)
      .push_back({record.offset, arena_[to].begin, bytes});
  ++(compact ? stats_.pages_moved : stats_.pages_reordered);
  stats_.bytes_moved += bytes;
  transfer_move_bytes_ += bytes;
  arena_.Retire(record.extent, transfer_number_);
  Occupy(slot, to);
  return true;
}

void Residency::SetPins(const void* owner, std::vector<uint32_t> slots) {
  // The new pins come first, so that a page in both sets is never unpinned.
  for (const uint32_t slot : slots) {
    if (table_.Edit(slot).pins++ > 0) continue;
    ++stats_.pinned_pages;
    pinned_bytes_ += table_[slot].bytes;
  }
  for (const uint32_t slot : std::exchange(pins_[owner], std::move(slots))) {
    if (--table_.Edit(slot).pins > 0) continue;
    --stats_.pinned_pages;
    pinned_bytes_ -= table_[slot].bytes;
  }
  if (pins_[owner].empty()) pins_.erase(owner);
}

void Residency::ClearPins() {
  while (!pins_.empty()) SetPins(pins_.begin()->first, {});
}

bool Residency::HaveStayed(std::span<const uint32_t> slots, uint64_t since) const {
  const auto has_left = [&](uint32_t slot) {
    return slot < left_at_.size() && left_at_[slot] > since;
  };
  return limits_set_at_ <= since &&
         (last_left_at_ <= since || std::ranges::none_of(slots, has_left));
}

void Residency::RetryFailed() {
  for (const uint32_t slot : std::exchange(failed_, {})) table_.Edit(slot).failed = false;
  retried_at_ = cache_.reads_finished();
}

Transfer Residency::TakeTransfer() {
  if (!failed_.empty() && Clock::now() >= retry_failed_at_) RetryFailed();
  table_.Commit();
  ++transfer_number_;
  transfer_upload_bytes_ = transfer_move_bytes_ = 0;
  return std::exchange(transfer_, {});
}

void Residency::SetLimits(const ResidencyLimits& limits) {
  limits_ = limits;
  limits_set_at_ = ++changes_;
  table_.Reserve(limits.slots);
  arena_.Resize(limits.arena_bytes);
}

void Residency::Clear() {
  ClearPins();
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
  const ResidentScene& of = scenes_.at(scene);
  const uint32_t bytes =
      ArenaLayout(ArenaShape(ref, of.file->info().format, of.format), of.format).bytes;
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
  std::vector<ChildRange> ranges;
  uint32_t page = table_[slot].page + 1;
  for (const PageRef& child : ChildPages(*bytes)) {
    children.push_back(AddPage(scene_id, page, child, slot));
    ranges.push_back(ChildRange::Of(child.bounds, table_[slot].ref.bounds.origin));
    page += child.pages;
  }

  Occupy(slot, hole);
  PageRecord& record = table_.Edit(slot);
  record.children = std::move(children);
  record.child_ranges = std::move(ranges);
  record.resident = true;
  record.failed = false;
  if (record.parent != kNoSlot) ++table_.Edit(record.parent).resident_children;

  ++stats_.resident_pages;
  ++changes_;
  ++stats_.pages_compressed;
  stats_.bytes_uploaded += bytes->size();
  const ResidentScene& scene = scenes_.at(scene_id);
  const PageFormat stored = scene.file->info().format;
  transfer_.uploads.push_back(
      {std::move(bytes),
       {record.offset, stored, scene.format, ArenaShape(record.ref, stored, scene.format), {}}});
  std::ranges::copy(record.children, transfer_.uploads.back().destination.child_slots);
}

void Residency::Occupy(uint32_t slot, Arena::Id hole) {
  PageRecord& record = table_.Edit(slot);
  record.offset = arena_[hole].begin;
  record.extent = arena_.Take(hole, record.bytes, slot);
  record.placed_in = transfer_number_;
}

void Residency::Unload(uint32_t slot) {
  if (!table_[slot].resident) return;
  PageRecord& record = table_.Edit(slot);
  record.child_ranges = std::vector<ChildRange>();
  for (const uint32_t child : std::exchange(record.children, {})) {
    Unload(child);
    table_.Remove(child);
  }
  arena_.Retire(record.extent, transfer_number_);
  --stats_.resident_pages;
  if (slot >= left_at_.size()) left_at_.resize(table_.size());
  left_at_[slot] = last_left_at_ = ++changes_;
  record.resident = false;
  if (record.parent != kNoSlot) --table_.Edit(record.parent).resident_children;
}

}  // namespace splatd
