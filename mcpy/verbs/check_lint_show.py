"""`mcpy check`, `lint` and `show`. Each builds what a compile waits for, and hands its command to a pack."""

from __future__ import annotations

import functools
import os
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mcpy import pipeline
from mcpy.base import layout
from mcpy.base.errors import Error, diagnostic, suggest
from mcpy.base.reads import Reads
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.build.source_checks import CheckResult, SourceCheck, run_checks
from mcpy.configure.registry import HOST
from mcpy.decide import pending_actions
from mcpy.manifest import roots
from mcpy.model.graph import Action
from mcpy.model.request import Options, Request
from mcpy.packs import user_code
from mcpy.packs.pack import Pack
from mcpy.plan import member_files
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.planner import Plan
from mcpy.verbs.build import build_goals


class Examined(Result):
    configured: Result
    # The sources that had to be read.
    examined: list[str]

    def fields(self) -> dict[str, object]:
        return {**self.configured.fields(), "examined": self.examined}


class Shown(Result):
    configured: Result
    text: str

    def fields(self) -> dict[str, object]:
        return {**self.configured.fields(), "text": self.text}

    def lines(self) -> Iterable[str]:
        return [self.text.rstrip("\n")]


class _Session:
    """A plan with its build directory locked, and the steps that `check`, `lint` and `show` share."""

    def __init__(self, request: Request, options: Options, lock: BuildLock, reporter: Reporter) -> None:
        self.plan: Plan = pipeline.plan_and_write(request, lock, reporter)
        # This records what the packs read after planning.
        self.reads = Reads()
        self._request, self._options, self._lock, self._reporter = request, options, lock, reporter

    def compiles(self, start: str, names: Sequence[str]) -> list[tuple[Action, str]]:
        """Return each compile and source for the files `names`, or else for the chosen members' sources.

        A header stands for all of those sources.
        """
        plan, context = self.plan, self.plan.context
        keys, members = (
            goals.of_members(plan.summary, self._request),
            plan.summary.membership.chosen(self._request),
        )
        aliases = [context.config.dir.alias("goal", key) for key in keys]
        needed = pending_actions.needed_for(aliases, plan.graph, plan.graph.actions)
        own = tuple(context.config.dir.obj(member, "") for member in members)
        pairs = [
            (action, source)
            for action in plan.graph.actions
            if action.generates_code and action.key in needed
            for source in (action.inputs[0], *action.command.joined)
        ]
        everything = [pair for pair in pairs if pair[0].key.startswith(own)]
        chosen = [] if names else everything
        for path in (os.path.join(start, name) for name in names):
            found = [pair for pair in pairs if os.path.realpath(pair[1]) == os.path.realpath(path)]
            extension = os.path.splitext(path)[1]
            is_header = any(extension in pack.headers for pack in context.packs.for_extension(extension))
            if not found and not (is_header and os.path.isfile(path)):
                problem, help = (
                    f"this build does not compile {layout.shorten(path)}",
                    "choose the accel that does",
                )
                if not os.path.isfile(path):
                    help = suggest(layout.shorten(path), {source for _, source in pairs})
                raise Error("target-unknown", problem, build=context.config.describe(), help=help)
            chosen += found or everything
        return list({(action.key, source): (action, source) for action, source in chosen}.values())

    def prepare(self, actions: Iterable[Action], compiled: Iterable[Action] = ()) -> None:
        """Build the files that `actions` wait for, and the objects of the actions in `compiled`."""
        made = {path for action in self.plan.graph.actions for path in action.outputs}
        files = {action.key for action in compiled}
        for action in actions:
            # Only a compile finds out which modules it needs.
            files.update([action.key] if action.dyndep else [action.after, *made.intersection(action.inputs)])
        aliases = self.plan.graph.aliases
        if pending_actions.needed_for(files - {""}, self.plan.graph, ()) - aliases.keys():
            options = self._options.replace(keep_going=True)
            wanted = sorted(files - {""})
            build_goals(
                self.plan.summary, [], self._request, options, self._lock, self._reporter, files=wanted
            )

    def pack(self, rule: str) -> tuple[Pack, PackContext]:
        context, pack = self.plan.context, self.plan.context.packs.get(rule)
        builder = GraphBuilder(replace(self.plan.builder.findings, reads=self.reads))
        return pack, PackContext(context, builder, context.root, pack)

    def run_checks(self, verb: str, checks: Iterable[SourceCheck]) -> list[CheckResult]:
        build = self.plan.context.config.dir
        return run_checks(verb, checks, build, self.reads, self._options.jobs, self._reporter)

    def check(self, actions: Collection[Action]) -> list[CheckResult]:
        """Have the compilers look for errors, and return the results.

        An action with no check command is compiled instead, and its failure is raised.
        """

        def commands(action: Action, scratch: Path) -> Sequence[Sequence[str]]:
            pack, ctx = self.pack(action.command.rule)
            with user_code.pack_blamed(pack.name):
                return () if action.dyndep else pack.check(ctx, action.words, scratch)

        checkable = {action.key: action for action in actions if commands(action, Path("/"))}
        self.prepare(checkable.values(), (action for action in actions if action.key not in checkable))
        checks = (
            SourceCheck(action, action.inputs[0], functools.partial(commands, action))
            for action in checkable.values()
        )
        return self.run_checks("check", checks)

    def conclude(self, code: str, findings: Sequence[CheckResult], count: int) -> Examined:
        result = Examined(configured=self.plan.configured, examined=[finding.source for finding in findings])
        if failed := [finding for finding in findings if not finding.has_passed]:
            output = "".join(finding.output for finding in failed if self._reporter.structured).rstrip()
            names = _first_names(finding.source for finding in failed)
            with FieldsOnError(result):
                raise Error(code, f"there are faults in {names}", output=output, help="mend what is reported")
        self._reporter.status("Finished", f"no faults; {len(findings)} of {count} sources had to be read")
        return result


