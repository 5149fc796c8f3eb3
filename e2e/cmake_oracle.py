"""What a project's two builds really give, CMake's and mcpy's, in terms that can be compared."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness import MCPY, device_code, output
from test_export import CMAKE

CTEST = str(Path(CMAKE).with_name("ctest"))
VERDICTS = {"run": "passed", "fail": "failed", "notrun": "skipped"}


def of_cmake(source, scratch, arguments, env, *, build_type="Release", runs=True):
    build, prefix = scratch / "cmake-build", scratch / "staged/usr/local"
    (build / ".cmake/api/v1/query").mkdir(parents=True, exist_ok=True)
    (build / ".cmake/api/v1/query/codemodel-v2").touch()
    words = ["-GNinja", f"-DCMAKE_BUILD_TYPE={build_type}", "-DCMAKE_INSTALL_LIBDIR=lib", *arguments]
    output(CMAKE, "-S", source, "-B", build, *words, env=env)
    output(CMAKE, "--build", build, env=env)
    # The install is staged, since a project's rules may name absolute paths.
    output(CMAKE, "--install", build, env={**env, "DESTDIR": str(scratch / "staged")})
    targets = [json.loads(path.read_bytes()) for path in build.glob(".cmake/api/v1/reply/target-*.json")]
    files = [
        build / target["artifacts"][0]["path"]
        for target in targets
        if "nameOnDisk" in target and not target.get("imported")
    ]
    report = scratch / "ctest.xml"
    subprocess.run(
        [CTEST, "--test-dir", build, "--timeout", "300", "--output-junit", report],
        env=env,
        capture_output=True,
    )
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    verdicts = {case.get("name"): _verdict(case) for case in cases if case.get("status") != "disabled"}
    return _facts([file for file in files if file.exists()], prefix, verdicts, runs)


def _verdict(case):
    """CTest reports a test that could not run as skipped, although it fails the run."""
    skipped = case.find("skipped")
    return (
        "failed"
        if skipped is not None and "SKIP" not in skipped.get("message")
        else VERDICTS[case.get("status")]
    )


def of_mcpy(source, scratch, env, *flags, runs=True):
    def mcpy(*words):
        done = subprocess.run(
            [MCPY, *words, *flags, "--format", "json"], cwd=source, env=env, capture_output=True, text=True
        )
        answer = json.loads(done.stdout)
        errors = [found for found in answer["diagnostics"] if found["severity"] == "error"]
        assert all(found["code"] in ("test-failed", "no-tests") for found in errors), (errors, done.stderr)
        return answer

    built, tested = mcpy("build"), mcpy("test")
    mcpy("install", "--prefix", scratch / "mcpy-prefix")
    files = {Path(artifact["path"]) for answer in (built, tested) for artifact in answer.get("artifacts", ())}
    return _facts(
        files, scratch / "mcpy-prefix", {test["name"]: test["status"] for test in tested["tests"]}, runs
    )


def _facts(files, prefix, verdicts, runs):
    """Return a flat table, from pairs such as `("soname", "libz.so")` to what was found."""
    facts = {("verdict", name): verdict for name, verdict in verdicts.items()}
    for file in files:
        facts["built", file.name] = True
        facts["device code", file.name] = sorted(device_code(file, section=""))
        if file.suffix == ".a":
            facts["symbols", file.name] = _symbols(file, "--extern-only")
        elif ".so" in file.name:
            facts["symbols", file.name] = _symbols(file, "--dynamic")
            facts["soname", file.name] = (
                output("readelf", "-d", file).partition("soname: [")[2].partition("]")[0] or file.name
            )
        elif runs:
            done = subprocess.run([file], cwd=prefix.parent, capture_output=True, text=True)
            facts["prints", file.name] = (done.returncode, done.stdout)
    for path in (path for path in prefix.rglob("*") if path.is_symlink() or path.is_file()):
        name = str(path.relative_to(prefix))
        # Each tool writes its own package files, and mcpy a receipt.
        if not name.endswith((".cmake", ".pc")) and not name.startswith("share/mcpy/"):
            is_built = path.read_bytes().startswith((b"\x7fELF", b"!<arch>")) if path.exists() else False
            facts["installed", name] = (
                os.readlink(path) if path.is_symlink() else is_built or path.read_bytes().split()
            )
    return facts


def _symbols(file, which):
    """The names that a library defines. nvcc makes up some from the source's path."""
    lines = output("nm", "--defined-only", which, file).splitlines()
    names = (line.split()[-1] for line in lines if len(line.split()) == 3)
    return sorted(
        {
            name
            for name in names
            if not any(
                mark in name for mark in ("_GLOBAL__N_", "__fatbinwrap", "_INTERNAL_", "__cudaRegisterLinked")
            )
        }
    )


def differences(theirs, ours):
    return {
        key: (theirs.get(key), ours.get(key))
        for key in {**theirs, **ours}
        if theirs.get(key) != ours.get(key)
    }
