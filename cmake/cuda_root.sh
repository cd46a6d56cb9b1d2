#!/usr/bin/env bash
# Prints the folder of the CUDA toolkit that the nvcc given belongs to. nvcc itself is asked, as
# the one on the path may be a script that lies anywhere.
set -euo pipefail
top=$("$1" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
realpath "$top"
