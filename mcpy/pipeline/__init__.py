"""The stages from `mcpy.toml` to an action graph on disk, in order. They run in the project's root."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpy.base import layout, ownership
from mcpy.base.errors import Error, diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reads import Reads
from mcpy.base.reporting import FieldsOnError, Reporter
from mcpy.build import job_schedule, plan_cache
from mcpy.build.lock import BuildLock
from mcpy.build.task import NewPlan
from mcpy.configure import automatic_accel
from mcpy.configure.accel import AccelRequest, Automatic, requested_accel
from mcpy.configure.conda_dependencies import CondaDependencies
from mcpy.configure.configuration import Configuration, configure
from mcpy.configure.prober import Prober
from mcpy.configure.registry import HOST, Packs
from mcpy.graph import checks, write
from mcpy.lang.accel import Accel
from mcpy.lang.conditions import CfgValues
from mcpy.machine.findings import Findings
from mcpy.manifest.profiles import Profile, choose_profile
from mcpy.manifest.raw_settings import Layer
from mcpy.model.members import Membership
from mcpy.model.request import BUNDLE, WHEEL, Request
from mcpy.packs import user_code
from mcpy.plan.context import PlanContext
from mcpy.plan.planner import Plan, make_plan
from mcpy.platform import reaper
from mcpy.resolve.loader import Loader
from mcpy.resolve.lock import Lock
from mcpy.resolve.members import load_project
from mcpy.resolve.package import Package
from mcpy.resolve.tree import build_cfg_values, resolve
from mcpy.toolkits import usage_notes
from mcpy.toolkits.choices import Toolkits


def plan_and_write(request: Request, lock: BuildLock, reporter: Reporter) -> Plan:
    """Plan, and write the result into its build directory, which `lock` then holds."""
    plan, new = plan_for_building(request, lock, reporter)
    new.publish()
    return plan


def plan_for_building(request: Request, lock: BuildLock, reporter: Reporter) -> tuple[Plan, NewPlan]:
    """Plan as `plan_and_write` does, but write only the graph. `NewPlan.publish` writes the rest."""
    reaper.attach()
    findings, started = Findings.given(request.facts), time.time_ns()
    packs = Packs(findings.reads)
    try:
        with user_code.prints_to_stderr():
            project = resolve_project(request, findings, reporter)
            prober = open_packs(project, request, packs, findings, reporter)
            config = configure(project.accel, project.profile, request, prober, findings)
            with FieldsOnError(config.result()):
                lock.acquire(config.dir)
                ownership.refuse_links(config.dir)
                plan = plan_project(project, request, config, prober, findings, reporter)
    finally:
        reporter.report([*packs.warnings, *findings.diagnostics])
    with FieldsOnError(config.result()):
        project.lock.save()
        if prober.toolkits.used:
            usage_notes.note(os.path.abspath(config.dir.lock), prober.toolkits.used)
        write.save(plan.graph, config.dir, findings.reads)
    plan = _with_planner_files(plan, findings.reads)
    publish = functools.cache(lambda: _publish(plan, request, findings.reads, started, reporter))
    return plan, NewPlan(graph=plan.graph, publish=publish)


class Project(NamedTuple):
    """What the manifests say, before any compiler is looked for."""

    root: Package
    membership: Membership
    # Each package comes after those that it needs.
    packages: Sequence[Package]
    profile: Profile
    profile_layers: tuple[Layer, ...]
    accel: AccelRequest
    cfg_values: CfgValues
    lock: Lock


def resolve_project(request: Request, findings: Findings, reporter: Reporter) -> Project:
    written = load_project(findings.reads, request.system)
    findings.diagnostics += written.warnings
    if not written.members:
        problem, help = "this workspace has no members", "start one with `mcpy new NAME`"
        raise Error("manifest-invalid", problem, at=f"{layout.MANIFEST}, workspace.members", help=help)
    profile, profile_layers = choose_profile(written.root.manifest.profiles, request.profile)
    profile = replace(profile, coverage=request.coverage)
    if request.cmake_profile:
        profile = replace(profile, opt=request.cmake_profile[0], debug=request.cmake_profile[1])

    def choose() -> Automatic:
        """Choose by the dependencies that the project has before it has an accel."""
        on_the_cpu = build_cfg_values(Accel(), profile.name, request.target)
        loader = Loader(written.packages, request, findings.reads, reporter)
        found = resolve(written.packages, request, on_the_cpu, loader, Findings(findings.reads))
        packs = _with_own_packs(Packs(findings.reads), found)
        return automatic_accel.choose(found, written.root, packs, request, findings)

    accel = requested_accel(request, written.root.manifest, findings, choose)
    cfg_values = build_cfg_values(accel.accel, profile.name, request.target)
    loader = Loader(written.packages, request, findings.reads, reporter)
    packages = resolve(written.packages, request, cfg_values, loader, findings)
    root = next(package for package in packages if package.name == written.root.name)
    return Project(
        root, written.membership, packages, profile, profile_layers, accel, cfg_values, loader.lock
    )


def open_packs(
    project: Project, request: Request, packs: Packs, findings: Findings, reporter: Reporter
) -> Prober:
    """Add the project's own packs to `packs`, and get ready to probe them all with its toolkits."""
    toolkits = Toolkits(request, project.root.manifest.toolkits, project.lock, findings.reads, reporter)
    return Prober(_with_own_packs(packs, project.packages), toolkits, request, findings)


