"""Writes a PLY of large, faint splats over campsite, each of which covers many bins.

    haze.py OUT.ply

Captures have such splats in their skies, their glass and their floaters. Half of these are round, and
half are streaks at any slant, whose boxes are mostly empty.
"""

import sys

import numpy as np

SPLATS = 60_000
LOW, HIGH = (-27, -6, -15), (0, 1, 9)
SIZES, OPACITIES = (0.3, 2), (0.006, 0.015)
STREAK_WIDTH = 0.1  # As a share of its length.
FIELDS = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3".split()


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    random = np.random.default_rng(1)
    log_scales = random.uniform(*np.log(SIZES), (SPLATS, 1)).repeat(3, 1)
    log_scales[::2, 1:] += np.log(STREAK_WIDTH)
    opacity = random.uniform(*OPACITIES, (SPLATS, 1))
    rows = np.hstack([random.uniform(LOW, HIGH, (SPLATS, 3)), random.normal(size=(SPLATS, 3)),
                      np.log(opacity / (1 - opacity)), log_scales, random.normal(size=(SPLATS, 4))])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {SPLATS}",
              *(f"property float {field}" for field in FIELDS), "end_header\n"]
    with open(sys.argv[1], "wb") as file:
        file.write("\n".join(header).encode() + rows.astype("<f4").tobytes())


if __name__ == "__main__":
    main()
