#!/usr/bin/env bash
# Builds the benchmark's scenes and prints splats in view and dB for each scene and tau.
#
#   tests/bench/quality.sh [playbot] [campsite] [room] [4x4] [7x7] [quality_bench's flags]
#
# The captures are in $SPLATD_TEST_DATA, or else ../shared. Room is five parts of the flat, whose
# folder is $SPLATD_FLAT. With no scene named it does them all, but room only if that is set.
set -euo pipefail
root=$(dirname "$0")/../..
build=$root/build/release
data=${SPLATD_TEST_DATA:-$root/../shared}

scenes=()
while [[ $# -gt 0 && $1 != -* ]]; do
  scenes+=("$1")
  shift
done
[[ ${#scenes[@]} -gt 0 ]] || scenes=(playbot campsite ${SPLATD_FLAT:+"room"} 4x4 7x7)
if [[ ! -d $data/scenes ]]; then
  echo "no captures in $data; set SPLATD_TEST_DATA" >&2
  exit 1
fi

[[ -d $build ]] || "$root/dev" build >&2
cmake --build "$build" --target splatctl quality_bench >&2
folder=$(mktemp -d "$build/quality.XXXXXX")
trap 'rm -r "$folder"' EXIT

campsite=("$data"/scenes/campsite/part*/meta.json)
for scene in "${scenes[@]}"; do
  case $scene in
    playbot) views=playbot inputs=("$data/scenes/playbot/lod-meta.json") ;;
    campsite) views=campsite inputs=("${campsite[@]}") ;;
    room)
      flat=${SPLATD_FLAT:?set it to the folder of the flat}
      views=room inputs=("$flat"/0_{12,13,14,16,17}/meta.json)
      ;;
    4x4 | 7x7) views=grid inputs=("${campsite[@]}" --grid "$scene" --pitch "27,22") ;;
    *)
      echo "no scene '$scene'; there are playbot, campsite, room, 4x4 and 7x7" >&2
      exit 1
      ;;
  esac
  "$build/bin/splatctl" build "${inputs[@]}" -o "$folder/$scene.gsh" >/dev/null
  "$build/bin/quality_bench" "$folder/$scene.gsh" --cameras "$data/views/$views.json" "$@"
  rm "$folder/$scene.gsh"
done