def _with_own_packs(packs: Packs, packages: Sequence[Package]) -> Packs:
    for package in packages:
        for listed in package.manifest.rule_packs:
            packs.add_local(listed, package.dir)
        if package.foreign and package.foreign.source == "python":
            packs.add_distribution(package.foreign.location)
    return packs


def plan_project(
    project: Project,
    request: Request,
    config: Configuration,
    prober: Prober,
    findings: Findings,
    reporter: Reporter,
) -> Plan:
    conda = CondaDependencies(project.lock, prober, request, reporter)
    context = PlanContext(
        config=config,
        profile=project.profile,
        profile_layers=project.profile_layers,
        cfg_values={**project.cfg_values, "compiler": {prober.packs.get(HOST).compiler}},
        root=project.root,
        membership=project.membership,
        packages=project.packages,
        prefixes=conda.prefixes(project.packages, project.membership.dirs, config),
        caller=request.cwd,
        installing=project.membership.chosen(request) if request.installing else [],
        wants_kernels=request.kernels,
        for_cmake=request.for_cmake,
        for_wheel=request.purpose == WHEEL,
        hides_paths=request.purpose in (WHEEL, BUNDLE),
        sites=request.sites,
        reads=findings.reads,
        packs=prober.packs,
        prober=prober,
        interpreters={},
    )
    plan = make_plan(context, findings)
    checks.check(plan.graph, config.dir, findings.reads)
    return plan


def _link_compile_commands(build: BuildDir, reporter: Reporter) -> None:
    if not ownership.link_compile_commands(build):
        text = f"{layout.COMPILE_COMMANDS} is not mcpy's, so it stays"
        help = f"point your editor at {build.compile_commands}, or delete the one in the root"
        reporter.report([diagnostic("note", "file-left", text, help=help)])


def _with_planner_files(plan: Plan, reads: Reads) -> Plan:
    inside = plan.summary.dir + "/"
    files = [path for kind, path in reads.seen if kind == "stamp" and path.startswith(inside)]
    return plan._replace(summary=plan.summary.replace(planner_files=files))


def _publish(plan: Plan, request: Request, reads: Reads, started: int, reporter: Reporter) -> None:
    """Export the graph, and cache the summary until anything that planning read changes, code included."""
    build = plan.context.config.dir
    with FieldsOnError(plan.configured):
        write.export(plan.graph, build, job_schedule.schedule(plan.graph.actions, reads.memory), reads)
        if request.purpose not in (WHEEL, BUNDLE):
            _link_compile_commands(build, reporter)
        for file in user_code.loaded_files():
            reads.watch_since(file, started)
        plan_cache.save(request, plan.summary, reads.seen)
