#!/usr/bin/env bash
# Measures the builder and the renderer, as docs/performance.md reports them.
#
#   tests/bench/frames.sh BIN DATA SCENES [PART...]
#
# BIN holds splatctl and frame_bench, and DATA the captures' scenes/, views/ and reference/. The
# built scenes go in SCENES, which needs 16 GB while they are made. The parts are:
#   build      playbot, campsite and the 2x2, 4x4 and 7x7 grids; the other parts need them
#   reference  exact pictures against the references, in a large budget and a tiny one
#   frames     time per frame and per pass, on the five benchmark settings
#   paging     the flight, jumps and a camera at rest, on 7x7 in 512 MiB
#   disk       the flight and the jumps with the OS cache bypassed
#   compact    sizes and frame times of compact scenes; only if it is named
#   sizing     the budgets that clients along the flight need; only if it is named, after compact
#   lenses     campsite through each lens, against pinholes; only if it is named
#   sensors    time per frame through some lenses, on 7x7 in 1 GiB; only if it is named
#   objects    time per frame with a thousand placements of playbot; only if it is named
#   cpu        the CPU back end against the scalar renderer
set -euo pipefail
if (($# < 3)); then
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  exit 2
fi
readonly bin=$1 data=$2 scenes=$3
shift 3
(($#)) || set -- build reference frames paging disk cpu

# build NAME ARGUMENT...
build() {
  echo "$1"
  "$bin/splatctl" build "${@:2}" -o "$scenes/$1.gsh" | grep -E '^(splats|bytes|seconds|phase|peak)'
}

# bench SCENE FLAG...
bench() {
  local views=${1%-compact}
  "$bin/frame_bench" "$scenes/$1.gsh" "$data/views/${views/?x?/grid}.json" "${@:2}"
}

part_build() {
  local grid campsite=("$data"/scenes/campsite/part*/meta.json)
  mkdir -p "$scenes"
  build playbot "$data/scenes/playbot/lod-meta.json"
  build campsite "${campsite[@]}"
  for grid in 2x2 4x4 7x7; do
    build "$grid" "${campsite[@]}" --grid "$grid" --pitch 27,22 --memory 4GiB
  done
}

part_reference() {
  local scene memory
  for scene in playbot campsite; do
    for memory in 2GiB 48MiB; do
      bench "$scene" --measure reference --references "$data/reference/$scene" \
        --device-memory "$memory"
    done
  done
}

part_frames() {
  bench playbot --detail full
  bench campsite --detail full
  bench campsite
  bench 4x4 --device-memory 1GiB
  bench 7x7 --device-memory 1GiB
}

part_paging() { bench 7x7 --device-memory 512MiB --measure flight,jump,rest; }
part_disk() { bench 7x7 --device-memory 512MiB --measure flight,jump --bypass-cache; }
part_compact() {
  local scene
  for scene in playbot campsite 7x7; do
    build "$scene-compact" "$scenes/$scene.gsh" --precision compact
  done
  bench playbot-compact --detail full
  bench campsite-compact --detail full
  bench campsite-compact
  bench 7x7-compact --device-memory 1GiB
}

part_sizing() {
  local scene size
  for scene in 7x7 7x7-compact; do
    for size in 1280x720 1920x1080; do
      bench "$scene" --measure sizing --size "$size" --device-memory 4GiB
    done
  done
}

part_lenses() { bench campsite --backend cpu --measure lenses --size 960x480; }

part_sensors() {
  local lens
  for lens in pinhole opencv fisheye; do bench 7x7 --device-memory 1GiB --lens "$lens"; done
  bench 7x7 --device-memory 1GiB --lens equirectangular --size 4096x2048 --live-pixels 8388608
  bench 7x7 --device-memory 1GiB --lens lidar --size 2048x128 --depth-mode median
}

part_objects() { bench playbot --measure placements; }
part_cpu() { bench campsite --backend cpu --measure scalar; }

for part in "$@"; do "part_$part"; done
