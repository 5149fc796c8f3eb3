"""Comparing what mcpy plans from a manifest with what CMake builds, tests and installs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from mcpy.install.usage import release_of
from mcpy.manifest.targets import TargetSpec
from mcpy.migrate import compare_usage
from mcpy.migrate.compare_products import Products
from mcpy.migrate.found_project import Facts, FoundProject, FoundTest, Remark, some
from mcpy.migrate.plan_facts import PlanFacts
from mcpy.model.expectations import Expectation
from mcpy.plan.planner import Plan


def compare(project: FoundProject, plan: Plan) -> list[Remark]:
    """Return a remark for each difference between CMake's build of `project` and `plan`."""
    reader = PlanFacts(plan, project.facts)
    theirs, ours = project.facts, reader.read()
    products = Products(theirs.products, ours.products, plan.context.packs, reader)
    # The places of each difference, and the place in the CMake files of the first.
    grouped: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name, product in theirs.products.items():
        is_installed = any(path.endswith(f"/{product.file}") for path in theirs.installed)
        found = (
            products.differences(name, project.dependencies, is_installed=is_installed)
            if name in ours.products
            else [("only CMake builds it", product.file)]
        )
        for text, where in found:
            grouped[text].append((f"{where} of {name}", product.at))
    for name, target in project.targets.items():
        is_in_both = (name in theirs.products) == (name in ours.products)
        if target.kind in ("lib", "shared") and "install" not in target.keys and is_in_both:
            for text in compare_usage.differences(target, reader.fragments_of(name), reader.paths):
                grouped[text].append((f"the users of {name}", target.at))
    # An object library has no file in CMake's build, and is an archive in mcpy's.
    of_objects = {
        name for product in ours.products.values() for name in product.whole
    } | project.targets.keys()
    for name in sorted(ours.products.keys() - theirs.products.keys() - of_objects):
        grouped["only mcpy builds it"].append((f"{ours.products[name].file} of {name}", ""))
    for text, name in _of_tests(theirs.tests, ours.tests):
        grouped[text].append((f"the test {name}", theirs.tests[name].at if name in theirs.tests else ""))
    remarks = [
        Remark(f"{text}, for {some([where for where, _ in places], 1)}", places[0][1])
        for text, places in grouped.items()
    ]
    if project.version and project.version != (version := plan.context.root.manifest.version):
        remarks.append(Remark(f"the version is {project.version} in CMake and {version} in mcpy", ""))
    return remarks + [
        Remark(text, "") for text in (*_of_installs(theirs, ours), *_of_other_files(theirs, ours))
    ]


def _words(text: str) -> list[str]:
    """Return the words of a file. Outside quotes, the only white space that counts is a carriage return."""
    return re.findall(r'"(?:\\.|[^"\\\n])*"|[^\s"]+|["\r]', text)


def _of_tests(theirs: Mapping[str, FoundTest], ours: Mapping[str, FoundTest]) -> Iterator[tuple[str, str]]:
    for name in {**theirs, **ours}:
        if name not in theirs or name not in ours:
            yield f"only {'CTest' if name in theirs else 'mcpy'} runs it", name
            continue
        first, second = _test_values(theirs[name]), _test_values(ours[name])
        for key in (key for key in {**first, **second} if first.get(key) != second.get(key)):
            wanted, held = first.get(key, "not set"), second.get(key, "not set")
            yield f"`{key}` is {wanted!r} in CTest and {held!r} in mcpy", name


def _test_values(test: FoundTest) -> dict[str, object]:
    values = {
        key: sorted(value) if key in ("labels", "locks") and isinstance(value, list) else value
        for key, value in test.keys.items()
    }
    written = values.pop("expect", {})
    expect = {key: getattr(Expectation, key) for key in ("status", "output", "no_output", "skip")} | (
        written if isinstance(written, dict) else {}
    )
    expect["skip"] = [expect["skip"]] if isinstance(expect["skip"], (int, str)) else list(expect["skip"])
    values.setdefault("timeout", TargetSpec.timeout)
    return values | {f"expect.{key}": value for key, value in expect.items()}


def _of_installs(theirs: Facts, ours: Facts) -> Iterator[str]:
    for who, own, other in (("CMake", theirs, ours), ("mcpy", ours, theirs)):
        if names := sorted(own.installed.keys() - other.installed.keys()):
            yield f"only {who} installs {some(names)}"
    if names := sorted(
        name for name, path in theirs.installed.items() if ours.installed.get(name, path) != path
    ):
        yield f"the two install different files as {some(names)}"
    if names := [name for name in dict.fromkeys(theirs.known_as) if name not in ours.known_as]:
        yield f"only CMake's install answers to {some(names)}"


def _of_other_files(theirs: Facts, ours: Facts) -> Iterator[str]:
    for language, version in ours.compilers.items():
        # Tools disagree on how many numbers a version has, so two are compared.
        if (
            version
            and (wanted_version := theirs.compilers.get(language))
            and release_of(wanted_version) != release_of(version)
        ):
            yield f"the compiler for {language} is version {wanted_version} in CMake, and {version} in mcpy"
    for name, text in theirs.texts.items():
        if name not in ours.texts:
            yield f"only CMake writes {name}"
        elif _words(text) != _words(ours.texts[name]):
            lines = [
                line.strip()
                for line in text.splitlines()
                if _words(line) not in map(_words, ours.texts[name].splitlines())
            ]
            yield f"{name} has another text" + (f", without `{lines[0][:80]}`" if lines else "")
    for name, words in theirs.commands.items():
        if words != ours.commands.get(name):
            yield f"only CMake makes {name} with `{' '.join(words)}`"
        elif missing := [path for path in theirs.inputs[name] if path not in ours.inputs[name]]:
            yield f"only CMake makes {name} again after a change to {some(missing)}"
    for dependency, targets in theirs.subprojects.items():
        for name, wanted in targets.items() if dependency in ours.subprojects else ():
            held = ours.subprojects[dependency].get(name, set())
            for who, words in (("CMake", sorted(wanted - held)), ("mcpy", sorted(held - wanted))):
                yield from (
                    [f"only {who} has {some(words)}, for {name} of the dependency {dependency}"]
                    if words
                    else []
                )
        yield from (
            [] if dependency in ours.subprojects else [f"only CMake builds {dependency} from its sources"]
        )
