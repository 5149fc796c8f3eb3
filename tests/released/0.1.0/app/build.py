from witness import note

from mcpy.api import File, Output


def build(ctx):
    note("build.py", ctx)
    ctx.fact("app.driver", "4.0")
    ctx.floor("app.driver", "3.0")
    ctx.warn("the build program ran")
    ctx.watch("notes")
    if ctx.env("ALWAYS"):
        ctx.rerun_always()
    seen = [
        f"{ctx.name} {ctx.version} {ctx.accel} {bool(ctx.accel)} {'toy' in ctx.accel} {ctx.profile.name}",
        f"{'fast' in ctx.features} {ctx.options['tile']} {ctx.facts['toy.driver']}",
        " ".join(sorted(str(path.relative_to(ctx.dir)) for path in ctx.sources)),
        f"{ctx.read('notes/a.txt').strip()} {ctx.exists('notes')} {ctx.exists('absent')}",
        " ".join(path.name for path in ctx.glob("notes/*.txt")),
        f"{ctx.env('GREETING', 'unset')} {ctx.which('no-such-program')}",
        ctx.run([ctx.which("echo"), "echoed"]).stdout.strip(),
    ]
    ctx.write("seen.h", f'#define SEEN "{"|".join(seen)}"\n')
    good = ctx.compiles("int main(void) { return ZERO; }", language="c", flags=["-DZERO=0"], link=True)
    ctx.configure("config.h.in", {"GOOD": good, "BAD": ctx.compiles("}", language="c"), "WORD": "word"})
    ctx.settings(include_dirs=[ctx.gen], defines=["FOR_ALL=6"])
    ctx.settings(target="app", defines=["FOR_APP=7"])
    source = ctx.write("made.txt", "int made(void) { return 8; }\n")
    ctx.action(role="source", command=["cp", File(source), Output(ctx.gen / "made.c")], targets=["app"])
    copy = ctx.gen / "copy.txt"
    ctx.action(
        role="artifact", command=["cp", "${inputs}", "${outputs}"], inputs=["notes/a.txt"], outputs=[copy]
    )
