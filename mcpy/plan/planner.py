"""The steps of planning, in order, from a context to a graph."""

from __future__ import annotations

from typing import NamedTuple

from mcpy.machine.findings import Findings
from mcpy.model.graph import Graph
from mcpy.model.summary import Configured, Summary
from mcpy.plan import actions, library_interfaces, plan_checks, run_time_files
from mcpy.plan.build_program import run_program
from mcpy.plan.context import PlanContext
from mcpy.plan.foreign.find import find_foreign
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.modules.views import plan_modules
from mcpy.plan.package_targets import declare_targets
from mcpy.plan.plan_checks import check_names
from mcpy.plan.source_entries import check_package_globs
from mcpy.plan.summary import summarize
from mcpy.plan.target_actions import PlannedTargets, assemble


class Plan(NamedTuple):
    configured: Configured
    graph: Graph
    summary: Summary
    # These three are what the plan was made from, for the verbs that answer questions about it.
    context: PlanContext
    builder: GraphBuilder
    assembly: PlannedTargets


def make_plan(context: PlanContext, findings: Findings) -> Plan:
    context = context.replace(members=declare_targets(context))
    builder = GraphBuilder(findings)

    # First, each package declares its own actions and settings.
    for package in context.packages:
        check_names(context, findings, package)
        find_foreign(context, builder, package)
        run_time_files.declare(context, builder, package)
        actions.declare_manifest_actions(context, builder, package)
        run_program(context, builder, package)
    devices = plan_checks.review_backends(context, builder)
    findings.check_floors()

    # Then come the compiles and links of the project's own targets, and of all that those need.
    for member in context.own_members():
        check_package_globs(context, builder, member.package)
    wanted = [
        target for member in context.own_members() for target in member.targets.values() if not target.skip
    ]
    archive = library_interfaces.device_archive(context) if context.installing else None
    assembly = assemble(context, builder, [*wanted, archive] if archive else wanted)
    plan_modules(context, builder, assembly.built)
    plan_checks.warn_of_unused_backends(context, builder)
    plan_checks.warn_of_what_is_left_out(context, builder)
    findings.check_floors()  # Packs may have stated more floors while they compiled.

    graph = builder.graph()
    summary = summarize(context, builder, assembly, devices)
    return Plan(context.config.result(), graph, summary, context, builder, assembly)
