from pathlib import Path

import numpy as np

from support.table_files import write_ptu
from support.table_fuzz import files_in, try_one


def test_damaged_files_are_read_or_refused_by_name(tmp_path):
    ticks = np.arange(1, 500) * 100_000
    originals = files_in(Path(__file__).parent / "lab_files")
    originals.append(write_ptu(tmp_path / "tags.ptu", ticks, ticks % 3))
    read = [try_one(originals, tmp_path, seed) for seed in range(250)]
    assert 25 < sum(read) < 225