def check(
    start: str, request: Request, options: Options, names: Sequence[str], reporter: Reporter
) -> Examined:
    with roots.in_project(start), BuildLock(reporter) as lock:
        session = _Session(request, options, lock, reporter)
        with FieldsOnError(session.plan.configured):
            actions = {action.key: action for action, _ in session.compiles(start, names)}.values()
            return session.conclude("build-failed", session.check(actions), len(actions))


def lint(
    start: str, request: Request, options: Options, names: Sequence[str], reporter: Reporter, *, fix: bool
) -> Examined:
    with roots.in_project(start), BuildLock(reporter) as lock:
        session = _Session(request, options, lock, reporter)
        pack, ctx = session.pack(HOST)
        others = member_files.non_member_paths(session.plan, session.plan.summary.membership.chosen(request))

        def commands(source: str, scratch: Path, *, fix: bool = False) -> Sequence[Sequence[str]]:
            with user_code.pack_blamed(pack.name):
                return [words for words in [pack.lint(ctx, source, scratch, others, fix=fix)] if words]

        with FieldsOnError(session.plan.configured):
            own = [
                (action, source)
                for action, source in session.compiles(start, names)
                if not source.startswith(("/", "../", f"{layout.target()}/"))
            ]
            pairs = [pair for pair in own if _suits_linter(pack, *pair) and commands(pair[1], Path("/"))]
            # The linter reads compile_commands.json, so one run covers all of a source's targets.
            actions = {source: action for action, source in pairs}
            if names and not actions:
                problem = f"the linter does not read {', '.join(names)}"
                raise Error("usage", problem, help="name one of the project's C, C++ or device sources")
            if left := [source for _, source in own if source not in actions]:
                reporter.status("Skipping", f"{_first_names(left)}: the linter does not know the language")
            session.prepare(action for action, _ in pairs)
            checks = [
                SourceCheck(action, source, functools.partial(commands, source))
                for source, action in actions.items()
            ]
            findings = session.run_checks("lint", checks)
            if fix and (faulty := [result.source for result in findings if not result.has_passed]):
                with tempfile.TemporaryDirectory(dir=ctx.build_dir / layout.STATE) as top:
                    for source in (*faulty, ""):  # The last command makes all the fixes together.
                        reporter.status("Fixing", source or "all of those")
                        (words,) = commands(source, Path(tempfile.mkdtemp(dir=top)), fix=True)
                        env = dict(actions[source].command.env) if source else {}
                        for line in ctx.run(words, check=False, env=env, timeout=3600).stderr.splitlines():
                            reporter.tool_output(line)
                session.prepare(action for action, _ in pairs)
                findings = session.run_checks("lint", checks)
            unread = {result.source: why for result in findings if (why := _why_unread(result))}
            # The linter may fail to parse valid code, so the compiler judges the sources it cannot read.
            checked = session.check(
                {action.key: action for action, source in pairs if source in unread}.values()
            )
            broken = [result for result in checked if not result.has_passed]
            if unread and not broken:
                summary = f"the linter cannot read {_first_names(unread)}, which the compiler accepts"
                details = {"output": "\n".join(unread.values()) if reporter.structured else ""}
                help = "nothing there was linted; put what only your compiler knows under an `#if`"
                reporter.report([diagnostic("warning", "build-warning", summary, **details, help=help)])
            findings = [result for result in findings if result.source not in unread]
            return session.conclude("lint-failed", [*findings, *broken], len(checks) - len(unread))


def _suits_linter(host: Pack, action: Action, source: str) -> bool:
    """Whether `source` is in one of the host's languages, or in a device's dialect of them."""
    command = action.command
    if command.rule == HOST or source.endswith(tuple(host.extensions)):
        return True
    return bool(command.editor or command.launchers or command.options.reuse) and not action.dyndep


def _why_unread(finding: CheckResult) -> str:
    last = finding.output.rstrip().rpartition("\n")[2]
    return last if not finding.has_passed and last.startswith("cannot read ") else ""


def _first_names(sources: Iterable[str]) -> str:
    names = list(dict.fromkeys(sources))
    return ", ".join(names[:5]) + (", …" if names[5:] else "")


def show(
    start: str, request: Request, options: Options, name: str, form: str, kernel: str, reporter: Reporter
) -> Shown:
    with roots.in_project(start), BuildLock(reporter) as lock:
        session, path = (
            _Session(request, options, lock, reporter),
            os.path.realpath(os.path.join(start, name)),
        )
        with FieldsOnError(session.plan.configured):
            actions = [
                action
                for action, source in session.compiles(start, [name])
                if os.path.realpath(source) == path
            ]
            if not actions:
                raise Error("usage", f"{name} is a header", help="name a source that includes it")
            session.prepare(actions[:1])
            pack, ctx = session.pack(actions[0].command.rule)
            os.environ.update(actions[0].command.env)
            with user_code.pack_blamed(pack.name):
                text = pack.show(ctx, actions[0].words, form, kernel)
            return Shown(configured=session.plan.configured, text=text)
