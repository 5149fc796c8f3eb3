"""tiles.py TABLE HEADER: writes the table as a C++ array."""

import csv
import sys
from pathlib import Path

table, header = map(Path, sys.argv[1:])
rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
entries = "".join(f'    {{"{row["name"]}", {row["rows"]}, {row["columns"]}}},\n' for row in rows)
header.write_text(
    f"struct Tile {{ const char* name; int rows, columns; }};\nTile tiles[] = {{\n{entries}}};\n"
)
