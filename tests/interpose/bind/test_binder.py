"""One test for each way in which the dynamic linker can defeat an interposer."""

import pytest

from harness import BIG, LIBRARY, OPENBLAS, REFERENCE, REFERENCE_64, SYSTEM, WARM, G

PLUGIN = "void work(void) { G(); }"
HOST = """
    int main(int argc, char **argv) {
        for (int i = 1; i < argc; i++) {
            void *plugin = dlopen(argv[i], FLAGS);
            CHECK(plugin);
            ((void (*)(void))dlsym(plugin, "work"))();
        }
    }
"""
# A provider of our own, for what the system's libraries were not linked to show.
PROVIDER = """
    static void multiply(const char *ta, const char *tb, const INT *m, const INT *n, const INT *k,
                         const double *alpha, const double *a, const INT *lda, const double *b,
                         const INT *ldb, const double *beta, double *c, const INT *ldc) {
        for (INT i = 0; i < *m; i++)
            for (INT j = 0; j < *n; j++) {
                c[i + j * *ldc] = 0;
                for (INT l = 0; l < *k; l++)
                    c[i + j * *ldc] += a[i + l * *lda] * b[l + j * *ldb];
            }
    }
"""
DGEMM = PROVIDER + 'gemm_function dgemm_ __attribute__((alias("multiply")));'


def host(shop, flags="RTLD_NOW | RTLD_LOCAL"):
    return shop.compile(HOST, f"-DFLAGS={flags}", link=())


@pytest.mark.parametrize(
    "flags",
    [
        ["-Wl,-z,lazy"],
        ["-Wl,-z,now,-z,relro"],
        ["-fno-plt"],
        ["-no-pie", "-fno-pie"],
        ["-pg"],
        ["-fsanitize=address"],
        ["-fsanitize=undefined"],
    ],
    ids=" ".join,
)
def test_ways_to_link_a_program(shop, flags):
    result = shop.same(shop.main("REPEAT(WARM) G(); BIG();", *flags))
    assert (result.flops, result.warnings) == (WARM * G + BIG, [])


@pytest.mark.parametrize(
    "flags",
    ["RTLD_NOW | RTLD_LOCAL", "RTLD_LAZY", "RTLD_NOW | RTLD_GLOBAL", "RTLD_NOW | RTLD_DEEPBIND"],
)
def test_plugin_in_any_scope(shop, flags):
    plugin = shop.library("plugin.so", PLUGIN, link=REFERENCE)
    assert shop.same(host(shop, flags), plugin).flops == G


def test_two_libraries_with_one_name_and_different_integers(shop):
    narrow = shop.library("narrow.so", PLUGIN, link=REFERENCE)
    wide = shop.library("wide.so", PLUGIN, "-DINT=int64_t", link=REFERENCE_64)
    result = shop.same(host(shop), narrow, wide)
    assert result.flops == 2 * G
    assert [library["flops"] for library in result.profile["libraries"]] == [G, G]


def test_routine_fetched_from_a_handle(shop):
    body = 'G_WITH((gemm_function *)dlsym(dlopen(argv[1], RTLD_NOW), "dgemm_"));'
    assert shop.same(shop.main(body, link=()), *OPENBLAS).flops == G


def test_feature_tests_find_no_routine_that_is_not_there(shop):
    source = """
        #pragma weak dgemm_
        int main(void) { CHECK(!dgemm_ && !dlsym(RTLD_DEFAULT, "cblas_dgemm") && dlerror()); }
    """
    assert shop.same(shop.compile(source, link=())).calls == 0


def test_plugin_found_through_its_openers_origin(shop):
    shop.library("lib/private/inner.so", PLUGIN, link=REFERENCE)
    opener = 'void work(void) { ((void (*)(void))dlsym(dlopen("inner.so", RTLD_NOW), "work"))(); }'
    outer = shop.library("lib/outer.so", opener, "-O0", "-Wl,-rpath,$ORIGIN/private")
    assert shop.same(host(shop), outer).flops == G


def test_another_interposer_still_finds_the_next_definition(shop):
    shim = """
        double ddot_(const int *n, const double *x, const int *ix, const double *y, const int *iy) {
            puts("shim");
            return ((__typeof__(ddot_) *)dlsym(RTLD_NEXT, "ddot_"))(n, x, ix, y, iy);
        }
    """
    body = "int n = 2, one = 1; double x[] = {3, 4}; CHECK(ddot_(&n, x, &one, x, &one) == 25);"
    result = shop.same(shop.main(body, link=[shop.library("shim.so", shim), *REFERENCE]))
    assert (result.stdout, result.flops) == ("shim\n", 4)


