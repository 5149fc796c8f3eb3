"""Writes what each kernel uses, and holds it to a budget: `resources.py REPORT SOURCE BUDGET COMMAND…`."""

import json
import re
import subprocess
import sys

MEASURES = {
    "registers": r"Used (\d+) registers",
    "spill_bytes": r"(\d+) bytes spill stores",
    "stack_bytes": r"(\d+) bytes (?:cumulative )?stack (?:frame|size)",
    "shared_bytes": r"(\d+) bytes smem",
}


def main(report: str, source: str, budget: str, *command: str) -> int:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        print(done.stdout, end="")
        return 1
    # A kernel's own lines end at "Used"; those of the functions that it calls come after.
    found = re.findall(r"Compiling entry function '(.*?)' for '(.*?)'((?s:.*?)Used .*)", done.stdout)
    mangled = "".join(f"{name}\n" for name, _, _ in found)
    names = subprocess.run(
        ["c++filt"], input=mangled, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    rows, status = [], 0
    for name, (_, arch, text) in zip(names, found, strict=True):
        used = {key: max(map(int, re.findall(pattern, text)), default=0) for key, pattern in MEASURES.items()}
        rows.append({"kernel": name, "arch": arch, "source": source, **used})
        for key, limit in json.loads(budget).items():
            if used[key] > limit:
                print(
                    f"error[kernel-budget]: {name} uses {used[key]} {key} on {arch}, "
                    f"and its budget is {limit}"
                )
                print(
                    f"  at:    {source}\n"
                    "  help:  simplify the kernel, give it __launch_bounds__, or raise cuda.budget"
                )
                status = 1
    with open(report, "w") as file:
        json.dump(rows, file)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
