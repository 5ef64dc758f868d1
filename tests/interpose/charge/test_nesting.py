"""Only the outermost call counts, however the ones inside it come about and however it ends."""

import pytest

from harness import LAPACK, OPENBLAS, REFERENCE, SYSTEM, WARM, G


def test_cblas_over_fortran_is_one_call(shop):
    source = """
        void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int, double, double *, int);
        double a[600], c[200];
        int main(void) { REPEAT(WARM) cblas_dgemm(101, 111, 111, 10, 20, 30, 1, a, 30, a, 20, 0, c, 20); }
    """
    result = shop.same(shop.compile(source))
    assert (result.flops, result.calls) == (WARM * G, WARM)


@pytest.mark.parametrize("link", [REFERENCE, OPENBLAS], ids=["reference", "openblas"])
@pytest.mark.parametrize("illegal", ["GEMM(dgemm_, -1, 20, 30, 10)", "GEMM(dgemm_, 10, 20, 30, 1)"])
def test_programs_own_error_handler_runs_and_the_call_is_free(shop, link, illegal):
    source = f"""
        void xerbla_(const char *name, int *info) {{ printf("%.5s", name); }}
        int main(void) {{ {illegal}; G(); }}
    """
    result = shop.same(shop.compile(source, link=link), FLOP_BUDGET=G)
    assert (result.stdout, result.flops, result.calls) == ("DGEMM", G, 1)


# The last call from the line is illegal, so that it is on the hot path if there were enough before.
LAST_IS_ILLEGAL = "GEMM(dgemm_, 10, 20, 30, repeat + 1 < CALLS ? 10 : 1)"


@pytest.mark.parametrize("calls", [1, WARM])
@pytest.mark.parametrize(
    ("jump", "flags"),
    [("longjmp", []), ("_longjmp", []), ("siglongjmp", []), ("longjmp", ["-D_FORTIFY_SOURCE=2"])],
)
def test_jump_out_of_the_error_handler(shop, jump, flags, calls):
    source = f"""
        static sigjmp_buf back;
        void xerbla_(void) {{ {jump}(back, 1); }}
        __attribute__((noinline)) static void deeper(void) {{ char pad[9000]; G(); read(-1, pad, 1); }}
        int main(void) {{
            if (!sigsetjmp(back, 1)) REPEAT(CALLS) {LAST_IS_ILLEGAL};
            deeper();
        }}
    """
    assert shop.same(shop.compile(source, f"-DCALLS={calls}", *flags)).flops == calls * G


THROWER = f"""
    extern "C" void xerbla_() {{ throw 7; }}
    int main(int argc, char **) {{
        int kept[] = {{argc + 1, argc + 2}}, a = argc * 3, b = argc * 5;
        try {{
            REPEAT(CALLS) {{ {LAST_IS_ILLEGAL}; a += b; }}
        }} catch (int code) {{
            printf("caught %d %d %d %d", code, kept[1], a, b);
        }}
        G();
    }}
"""


@pytest.mark.parametrize("calls", [1, WARM])
@pytest.mark.parametrize(
    "unwinder",
    [
        [],
        ["-static-libgcc", "-static-libstdc++"],
        [SYSTEM / "libunwind.so.8"],
        pytest.param([SYSTEM / "libunwind.so.1"], marks=pytest.mark.heavy),
    ],
    ids=["libgcc", "static libgcc", "libunwind", "LLVM's libunwind"],
)
def test_exception_out_of_the_error_handler(shop, unwinder, calls):
    program = shop.compile(THROWER, f"-DCALLS={calls}", "-O2", *unwinder, suffix=".cpp")
    result = shop.same(program)
    assert result.stdout.startswith("caught 7 3")
    assert result.flops == calls * G


def test_hosts_unwinder_is_not_replaced(shop):
    source = """
        struct Guard { ~Guard() { puts("unwound"); } };
        static void *leave(void *) { Guard guard; G(); pthread_exit(nullptr); }
        int main() {
            try { Guard guard; G(); throw 1; } catch (int) { puts("caught"); }
            pthread_t thread;
            pthread_create(&thread, nullptr, leave, nullptr);
            pthread_join(thread, nullptr);
        }
    """
    result = shop.same(shop.compile(source, suffix=".cpp"), FLOPSPY_STACKS="all")
    assert (result.stdout, result.flops) == ("unwound\ncaught\nunwound\n", 2 * G)