@pytest.mark.parametrize("opened_late", [False, True])
def test_calls_from_constructors_and_destructors(shop, opened_late):
    source = """
        __attribute__((constructor)) static void first(void) { G(); }
        __attribute__((destructor)) static void last(void) { G(); }
        void work(void) {}
    """
    plugin = shop.library("plugin.so", source, link=REFERENCE)
    command = [host(shop), plugin] if opened_late else [shop.main("", link=[plugin])]
    assert shop.same(*command).flops == 2 * G


def test_constructor_that_waits_for_a_thread_that_computes(shop):
    source = """
        static void *compute(void *unused) { BIG(); return NULL; }
        __attribute__((constructor)) static void first(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, compute, NULL);
            pthread_join(thread, NULL);
        }
        void work(void) {}
    """
    plugin = shop.library("plugin.so", source, link=REFERENCE)
    assert shop.same(host(shop), plugin, timeout=20).flops == BIG


def test_provider_without_the_load_hook(shop):
    provider = shop.library("provider.so", DGEMM, "-nostartfiles")
    plugin = shop.library("plugin.so", PLUGIN, "-nostartfiles", "-Wl,-z,now", link=[provider])
    assert shop.same(host(shop), plugin).flops == G


def test_ifunc(shop):
    source = (
        PROVIDER
        + """
        static gemm_function *choose(void) { return multiply; }
        gemm_function dgemm_ __attribute__((ifunc("choose")));
    """
    )
    provider = shop.library("provider.so", source)
    body = 'G(); G_WITH((gemm_function *)dlsym(RTLD_DEFAULT, "dgemm_"));'
    assert shop.same(shop.main(body, "-Wl,-z,now", link=[provider])).flops == 2 * G


@pytest.mark.parametrize("flag", ["-Wl,-z,noseparate-code", "-Wl,--hash-style=sysv"])
def test_other_layouts_of_the_symbol_table(shop, flag):
    provider = shop.library("provider.so", DGEMM, flag)
    assert shop.same(shop.main("G();", link=[provider])).flops == G


def test_pointers_to_a_routine_stay_equal(shop):
    aliases = 'gemm_function DGEMM __attribute__((alias("multiply")));'
    aliases += 'gemm_function other_name __attribute__((alias("multiply")));'
    provider = shop.library("provider.so", DGEMM + aliases)
    source = """
        gemm_function *volatile stored = dgemm_;
        int main(void) {
            CHECK(stored == dgemm_ && stored == dlsym(RTLD_DEFAULT, "dgemm_"));
            CHECK(stored == dlsym(RTLD_DEFAULT, "DGEMM"));
            CHECK(stored == dlsym(RTLD_DEFAULT, "other_name"));
            G_WITH(stored);
        }
    """
    assert shop.same(shop.compile(source, link=[provider])).flops == G


def test_dladdr_names_the_real_library_and_symbol(shop):
    body = """
        Dl_info info;
        void *routine = dlsym(RTLD_DEFAULT, "dgemm_");
        CHECK(dladdr(routine, &info) && info.dli_saddr == routine);
        printf("%s %s", info.dli_fname, info.dli_sname);
    """
    assert shop.same(shop.main(body)).stdout == f"{REFERENCE[0]} dgemm_"


def test_provider_unloaded_and_its_address_reused(shop):
    one = shop.library("one.so", DGEMM + PLUGIN)
    other = shop.library("other.so", "#define dgemm_ sgemm_\n" + DGEMM + PLUGIN)
    body = """
        REPEAT(200) {
            void *plugin = dlopen(argv[1 + repeat / 2 % 2], RTLD_NOW);
            for (int i = 0; i < WARM; i++)
                ((void (*)(void))dlsym(plugin, "work"))();
            dlclose(plugin);
        }
    """
    result = shop.same(shop.main(body, link=()), one, other)
    assert result.by_routine == {"dgemm": 100 * WARM * G, "sgemm": 100 * WARM * G}


def test_loading_forking_and_computing_at_once(shop):
    plugins = [shop.library(f"p{i}.so", DGEMM + "void work(void) { BIG(); }") for i in range(3)]
    source = """
        static void *churn(void *path) {
            REPEAT(100) {
                void *plugin = dlopen(path, RTLD_NOW);
                ((void (*)(void))dlsym(plugin, "work"))();
                dlclose(plugin);
            }
            return NULL;
        }
        int main(int argc, char **argv) {
            pthread_t threads[3];
            for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, churn, argv[i + 1]);
            REPEAT(50) { if (fork() == 0) _exit(0); wait(NULL); }
            for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
        }
    """
    assert shop.same(shop.compile(source, link=()), *plugins).flops == 300 * BIG


