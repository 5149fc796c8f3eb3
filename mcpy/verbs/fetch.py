"""`mcpy fetch`: download what the manifests and the lock name, and then whatever else the plan needs."""

from mcpy import pipeline
from mcpy.base.errors import Error, diagnostic
from mcpy.base.reporting import Reporter, Result
from mcpy.build.lock import BuildLock
from mcpy.configure.conda_dependencies import CondaDependencies
from mcpy.configure.configuration import Configuration, configure
from mcpy.configure.prober import recipe
from mcpy.configure.registry import Packs
from mcpy.machine.findings import Findings
from mcpy.manifest import roots
from mcpy.model.request import Request
from mcpy.packs import user_code


def fetch(start: str, request: Request, reporter: Reporter) -> Result:
    with roots.in_project(start), BuildLock(reporter) as lock:
        config = _fetch_named(request, reporter)
        try:
            pipeline.plan_and_write(request, lock, reporter)
        except Error as error:
            if error.code not in ("glob-empty", "input-missing"):
                raise
            # A container build runs this step before the sources are copied in.
            text = f"only what the manifests and the lock name was fetched, since {error.summary}"
            help = "a lock that a build has written names all that the build needs"
            reporter.report([diagnostic("note", error.code, text, help=help)])
        else:
            reporter.status("Fetched", f"all that a build for {config.accel or 'no accelerator'} needs")
    return config.result()


def _fetch_named(request: Request, reporter: Reporter) -> Configuration:
    """Fetch the dependencies, and the active packs' pinned toolkits with all their locked parts."""
    findings = Findings.given(request.facts)
    with user_code.prints_to_stderr():
        project = pipeline.resolve_project(request, findings, reporter)
        prober = pipeline.open_packs(project, request, Packs(findings.reads), findings, reporter)
        config = configure(project.accel, project.profile, request, prober, findings)
        libraries = CondaDependencies(project.lock, prober, request, reporter)
        libraries.prefixes(project.packages, project.membership.dirs, config)
        for name, choice in prober.toolkits.choices.items():
            if choice.pinned and config.is_active(pack := prober.packs.owner(name)):
                locked = [key for key in project.lock.parts if key[:2] == (name, choice.value)]
                usable = (key[2] for key in locked if recipe(pack, key[1], key[2]).platform == key[3])
                for part in dict.fromkeys(["", *usable]):
                    prober.toolkit(pack, part)
    project.lock.save()
    return config