def test_backtrace_passes_through_the_hot_path(shop):
    source = f"""
        #include <execinfo.h>
        void xerbla_(void) {{
            void *frames[32];
            backtrace_symbols_fd(frames, backtrace(frames, 32), STDOUT_FILENO);
        }}
        __attribute__((noinline)) void inner(void) {{ REPEAT(CALLS) {LAST_IS_ILLEGAL}; }}
        int main(void) {{ inner(); }}
    """
    stdout = shop.spy(shop.compile(source, f"-DCALLS={WARM}", "-rdynamic")).stdout
    assert "(inner+" in stdout
    assert "(main+" in stdout


WORKERS = """
    void sgemm_(char *ta, char *tb, int *m, int *n, int *k) {
        int a = 1, b = 2, c = 3, d = 4, e = 5, sum = 0;
        #pragma omp PRAGMA num_threads(3) shared(a, b, c, d, e, sum)
        for (int i = 0; i < 6; i++) {
            G();
            #pragma omp atomic
            sum += a + b + c + d + e;
        }
        CHECK(sum == 90);
    }
"""


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.heavy)])
@pytest.mark.parametrize("schedule", ["static", "dynamic", "guided", "runtime"])
def test_openmp_workers_of_one_call_but_not_the_users_own(shop, compiler, schedule):
    source = "void xerbla_() {}" + WORKERS.replace("PRAGMA", f"parallel for schedule({schedule})")
    provider = shop.library("provider.so", source, "-fopenmp", link=REFERENCE, compiler=compiler)
    body = """
        int m = 1, n = 2, k = 3;
        sgemm_("N", "N", &m, &n, &k);
        _Pragma("omp parallel for num_threads(3)")
        for (int i = 0; i < 300; i++) { G(); sgemm_("N", "N", &m, &n, &k); }
    """
    program = shop.main(
        body, "-fopenmp", "-std=gnu99", link=[provider, *REFERENCE], compiler=compiler
    )
    assert shop.same(program).by_routine == {"dgemm": 300 * G, "sgemm": 301 * 12}


NO_FORMULA = """
    int main(void) {
        int n = 10, one = 1, info;
        double a[100] = {0}, b[100] = {0}, c[100] = {0}, scale;
        for (int i = 0; i < n; i++) a[11 * i] = b[11 * i] = 2;
        dtrsyl_("N", "N", &one, &n, &n, a, &n, b, &n, c, &n, &scale, &info, 1L, 1L); // here
        G();
    }
"""


def test_lapack_without_a_formula_is_a_lower_bound_at_its_caller(shop):
    result = shop.same(shop.compile(NO_FORMULA, link=LAPACK))
    # Each entry of the solution takes a dot with those below it, and one with those to its left.
    inside = sum(2 * (below + left) for below in range(10) for left in range(10))
    assert result.by_routine == {"dgemm": G, "dtrsyl": inside}
    site = result.sites[1]
    assert (site["exact"], site["calls"], site["function"]) == (False, 1, "main")
    assert result.warnings == ["lower_bound"]


def test_workers_of_lapack_without_a_formula_are_charged_to_it(shop):
    source = WORKERS.replace("PRAGMA", "parallel for").replace("sgemm_", "dtrsyl_")
    provider = shop.library("provider.so", source, "-fopenmp", link=REFERENCE)
    result = shop.same(shop.compile(NO_FORMULA, link=[provider, *REFERENCE]))
    assert (result.by_routine, result.calls) == ({"dtrsyl": 6 * G, "dgemm": G}, 2)


def test_workspace_query_is_free(shop):
    body = """
        int n = 10, query = -1, size = 1000, info;
        double a[100] = {1}, tau[10], work[1000];
        dgeqrf_(&n, &n, a, &n, tau, work, &query, &info);
        dgeqrf_(&n, &n, a, &n, tau, work, &size, &info);
    """
    result = shop.same(shop.main(body, link=LAPACK))
    assert (result.flops, result.calls) == (1580, 1)