def test_library_opened_late(shop):
    body = "G(); CHECK(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL)); G();"
    assert shop.bare(shop.main(body), LIBRARY, FLOPSPY_OUTPUT=shop.output).flops == G


@pytest.mark.parametrize("archive", ["blas/libblas.a", "openblas-pthread/libopenblas.a"])
@pytest.mark.parametrize("flags", [["-no-pie"], ["-no-pie", "-rdynamic"]], ids=" ".join)
def test_static_blas_with_symbols(shop, archive, flags):
    program = shop.main("G();\nBIG();", *flags, SYSTEM / archive, "-lgfortran", "-lm", link=())
    result = shop.same(program)
    assert (result.flops, result.warnings) == (G + BIG, [])
    assert [site["function"] for site in result.sites] == ["main", "main"]


def test_static_routine_keeps_the_registers_that_its_caller_relies_on(shop):
    source = """
        __attribute__((noinline))
        double ddot_(const int *n, const double *x, const int *ix, const double *y, const int *iy) {
            double sum = 0;
            for (int i = 0; i < *n; i++) sum += x[i * *ix] * y[i * *iy];
            return sum;
        }
        int main(int argc, char **argv) {
            int n = argc + 1, one = argc;
            double x[] = {3, 4}, a = argc, b = a * 2, c = a * 3;
            long p = argc, q = 5 * argc;
            for (int i = 0; i < 100; i++) {
                x[0] = i;
                double d = ddot_(&n, x, &one, x, &one);
                a += d; b += a * 0.5; c -= b; p += q ^ i; q += p & 7;
            }
            printf("%a %a %a %ld %ld", a, b, c, p, q);
        }
    """
    assert shop.same(shop.compile(source, "-O2", "-fipa-ra", link=())).flops == 400


@pytest.mark.parametrize("run", ["spy", "run"])
def test_stripped_static_blas_is_no_silent_zero(shop, run):
    program = shop.main("G();", "-s", SYSTEM / "blas/libblas.a", "-lgfortran", link=())
    result = getattr(shop, run)(program)
    assert (result.flops, result.warnings) == (0, ["hidden_blas", "no_calls"])
    assert "statically linked" in result.stderr
    refused = getattr(shop, run)(program, FLOP_BUDGET="1T")
    assert refused.status == 2
    assert "cannot be enforced" in refused.stderr


def test_wholly_static_program(shop):
    program = shop.main("G();", "-s", "-static", SYSTEM / "blas/libblas.a", "-lgfortran", link=())
    result = shop.run(program)
    assert (result.status, result.flops) == (0, 0)
    assert result.warnings == ["unseen_program", "no_calls"]
    refused = shop.run("--budget", "1T", program)
    assert (refused.status, refused.profile) == (2, None)
    assert "statically linked" in refused.stderr


@pytest.mark.parametrize("flag", ["-Wl,-Bsymbolic", "-fvisibility=hidden"])
def test_library_whose_own_calls_are_out_of_sight(shop, flag):
    work = '__attribute__((visibility("default"))) void work(void) { G(); }'
    plugin = shop.library("plugin.so", DGEMM + work, flag, "-O0")
    result = shop.same(host(shop), plugin, FLOP_BUDGET="1T")
    assert "hidden_blas" in result.warnings
    assert result.stderr.startswith(f"flopspy: warning: {plugin}")


def test_dlmopen_is_warned_of(shop):
    body = 'G(); ((void (*)(void))dlsym(dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW), "work"))();'
    result = shop.same(shop.main(body), shop.library("plugin.so", PLUGIN, link=REFERENCE))
    assert (result.flops, result.warnings) == (G, ["dlmopen"])


FORBID_MPROTECT = """
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    int main(int argc, char **argv) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 32),
            BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_WRITE, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, rules}) == 0);
        execv(argv[1], argv + 1);
    }
"""


def test_system_that_forbids_patching(shop, g):
    sandbox = shop.compile(FORBID_MPROTECT, name="sandbox", link=())
    result = shop.same(sandbox, g)
    assert (result.flops, set(result.warnings)) == (0, {"no_calls", "unbound"})
    refused = shop.spy(sandbox, g, FLOP_BUDGET="1T")
    assert (refused.status, refused.stdout) == (2, "")
    assert "cannot be enforced" in refused.stderr
