#!/usr/bin/env bash
# Measures a real splatd over loopback. It needs bash, python3 and, for a GPU, nvidia-smi.
#
#   tests/bench/serving.sh BIN SCENES [PART...]
#
# BIN holds splatd, splatctl and slow_link; SCENES holds campsite.gsh and 7x7.gsh. The parts are:
#   start     from starting the daemon to its first picture of 7x7
#   latency   one client flying through 7x7
#   crowd     24 clients on campsite, then 12 on 7x7, within 2 GiB
#   batch     exact Render of six 640x480 views at a time, then of 256 of 128x128; raw colour and depth
#   link      one client behind 100 ms of round trip and 15 Mbit/s
#   budget    eight clients while the device budget is halved and restored
#   ramp      the most clients that campsite takes at a p99 of 25 ms
#   video     latency, link and ramp on campsite as H.264, within VIDEO_MBPS; only if it is named
#   relay     the quality of the orbit's video through that link; only if it is named. It needs
#             video_bench in BIN, and NumPy
#   quality   video of the orbit and the flight beside x264's; only if it is named. It needs
#             video_bench in BIN, NumPy and ffmpeg
#   soak      clients come and go while reloads change the budget and replace the scene
#   failover  two daemons behind HAProxy, of which one is killed; only if it is named
#
# These variables change the defaults:
#   BACKEND=cuda SIZE=1920x1080 FPS=60 SMALL=campsite LARGE=7x7 BUDGET_MIB=1024 LATENCY_LIMIT=25
#   VIDEO_MBPS=15      each video client's cap
#   RAMP_FROM=24       clients in the first step of the ramp
#   RUN_SECONDS=10     how long most runs measure, after a second of warm-up
#   FLIGHT_SECONDS=30  the latency run; the whole flight is covered, so a shorter one is faster
#   STEP_SECONDS=2     each step of the ramp, and half of each of the budget
#   SOAK_SECONDS=600   all of these times are whole seconds
#   PATIENCE=20        how long the daemon or a command may overrun before it is given up
#   LOGS               a folder in which to keep the logs and each run's JSON
#
# A part that fails or hangs costs its own figures and not the rest; the exit status is then 1.
set -uo pipefail
usage() {
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  exit 2
}
(($# >= 2)) || usage
readonly bin=$1 scenes=$2 backend=${BACKEND:-cuda} size=${SIZE:-1920x1080} fps=${FPS:-60}
readonly small=${SMALL:-campsite} large=${LARGE:-7x7} budget_mib=${BUDGET_MIB:-1024}
readonly seconds=${RUN_SECONDS:-10} flight_seconds=${FLIGHT_SECONDS:-30}
readonly step_seconds=${STEP_SECONDS:-2} soak_seconds=${SOAK_SECONDS:-600}
readonly patience=${PATIENCE:-20}
readonly flight='--waypoints=-20,-1.5,1;50,-3,60;100,-50,110;150,-1.5,20'
shift 2
(($#)) || set -- start latency crowd batch link budget ramp soak

here=$(dirname "$0")
work=$(mktemp -d) || exit
readonly here work out=${LOGS:-$work}
mkdir -p "$out" || exit
trap 'stop; jobs -p | xargs -r kill 2>/dev/null; wait; rm -rf "$work"' EXIT
summarize() { python3 "$here/serving_summary.py" "$@"; }

# Leaves its mark in a file, because some callers are subshells.
fail() {
  echo "FAILED: $*" | tee -a "$work/failures" >&2
  return 1
}

# eventually COMMAND...
eventually() {
  local deadline=$((SECONDS + patience))
  until "$@"; do
    ((SECONDS <= deadline)) || return
    sleep 0.01
  done
}
gone() { ! kill -0 "$daemon" 2>/dev/null; }
serving_or_gone() { [[ -f $work/ports ]] || gone; }

# launch ARGUMENT... leaves a new daemon's id in $daemon and its address in $server.
daemon='' arguments=''
launch() {
  rm -f "$work/ports"
  "$bin/splatd" --backend "$backend" --listen 127.0.0.1:0 --port-file "$work/ports" "$@" \
    2>>"$out/splatd.log" &
  daemon=$!
  eventually serving_or_gone
  [[ -f $work/ports ]] || fail "splatd did not start: $(tail -n 1 "$out/splatd.log")" || return
  read -r server <"$work/ports"
}

# Keeps the daemon that is running, and so its caches, if it has these arguments and is sound.
serve() {
  if [[ $* == "$arguments" ]] && ! gone && ctl stats >/dev/null; then return; fi
  stop
  launch "$@" && arguments=$*
}
serve_both() {
  echo 'limits { sessions: 256 }' >"$work/both.txtpb"
  serve "$scenes/$small.gsh" "$scenes/$large.gsh" --config "$work/both.txtpb" --device-memory 2GiB
}

stop() {
  [[ -n $daemon ]] || return 0
  kill "$daemon" 2>/dev/null
  eventually gone || kill -KILL "$daemon"
  wait "$daemon" || fail "splatd exited with $?: $(tail -n 1 "$out/splatd.log")"
  daemon='' arguments=''
}

# ctl COMMAND FLAG... is expected to take $duration seconds, and logs under the name $run.
ctl() {
  local log=$out/${run:-splatctl}.log
  timeout --foreground --signal KILL $((${duration:-0} + patience)) \
    "$bin/splatctl" "$@" --server "$server" 2>>"$log" ||
    fail "splatctl $1 exited with $?: $(tail -n 1 "$log")"
}

# load NAME SECONDS FLAG... runs the load tester, for at most $steps steps, and prints a line.
load() {
  run=$1 duration=$((${steps:-1} * ($2 + 2))) \
    ctl load --json --seconds "$2" "${@:3}" >"$out/$1.json"
  summarize load "$out/$1.json"
}
# watch NAME SCENE CLIENTS SECONDS [FLAG...]
watch() {
  load "$1" "$4" --scene "$2" --clients "$3" --fps "$fps" --size "$size" --settle 0.5 "${@:5}"
}

driver() {
  [[ $backend == cuda ]] || return 0
  echo ", driver $(timeout 5 nvidia-smi --query-gpu=memory.used --format=csv,noheader --id=0)"
}

# What the daemon holds now, by the kernel's count and the driver's.
footprint() {
  local descriptors=("/proc/$daemon/fd/"*) pages=0
  read -r _ pages _ <"/proc/$daemon/statm"
  echo "resident $((pages * $(getconf PAGESIZE) >> 20)) MiB, ${#descriptors[@]} descriptors$(driver)"
}

microseconds() { echo "${EPOCHREALTIME/[.,]/}"; }

part_start() {
  stop
  echo "start: no daemon$(driver)"
  local began serving
  began=$(microseconds)
  serve_both || return
  serving=$(microseconds)
  ctl render --scene "$large" --size "$size" -o "$work" >/dev/null
  echo "  serving after $(((serving - began) / 1000)) ms, an exact picture saved after" \
    "$((($(microseconds) - began) / 1000)) ms; $(footprint)"
}

part_latency() {
  serve_both || return
  watch latency "$large" 1 "$flight_seconds" "$flight" --lap-seconds "$flight_seconds"
}

part_crowd() {
  serve_both || return
  watch crowd-small "$small" 24 "$seconds"
  watch crowd-large "$large" 12 "$seconds" "$flight"
  echo "  $(ctl stats --json | summarize stats); $(footprint)"
}

part_batch() {
  serve_both || return
  load batch "$seconds" --scene "$small" --clients 1 --fps 0 --size 640x480 \
    --call render --batch 6 --channels color,depth --encoding raw
  load batch-small "$seconds" --scene "$small" --clients 1 --fps 0 --size 128x128 \
    --call render --batch 256 --channels color,depth --encoding raw
}

part_link() { serve_both && relayed watch_link; }
watch_link() { watch link "$small" 1 "$seconds" --warmup 2 "$@"; }

# relayed COMMAND... runs it with $server behind the slow link, and the daemon's own in $direct.
relayed() {
  local relay relay_id relayed direct=$server
  exec {relay}< <(exec "$bin/slow_link" "${server##*:}" --seconds $((seconds + patience)))
  relay_id=$!
  read -r -t "$patience" -u "$relay" relayed || fail "slow_link did not start" || return
  server=$relayed "$@"
  kill "$relay_id"
}

# The load tester's line for each second shows the share of sharp frames falling and coming back.
part_budget() {
  serve_both || return
  local mib clients
  ctl budgets --device-memory "${budget_mib}MiB" >/dev/null
  watch budget "$large" 8 $((6 * step_seconds)) "$flight" &
  clients=$!
  sleep 1
  for mib in $((budget_mib / 2)) "$budget_mib" ''; do
    sleep "$step_seconds"
    echo "  $(ctl stats --json | summarize stats); $(footprint)" &
    sleep "$step_seconds"
    wait $!
    [[ -z $mib ]] || ctl budgets --device-memory "${mib}MiB" >/dev/null
  done
  wait "$clients"
  grep -E '^(second| +[0-9]+ )' "$out/budget.log"
  ctl budgets --device-memory 2GiB >/dev/null
}

part_ramp() {
  serve_both || return
  steps=12 watch ramp "$small" "${RAMP_FROM:-24}" "$step_seconds" --warmup 0.5 --ramp \
    --max-clients 128 --latency-limit "${LATENCY_LIMIT:-25}"
}

part_video() {
  # The encoder's kernels are short, so it takes more lanes to fill the GPU.
  echo 'limits { sessions: 256 } budgets { live_lanes: 6 }' >"$work/video.txtpb"
  serve "$scenes/$small.gsh" --config "$work/video.txtpb" --device-memory 4GiB || return
  local video=(--video on --max-mbps "${VIDEO_MBPS:-15}")
  watch video-latency "$small" 1 "$seconds" "${video[@]}"
  relayed watch_link --video on
  steps=12 watch video-ramp "$small" "${RAMP_FROM:-24}" "$step_seconds" "${video[@]}" --ramp \
    --max-clients 128 --latency-limit "${LATENCY_LIMIT:-25}"
}

part_relay() {
  serve_both || return
  python3 "$here/video_cameras.py" orbit $((2 + seconds)) >"$work/orbit.json" ||
    fail "video_cameras.py failed" || return
  relayed score_orbit
}
score_orbit() {
  "$bin/video_bench" --server "$server" --lossless-server "$direct" --scene "$small" \
    --cameras "$work/orbit.json" --live --warmup 120 --every 6 || fail "video_bench failed"
}

part_quality() {
  serve_both || return
  local path scene mbps
  for path in orbit flight; do
    [[ $path == orbit ]] && scene=$small || scene=$large
    python3 "$here/video_cameras.py" "$path" 1 >"$work/$path.json" ||
      fail "video_cameras.py failed" || return
    for mbps in 10 25 30; do
      echo -n "$path at $mbps: "
      "$bin/video_bench" --server "$server" --scene "$scene" --cameras "$work/$path.json" \
        --max-mbps "$mbps" --lossless "$work/lossless.yuv" || fail "video_bench failed" || return
      ffmpeg -f rawvideo -pix_fmt yuv420p -s 1920x1080 -r 60 -i "$work/lossless.yuv" -c:v libx264 \
        -preset veryfast -tune zerolatency -threads 1 -b:v "${mbps}M" -flags +psnr -f null - 2>&1 |
        sed -n 's/.*PSNR Mean Y:\([0-9.]*\).*kb\/s:\([0-9]*\).*/  x264: \2 kbit\/s, \1 dB/p' |
        grep . || fail "ffmpeg gave no figure" || return
    done
  done
}

# Odd and even rounds differ in budget, and in the path of the scene, which has it replaced.
write_soak_config() {
  ln -sf "$(realpath "$scenes/$small.gsh")" "$work/$(($1 % 2)).gsh"
  echo "scenes { path: '$(($1 % 2)).gsh' name: 'soak' }
        budgets { device_memory: '$((budget_mib >> $1 % 2))MiB' host_memory: '64MiB' }" \
    >"$work/soak.txtpb"
}

part_soak() {
  write_soak_config 0
  serve --config "$work/soak.txtpb" || return
  local round=0 began=$SECONDS report=0 live exact
  while ((SECONDS - began < soak_seconds || round % 2)); do
    round=$((round + 1))
    ctl load --json --clients 6 --fps "$fps" --size "$size" --seconds 1 --warmup 0 --settle 0 \
      >"$work/soak-live-$round.json" &
    live=$!
    ctl load --json --call render --clients 2 --fps 0 --size 320x240 --seconds 1 --warmup 0 \
      >"$work/soak-exact-$round.json" &
    exact=$!
    sleep 0.5
    write_soak_config "$round"
    kill -HUP "$daemon"
    wait "$live" "$exact"
    ! gone || break
    if ((SECONDS >= report && round % 2 == 0)); then
      echo "soak round $round, $((SECONDS - began)) s: $(footprint)"
      report=$((SECONDS + soak_seconds / 10))
    fi
  done
  echo -n "soak: $round rounds, "
  summarize totals "$work"/soak-*.json
}

# The longest wait of any pose is how long the clients of the lost daemon went without frames.
part_failover() {
  stop
  launch "$scenes/$small.gsh" || return
  local doomed=$daemon doomed_server=$server proxy clients
  launch "$scenes/$small.gsh" || return
  SPLATD_PROXY=unix@$work/proxy SPLATD_FIRST=$doomed_server SPLATD_SECOND=$server \
    PATH=$PATH:/usr/sbin haproxy -db -q -f "$here/../../deploy/haproxy/haproxy.cfg" &
  proxy=$!
  sleep 1
  server=unix:$work/proxy watch failover "$small" 6 "$seconds" &
  clients=$!
  sleep $((1 + seconds / 3))
  echo "killing the daemon with $(server=$doomed_server ctl stats --json | summarize stats)"
  kill -KILL "$doomed"
  wait "$doomed" 2>/dev/null
  wait "$clients"
  kill "$proxy"
}

for part in "$@"; do
  declare -F "part_$part" >/dev/null || usage
done
failed=()
for part in "$@"; do
  "part_$part"
  if [[ -e $work/failures ]]; then
    failed+=("$part")
    stop # So that the next part has a sound daemon.
    rm "$work/failures"
  fi
  echo "[$part ended at $SECONDS s]"
done
stop
((${#failed[@]} == 0)) || fail "${failed[*]}"
[[ ! -e $work/failures ]]
