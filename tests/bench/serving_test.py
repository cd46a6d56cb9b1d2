"""serving.sh, with a part that cannot work."""

import os
import subprocess
import unittest

from support import BIN, PATIENCE_SECONDS, ROOT, SceneTest


class ServingTest(SceneTest):
    def test_a_failed_part_is_named_and_the_next_still_runs(self):
        for program in "splatd", "splatctl":  # And no slow_link.
            (self.folder / program).symlink_to(BIN / program)
        for scene in "campsite", "7x7":
            (self.folder / f"{scene}.gsh").symlink_to(self.town)
        result = subprocess.run(
            [ROOT / "tests/bench/serving.sh", self.folder, self.folder, "link", "start"],
            env={**os.environ, "BACKEND": "cpu", "SIZE": "64x36", "PATIENCE": str(PATIENCE_SECONDS)},
            capture_output=True, text=True)
        self.assertIn("an exact picture saved", result.stdout)
        self.assertEqual(result.stderr.splitlines()[-1], "FAILED: link")
        self.assertEqual(result.returncode, 1)


if __name__ == "__main__":
    unittest.main()
