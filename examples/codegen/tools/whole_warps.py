"""whole_warps.py TABLE: fails if a tile's threads do not fill whole warps."""

import csv
import sys
from pathlib import Path

table = Path(sys.argv[1])
for line, row in enumerate(csv.DictReader(table.read_text("utf-8-sig").splitlines()), start=2):
    if int(row["rows"]) * int(row["columns"]) % 32:
        sys.exit(f"{table}:{line}: error: the tile `{row['name']}` is not a multiple of 32 threads")
