"""Writes a report of the registers and memory that each kernel uses, and checks them against a budget.

    resources.py compile REPORT SOURCE BUDGET COMMAND…
    resources.py link REPORT TARGET BUDGETS COMMAND…

BUDGETS maps the report of each compile to its budget.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

Row = dict[str, Any]

BY_PTXAS = {
    "registers": r"Used (\d+) registers",
    "spill_bytes": r"(\d+) bytes spill stores",
    "stack_bytes": r"(\d+) bytes (?:cumulative )?stack (?:frame|size)",
    "shared_bytes": r"(\d+) bytes smem",
}
BY_NVLINK = {
    "registers": r"used (\d+) registers",
    "stack_bytes": r"(\d+) stack",
    "shared_bytes": r"(\d+) bytes smem",
}


def main(step: str, report: str, subject: str, limits: str, *command: str) -> int:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        print(done.stdout, end="")
        return 1
    measure = compiled if step == "compile" else linked
    kernels = list(measure(done.stdout, subject, json.loads(limits)))
    unbounded = re.findall(r"Stack size for entry function '(.*?)' cannot be", done.stdout)
    status = 0
    for row, budget in kernels:
        if "stack_bytes" in budget and row["symbol"] in unbounded:
            cannot_judge(row, "stack_bytes", "it recurses, or calls through a pointer")
        for key in (key for key in budget if row[key] > budget[key]):
            print(
                f"error[kernel-budget]: {row['kernel']} uses {row[key]} {key} on {row['arch']}, "
                f"and its budget is {budget[key]}\n"
                f"  at:    {row['source']}{f', as linked in {subject}' if step == 'link' else ''}\n"
                "  help:  simplify the kernel, give it __launch_bounds__, or raise cuda.budget"
            )
            status = 1
    with open(report, "w") as file:
        json.dump([row for row, _ in kernels], file)
    return status


def compiled(output: str, source: str, budget: Row) -> Iterator[tuple[Row, Row]]:
    # A kernel's own lines end at "Used". The lines of the functions that it calls come after.
    found = re.findall(r"Compiling entry function '(.*?)' for '(.*?)'((?s:.*?)Used .*)", output)
    mangled = "".join(f"{without_module(symbol)}\n" for symbol, _, _ in found)
    names = subprocess.run(["c++filt"], input=mangled, capture_output=True, text=True, check=True).stdout
    for name, (symbol, arch, text) in zip(names.splitlines(), found, strict=True):
        row = {"kernel": name, "symbol": symbol, "arch": arch, "source": source}
        yield row | numbers(BY_PTXAS, text), budget


def linked(output: str, target: str, budgets: dict[str, Row]) -> Iterator[tuple[Row, Row]]:
    """Yield the row and the budget of each relocatable kernel, with the figures from nvlink's `output`.

    Such a kernel also uses what its callees use, which only the device link knows.
    """
    # nvlink names the architecture only when there are several.
    found = re.findall(r"Function properties for '(.*?)':(?: \(target: (\w+)\))?\n(.*)", output)
    texts = {(symbol, arch): text for symbol, arch, text in found}
    for report, budget in budgets.items():
        with open(report) as file:
            rows = json.load(file)
        for base in rows:
            if text := texts.get((base["symbol"], base["arch"])) or texts.get((base["symbol"], "")):
                row = base | numbers(BY_NVLINK, text) | {"target": target}
                # Spills go to the stack, so they are never more than it holds.
                if row["stack_bytes"] == 0:
                    row["spill_bytes"] = 0
                elif "spill_bytes" in budget and row["stack_bytes"] > base["stack_bytes"]:
                    cannot_judge(row, "spill_bytes", "nvlink does not report the spills of what it calls")
                yield row, budget


def numbers(patterns: dict[str, str], text: str) -> dict[str, int]:
    return {key: max(map(int, re.findall(pattern, text)), default=0) for key, pattern in patterns.items()}


def without_module(symbol: str) -> str:
    """Return `symbol` without the prefix that relocatable code gives a static kernel.

    The prefix holds a name for the kernel's file, and that name's length.
    """
    found = re.match(r"__nv_static_(\d+)_", symbol)
    return symbol[found.end() + int(found[1]) + 1 :] if found else symbol


def cannot_judge(row: Row, key: str, why: str) -> None:
    print(f"warning[kernel-budget]: {row['kernel']} may exceed its {key} on {row['arch']}: {why}")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