# Stands for a routine with a callback. Its own call of G is inside it, and so is the callback's.
WITH_CALLBACK = """
    void xerbla_() {}
    void (*callback)(void);
    void sgemm_() { callback(); G(); }
    void dtrsyl_() { callback(); G(); }
"""
CALLERS = {
    "formula": ('sgemm_("N", "N", &n, &n, &n)', {"sgemm": 2}),
    "no formula": ('dtrsyl_("N", "N", &n, &n, &n, 0, &n, 0, &n, 0, &n, 0, 0)', {"dtrsyl": 2 * G}),
}


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("calls", [1, WARM])
@pytest.mark.parametrize("jump", ["longjmp", "siglongjmp"])
def test_jump_within_a_callback_leaves_the_call_running(shop, jump, calls, caller):
    provider = shop.library("provider.so", WITH_CALLBACK, link=REFERENCE)
    call, each = CALLERS[caller]
    source = f"""
        extern void (*callback)(void);
        static sigjmp_buf back;
        __attribute__((noinline)) static void fail(void) {{ {jump}(back, 1); }}
        static void recover(void) {{ if (!sigsetjmp(back, 1)) fail(); G(); }}
        int main(void) {{ int n = 1; callback = recover; REPEAT({calls}) {call}; G(); }}
    """
    result = shop.same(shop.compile(source, link=[provider, *REFERENCE]))
    assert result.by_routine == {"dgemm": G, **{name: calls * each[name] for name in each}}


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("calls", [1, WARM])
def test_leaving_a_call_by_setcontext(shop, calls, caller):
    provider = shop.library("provider.so", WITH_CALLBACK, link=REFERENCE)
    source = f"""
        #include <ucontext.h>
        extern void (*callback)(void);
        static ucontext_t back;
        static volatile int left = {calls};
        static void leave(void) {{ if (!--left) setcontext(&back); }}
        int main(void) {{
            static int n = 1;
            callback = leave;
            getcontext(&back);
            while (left) {CALLERS[caller][0]};
            G();
        }}
    """
    assert shop.same(shop.compile(source, link=[provider, *REFERENCE])).by_routine["dgemm"] == G


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("calls", [1, WARM])
def test_jump_out_of_a_signal_handler_on_its_own_stack(shop, calls, caller):
    provider = shop.library("provider.so", WITH_CALLBACK, link=REFERENCE)
    source = f"""
        extern void (*callback)(void);
        static sigjmp_buf back;
        static int left = {calls};
        static void leave(int number) {{ siglongjmp(back, 1); }}
        static void interrupt(void) {{ if (!--left) raise(SIGUSR1); }}
        int main(void) {{
            static int n = 1;
            sigaltstack(&(stack_t){{.ss_sp = malloc(1 << 20), .ss_size = 1 << 20}}, NULL);
            sigaction(SIGUSR1, &(struct sigaction){{.sa_handler = leave, .sa_flags = SA_ONSTACK}}, NULL);
            callback = interrupt;
            if (!sigsetjmp(back, 1)) for (;;) {CALLERS[caller][0]};
            G();
        }}
    """
    assert shop.same(shop.compile(source, link=[provider, *REFERENCE])).by_routine["dgemm"] == G


@pytest.mark.parametrize(
    ("leave", "catch"),
    [("longjmp(back, 1)", "if (!setjmp(back)) ILLEGAL;"), ("throw 1", "try { ILLEGAL; } catch (int) {}")],
    ids=["jump", "exception"],
)  # fmt: skip
def test_leaving_a_call_inside_one_without_a_formula(shop, leave, catch):
    provider = shop.library("provider.so", WITH_CALLBACK, "-fexceptions", link=REFERENCE)
    source = f"""
        #define ILLEGAL GEMM(dgemm_, 10, 20, 30, 1)
        static jmp_buf back;
        extern "C" {{ extern void (*callback)(); void dtrsyl_(...); void xerbla_() {{ {leave}; }} }}
        static void recover() {{ {catch} G(); }}
        int main() {{ int n = 1; callback = recover; {CALLERS["no formula"][0].replace(", 0", ", 0L")}; }}
    """
    result = shop.same(shop.compile(source, link=[provider, *REFERENCE], suffix=".cpp"))
    assert result.by_routine == {"dtrsyl": 2 * G}


@pytest.mark.parametrize("handler", ["", "longjmp(back, 1);"], ids=["returns", "jumps"])
def test_rejected_call_without_a_formula_is_not_counted(shop, handler):
    source = f"""
        static jmp_buf back;
        void xerbla_(void) {{ {handler} }}
        int main(void) {{
            static int n = 4, one = 1, info;
            static double a[16];
            if (!setjmp(back)) dtrsyl_("N", "N", &one, &n, &n, a, &one, a, &n, a, &n, a, &info, 1L, 1L);
            G();
        }}
    """
    result = shop.same(shop.compile(source, link=LAPACK))
    assert (result.by_routine, result.calls, result.warnings) == ({"dgemm": G}, 1, [])
