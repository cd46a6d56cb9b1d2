#!/usr/bin/env bash
# Measures the builder and the renderer, as docs/performance.md reports them.
#
#   tests/bench/frames.sh BIN DATA SCENES [PART...]
#
# BIN holds splatctl and frame_bench, and DATA the captures' scenes/, views/ and reference/. The
# built scenes go in SCENES, which needs 16 GB while they are made. The parts are:
#   build      playbot, campsite and the 2x2, 4x4 and 7x7 grids; the other parts need them
#   reference  exact pictures against the references, in a large budget and a tiny one
#   frames     time per frame and per pass, on the benchmark's settings
#   deep       the same for deep lists: 4x4 at full detail, and campsite in a haze of large splats.
#              It needs NumPy; only if it is named
#   flat       builds and times the flat, whose folder is in SPLATD_FLAT; only if it is named
#   billion    builds 22x22, compact, and times it and the flight in 512 MiB. It needs 96 GiB of
#              memory and 30 GB of disk; only if it is named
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
readonly campsite=("$data"/scenes/campsite/part*/meta.json)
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
  [[ $views != [0-9]* ]] || views=grid
  "$bin/frame_bench" "$scenes/$1.gsh" "$data/views/${views%-haze}.json" "${@:2}"
}

part_build() {
  local grid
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
  bench 7x7 --device-memory 512MiB
}

part_deep() {
  bench 4x4 --detail full --device-memory 16GiB --host-memory 8GiB --splats-per-frame 36000000
  python3 "$(dirname "$0")/haze.py" "$scenes/haze.ply"
  build campsite-haze "${campsite[@]}" "$scenes/haze.ply"
  bench campsite-haze --detail full --device-memory 8GiB
}

part_flat() {
  local culling measure
  build flat "${SPLATD_FLAT:?}/lod-meta.json"
  for culling in auto never; do
    for measure in frames walk; do
      bench flat --culling "$culling" --measure "$measure"
      bench flat --culling "$culling" --measure "$measure" --detail full --splats-per-frame 6000000
    done
  done
}

part_billion() {
  build 22x22-compact "${campsite[@]}" --grid 22x22 --pitch 27,22 --precision compact --memory 80GiB
  bench 22x22-compact --device-memory 512MiB --measure frames,flight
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
  bench 7x7-compact --device-memory 512MiB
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
