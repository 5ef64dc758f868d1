"""Native stacks, against the frames that the source says there are."""

import pytest

from harness import BIG, TARGET

FRAMES = """
    #include <alloca.h>
    #define FRAME __attribute__((noinline))
    #define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
    static double x[1000000];
    FRAME void leaf(int size) { int n = 1000000, one = 1; ddot_(&n, x, &one, x, &one); USE(&n); }
    FRAME void large(int size) { char room[300000]; USE(room); leaf(size); USE(room); }
    FRAME void varying(int size) { char *room = alloca(size); USE(room); large(size); USE(room); }
    FRAME void realigned(int size, long a, long b, long c, long d, long e, long f, long g, long h) {
        _Alignas(256) char fixed[256];
        char room[size];
        USE(fixed); USE(room); varying(size); USE(&h);
    }
    FRAME int branching(int size) {
        if (size > 1000) return puts("early");
        char room[100];
        USE(room); realigned(size, 1, 2, 3, 4, 5, 6, 7, 8); USE(room);
        return 0;
    }
    static int compare(const void *a, const void *b) { int r = branching(*(int *)a); USE(a); return r; }
    int main(int argc, char **argv) { int two[] = {argc, argc}; qsort(two, 2, sizeof *two, compare); }
"""


def functions(result):
    (site,) = result.sites
    return [frame["function"] for frame in stack_of(result, site)]


def stack_of(result, site):
    return [result.profile["frames"][number] for number in site["stacks"][0]["frames"]]


def own_frames(result, program):
    """Without the suffixes that a compiler gives its copies."""
    (site,) = result.sites
    frames = stack_of(result, site)
    return [frame["function"].split(".")[0] for frame in frames if frame["module"] == str(program)]


@pytest.mark.parametrize(
    "flags",
    [["-O0"], ["-O2"], ["-O3", "-fno-omit-frame-pointer"], ["-Os", "-no-pie"], ["-O2", "-fexceptions", "-fstack-clash-protection"], ["-O2", TARGET.hardening]],
    ids=" ".join,
)  # fmt: skip
def test_frames_of_every_shape_and_through_the_c_library(shop, flags):
    program = shop.compile(FRAMES, *flags)
    expected = ["leaf", "large", "varying", "realigned", "branching", "compare", "main", "_start"]
    assert own_frames(shop.same(program), program) == expected


def test_stack_of_a_coroutine_ends_with_it(shop):
    source = """
        #include <ucontext.h>
        static ucontext_t outer, inner;
        __attribute__((noinline)) void compute(void) { BIG(); }
        void coroutine(void) { compute(); __asm__ volatile(""); }
        int main(void) {
            char *room = mmap(NULL, 1 << 21, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(room, 1 << 20, PROT_READ | PROT_WRITE);
            getcontext(&inner);
            inner.uc_stack = (stack_t){.ss_sp = room, .ss_size = 1 << 20};
            inner.uc_link = &outer;
            makecontext(&inner, coroutine, 0);
            swapcontext(&outer, &inner);
        }
    """
    program = shop.compile(source)
    assert own_frames(shop.same(program), program) == ["compute", "coroutine"]


def test_code_without_tables_is_shown_at_its_direct_caller(shop):
    flags = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    program = shop.main("BIG();", *flags)
    assert own_frames(shop.same(program), program) == ["main"]


@pytest.mark.parametrize("offset", [0x7FF00000, 12, 0])
def test_tables_that_lead_nowhere(shop, offset):
    source = f"""
        __attribute__((noinline)) void liar(void) {{
            __asm__ volatile(".cfi_remember_state; .cfi_def_cfa_offset {offset}");
            static double x[1000000];
            static int n = 1000000, one = 1;
            ddot_(&n, x, &one, x, &one);
            __asm__ volatile(".cfi_restore_state");
        }}
        int main(void) {{ liar(); }}
    """
    result = shop.same(shop.compile(source))
    assert (result.flops, functions(result)) == (BIG, ["liar"])


def test_stack_goes_on_past_a_signal_handler_on_its_own_stack(shop):
    source = """
        void handler(int number) { BIG(); }
        __attribute__((noinline)) void interrupted(void) { raise(SIGUSR1); __asm__ volatile(""); }
        int main(void) {
            sigaltstack(&(stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20}, NULL);
            sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
            interrupted();
        }
    """
    program = shop.compile(source)
    assert own_frames(shop.same(program), program) == ["handler", "interrupted", "main", "_start"]
