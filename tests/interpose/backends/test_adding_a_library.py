"""Follows docs/adding-a-library.md to the letter, in a copy of the tree."""

import json
import re
import shutil
import signal
import subprocess

from harness import COMMAND, ROOT, line_of

PAGE = (ROOT / "docs/adding-a-library.md").read_text()
# Each block of code begins with a comment that names its file.
BLOCKS = dict(re.findall(r"^```\w+\n(?://|#) (\S+)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL))
FOLDER = "interpose/backends/toy/"
LIST = "interpose/backends/meson.build"

# It prints the arithmetic that it really does. A new plan takes the first free address.
TOY = """
    #include <stdio.h>
    #include "toy.h"

    static struct toy_plan { int outputs, taps, is_used; } plans[4];

    static struct toy_plan *allocate(int outputs, int taps) {
        struct toy_plan *plan = plans;
        while (plan->is_used)
            plan++;
        *plan = (struct toy_plan){outputs, taps, 1};
        return plan;
    }
    struct toy_plan *toy_make_plan(int outputs, int taps) {
        return outputs < 0 || taps < 0 ? NULL : allocate(outputs, taps);
    }
    int toy_try_plan(int outputs, int taps, struct toy_plan **plan) {
        return outputs < 0 || !plan ? -1 : (*plan = allocate(outputs, taps), 0);
    }
    struct toy_plan *toy_default_plan(void) { return allocate(7, 3); }
    void toy_destroy(struct toy_plan *plan) { plan->is_used = 0; }

    int toy_execute(const struct toy_plan *plan, const double *in, double *out) {
        if (!plan || !in)
            return -1;
        int done = 0;
        for (int i = 0; i < plan->outputs; i++) {
            out[i] = 0;
            for (int j = 0; j < plan->taps; j++, done += 2)
                out[i] += in[i + j] * (1.0 / (j + 1));
        }
        printf("%d\\n", done);
        fflush(stdout);
        return 0;
    }
"""


# The same filter behind handles that are numbers from zero, in two libraries at once.
NUMBERED_ROWS = """
    {"toy_open", .words = 3, .describe = describe_filter, .failure = FAILS_BY_STATUS,
     .plan = PLAN_MAKE, .plan_word = 2, .plan_is_int = true},
    {"toy_resize", .words = 3, .describe = describe_filter, .plan = PLAN_FILL_IN, .plan_word = 2,
     .plan_is_int = true},
    {"toy_run", .words = 1, .plan = PLAN_RUN, .plan_is_int = true},
    {"toy_close", .words = 1, .plan = PLAN_FORGET, .plan_is_int = true},
"""
NUMBERED = """
    #include <stdio.h>
    static int work[4], count;
    int toy_open(int outputs, int taps, int *plan) { work[*plan = count++] = 2 * outputs * taps; return 0; }
    void toy_resize(int outputs, int taps, int plan) { work[plan] = 2 * outputs * taps; }
    void toy_run(int plan) { printf("%d\\n", work[plan]); }
    void toy_close(int plan) {}
"""


def follow_the_page(tree):
    for name, text in BLOCKS.items():
        if name.startswith(FOLDER):
            (tree / FOLDER).mkdir(exist_ok=True)
            (tree / name).write_text(text)
    context, added = (line[1:] for line in BLOCKS[LIST].splitlines(keepends=True))
    listed = (tree / LIST).read_text()
    assert listed.count(context) == 1
    (tree / LIST).write_text(listed.replace(context, context + added))


def build_with_toy(tree):
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    follow_the_page(tree)
    source = tree / FOLDER / "toy.c"
    source.write_text(source.read_text().replace("    {0},", NUMBERED_ROWS + "    {0},"))
    options = ["--buildtype=plain", "-Dauto_features=disabled", "-Dwerror=true"]
    subprocess.run(["meson", "setup", "build", *options], cwd=tree, check=True)
    subprocess.run(["ninja", "-C", "build", "libflopspy.so"], cwd=tree, check=True)
    # The command knows no back end, so the usual one can look up the lines.
    shutil.copy(COMMAND, tree / "build")
    return tree / "build/libflopspy.so"


def build(shop, source):
    shop.write("toy.h", BLOCKS["toy.h"])
    return shop.compile(source, link=[shop.library("libtoy.so", TOY, prelude=False)])


def build_main(shop, body):
    declarations = '#include "toy.h"\nstruct toy_plan *toy_default_plan(void);\n'
    return build(shop, f"{declarations} double in[200], out[200]; int main(void) {{ {body} }}")


def work_done(result):
    return [int(line) for line in result.stdout.split()]


def check_the_example(shop, preload):
    result = shop.same(build(shop, BLOCKS["app.c"]), LD_PRELOAD=preload)
    assert result.flops == sum(work_done(result)) == 320_000
    assert (result.calls, result.warnings) == (10, [])
    [site] = result.sites
    assert (site["routine"], site["type"], site["exact"]) == ("filter", "float64", True)
    assert (site["file"], site["line"]) == (
        str(shop.folder / "app.c"),
        line_of(BLOCKS["app.c"], "toy_execute"),
    )
    assert [shape["shape"] for shape in site["shapes"]] == ["1000 taps=16 bytes=16120"]
    # The page has each shape's text, FLOPs, calls, time and bytes. Each call moves 1015 + 1000 doubles.
    saved = shop.write("saved.json", json.dumps(result.profile))
    page = shop.bare(COMMAND, "report", saved, "--format=html").stdout
    assert re.search(r'[\[,]"?320000"?,"?10"?,"?\d+"?,"?161200"?,', page)
    assert [library["name"] for library in result.profile["libraries"]] == ["Toy"]


def check_the_budget(shop, preload):
    result = shop.spy(build(shop, BLOCKS["app.c"]), LD_PRELOAD=preload, FLOP_BUDGET="100k")
    assert (result.status, result.profile["budget"]["exceeded"]) == (-signal.SIGABRT, True)
    assert (work_done(result), result.flops) == ([32_000] * 3, 96_000)


def check_calls_that_do_nothing(shop, preload):
    body = """
        toy_execute(toy_make_plan(10, 5), NULL, out);
        toy_execute(toy_make_plan(-1, 5), in, out);
        toy_execute(toy_make_plan(0, 5), in, out);
        toy_execute(toy_make_plan(4, 5), in, out);
    """
    result = shop.same(build_main(shop, body), LD_PRELOAD=preload)
    assert (work_done(result), result.flops, result.calls, result.warnings) == ([0, 40], 40, 1, [])


def check_a_plan_that_comes_through_a_pointer(shop, preload):
    body = """
        struct toy_plan *plan;
        toy_try_plan(10, 5, &plan);
        toy_try_plan(-1, 5, &plan);
        toy_try_plan(20, 5, NULL);
        toy_execute(plan, in, out);
    """
    result = shop.same(build_main(shop, body), LD_PRELOAD=preload)
    assert (work_done(result), result.flops, result.warnings) == ([100], 100, [])


def check_plans_that_are_numbers(shop, preload):
    source = """
        #include <dlfcn.h>
        #define CALL(library, name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)
        int main(int argc, char **argv) {
            void *one = dlopen(argv[1], RTLD_NOW), *two = dlopen(argv[2], RTLD_NOW);
            int plans[3] = {-1, -1, -1};
            CALL(one, toy_open, 10, 5, &plans[0]);
            CALL(two, toy_open, 7, 3, &plans[1]);
            CALL(one, toy_run, plans[0] + (1L << 40)); // the upper half of the register is not its
            CALL(two, toy_run, plans[1]);
            CALL(one, toy_resize, 100, 4, plans[0]);
            CALL(one, toy_run, plans[0]);
            CALL(two, toy_close, plans[1]);
            CALL(two, toy_run, plans[1]);
        }
    """
    libraries = [shop.library(f"lib{name}.so", NUMBERED, prelude=False) for name in ("one", "two")]
    result = shop.same(shop.compile(source, link=[]), *libraries, LD_PRELOAD=preload)
    assert work_done(result) == [100, 42, 800, 42]
    assert (result.flops, result.calls, result.warnings) == (942, 3, ["blind_spot"])


def check_the_library_linked_in(shop, preload):
    shop.write("toy.h", BLOCKS["toy.h"])
    app = shop.compile(BLOCKS["app.c"], shop.write("toy.c", TOY), link=[])
    result = shop.same(app, LD_PRELOAD=preload)
    assert (result.flops, result.warnings) == (sum(work_done(result)), [])


def check_a_plan_that_was_not_seen(shop, preload):
    body = "toy_execute(toy_make_plan(10, 5), in, out); toy_execute(toy_default_plan(), in, out);"
    result = shop.same(build_main(shop, body), LD_PRELOAD=preload)
    assert (work_done(result), result.flops, result.warnings) == ([100, 42], 100, ["blind_spot"])
    assert "did not see being made" in result.profile["warnings"][0]["message"]


def check_an_address_that_is_used_again(shop, preload):
    body = """
        struct toy_plan *first = toy_make_plan(10, 5);
        toy_execute(first, in, out);
        toy_destroy(first);
        if (toy_make_plan(100, 4) != first) return 1;
        toy_execute(first, in, out);
        toy_destroy(first);
        if (toy_default_plan() != first) return 1;
        toy_execute(first, in, out);
    """
    result = shop.same(build_main(shop, body), LD_PRELOAD=preload)
    assert work_done(result) == [100, 800, 42]
    assert (result.flops, result.calls, result.warnings) == (900, 2, ["blind_spot"])


def check_a_plan_that_a_signal_handler_runs(shop, preload):
    source = """
        #include "toy.h"
        #include <sys/time.h>
        static struct toy_plan *plan;
        static volatile int ticks;
        static void tick(int number) { ticks -= toy_execute(plan, NULL, NULL); }
        int main(void) {
            plan = toy_make_plan(1, 1);
            signal(SIGALRM, tick);
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
            while (ticks < 2000) toy_execute(plan, NULL, NULL);
            signal(SIGALRM, SIG_IGN);
        }
    """
    assert shop.same(build(shop, source), LD_PRELOAD=preload, timeout=30).flops == 0


# One test, so that parallel workers do not each build the tree.
def test_toy_library_is_counted_by_one_folder_and_one_line(shop):
    preload = build_with_toy(shop.folder / "flopspy")
    check_the_example(shop, preload)
    check_the_budget(shop, preload)
    check_calls_that_do_nothing(shop, preload)
    check_a_plan_that_comes_through_a_pointer(shop, preload)
    check_plans_that_are_numbers(shop, preload)
    check_the_library_linked_in(shop, preload)
    check_a_plan_that_was_not_seen(shop, preload)
    check_an_address_that_is_used_again(shop, preload)
    check_a_plan_that_a_signal_handler_runs(shop, preload)
