"""Tests' verdicts as JUnit XML, which CI services read."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from mcpy.testrun.verdicts import Verdict


def render(package: str, results: Sequence[Verdict]) -> bytes:
    def clean(text: str) -> str:
        return re.sub("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)

    counts = Counter(result.status for result in results)
    totals = {"tests": len(results), "failures": counts["failed"], "errors": 0, "skipped": counts["skipped"]}
    attributes = {"name": package, **{key: str(count) for key, count in totals.items()}}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(
        root, "testsuite", attributes, time=f"{sum(result.seconds for result in results):.3f}"
    )
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", name=result.name, classname=result.package)
        case.set("time", f"{result.seconds:.3f}")
        if result.status != "passed":
            tag = "failure" if result.status == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=clean(result.reason)).text = clean(result.output)
        elif result.output:
            ElementTree.SubElement(case, "system-out").text = clean(result.output)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"
