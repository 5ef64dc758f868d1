"""A counted call needs no lock that the program or the loader can hold, and no memory of theirs."""

import sys

import pytest

from harness import BIG, REFERENCE, ROOT, TORCH, G

# while_listing() runs a function while another thread stays inside dl_iterate_phdr().
LISTING = """
    #include <link.h>
    #include <semaphore.h>
    #include <flopspy.h>
    static sem_t inside, done;
    static int stay(struct dl_phdr_info *info, size_t size, void *data) {
        sem_post(&inside);
        while (sem_wait(&done)) continue;
        return 1;
    }
    static void *list(void *unused) { dl_iterate_phdr(stay, NULL); return NULL; }
    static void while_listing(void (*work)(void)) {
        pthread_t lister;
        sem_init(&inside, 0, 0), sem_init(&done, 0, 0);
        pthread_create(&lister, NULL, list, NULL);
        sem_wait(&inside);
        work();
        sem_post(&done);
        pthread_join(lister, NULL);
    }
"""

WORK = {
    "small and big calls": ("REPEAT(WARM) G(); BIG();", 40 * G + BIG),
    "in a fork": ("if (!fork()) { G(); BIG(); exit(0); } CHECK(wait(NULL) > 0);", G + BIG),
    "declared": ('flopspy_region_begin("r"); flopspy_add_flops("k", 2e6); flopspy_region_end();', BIG),
    "dlsym": ('G_WITH(((gemm_function *)dlsym(RTLD_DEFAULT, "dgemm_")));', G),
    "dlsym on a handle": ('G_WITH(((gemm_function *)dlsym(dlopen("libblas.so.3", RTLD_NOW), "dgemm_")));', G),
    "dlsym after a dlopen that loads nothing": ('dlopen("libblas.so.3", RTLD_NOW | RTLD_GLOBAL); dlopen("none.so", RTLD_NOW | RTLD_GLOBAL); CHECK(!dlsym(RTLD_DEFAULT, "none") && dlerror()); G_WITH(((gemm_function *)dlsym(dlopen(NULL, RTLD_NOW), "dgemm_"))); CHECK(!dlerror());', G),
    "dladdr": ('Dl_info i; dladdr(dgemm_, &i); puts(i.dli_sname); G();', G),
    "exit": ("BIG(); exit(0);", BIG),
}  # fmt: skip


@pytest.mark.parametrize("work", WORK)
def test_while_another_thread_holds_the_loaders_lock(shop, work):
    body, flops = WORK[work]
    source = LISTING + f"static void work(void) {{ {body} }} int main() {{ while_listing(work); }}"
    program = shop.compile(source, f"-I{ROOT}/include")
    result = shop.same(program, timeout=30, FLOPSPY_STACKS="all")
    assert (result.flops, result.warnings) == (flops, [])
    assert {site["function"] for site in result.sites} == {"work"}


@pytest.mark.parametrize(("action", "status"), [("warn", 0), ("exit", 3)])
def test_budget_acts_while_the_loaders_lock_is_held(shop, action, status):
    source = LISTING + "static void work(void) { BIG(); } int main() { while_listing(work); }"
    program = shop.compile(source, f"-I{ROOT}/include")
    result = shop.spy(program, timeout=30, FLOP_BUDGET=1, FLOP_BUDGET_ACTION=action)
    assert (result.status, " work asks for" in result.stderr) == (status, True)


def test_quiet_process_wakes_while_the_loaders_lock_is_held(shop):
    source = LISTING + 'static void work(void) { flopspy_add_flops("k", 5); } int main() { while_listing(work); }'  # fmt: skip
    program = shop.compile(source, f"-I{ROOT}/include", link=[])
    assert shop.same(program, timeout=30, FLOPSPY_QUIET=1).flops == 5


def test_call_takes_no_memory_from_the_programs_allocator(shop):
    source = """
        static __thread volatile int is_forbidden;
        #define GUARD(name, parameters, arguments) void *__libc_##name parameters; \\
            void *name parameters { CHECK(!is_forbidden); return __libc_##name arguments; }
        GUARD(malloc, (size_t a), (a))
        GUARD(calloc, (size_t a, size_t b), (a, b))
        GUARD(realloc, (void *a, size_t b), (a, b))
        static void *compute(void *unused) {
            is_forbidden = 1;
            REPEAT(WARM) G();
            BIG();
            is_forbidden = 0;
            return NULL;
        }
        int main(void) {
            pthread_t thread;
            pthread_key_t key;
            REPEAT(40) pthread_key_create(&key, NULL); // later keys need memory in each thread
            pthread_create(&thread, NULL, compute, NULL);
            pthread_join(thread, NULL);
        }
    """
    program = shop.compile(source, "-rdynamic")
    assert shop.same(program, FLOP_BUDGET=G, FLOP_BUDGET_ACTION="warn").flops == 40 * G + BIG


def test_provider_without_the_load_hook_is_found_each_time_it_is_opened(shop):
    provider = shop.library("bare.so", "void xerbla_() {} void sgemm_() {}", "-nostartfiles")
    body = f"""
        int m = 1, n = 2, k = 3;
        REPEAT(6) {{
            void *handle = dlopen("{provider}", RTLD_NOW | (repeat % 2 ? RTLD_GLOBAL : 0));
            ((void (*)())dlsym(repeat % 2 ? dlopen(NULL, RTLD_NOW) : handle, "sgemm_"))("N", "N", &m, &n, &k);
            dlclose(handle);
        }}
    """
    assert shop.same(shop.main(body, link=[])).flops == 6 * 12


@pytest.mark.parametrize(
    "opening",
    [
        "dlopen(argv[1], RTLD_NOW); dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);",
        "dlmopen(LM_ID_BASE, argv[1], RTLD_NOW | RTLD_GLOBAL);",
    ],
    ids=["promoted", "dlmopen"],
)
def test_provider_without_the_load_hook_that_becomes_global(shop, opening):
    provider = shop.library("bare.so", "void xerbla_() {} void sgemm_() {}", "-nostartfiles")
    call = 'int m = 1, n = 2, k = 3; ((void (*)())dlsym(RTLD_DEFAULT, "sgemm_"))("N", "N", &m, &n, &k);'
    assert shop.same(shop.main(opening + call, link=[]), provider).flops == 12


def test_dladdr_after_a_provider_is_unloaded(shop):
    body = f"""
        void *handle = dlopen("{REFERENCE[0]}", RTLD_NOW);
        G_WITH(((gemm_function *)dlsym(handle, "dgemm_")));
        dlclose(handle);
        Dl_info info;
        printf("%d", dladdr(main, &info) && !info.dli_sname);
    """
    assert shop.same(shop.main(body, link=[])).stdout == "1"


# The callback has the loader's lock, and needs the GIL that the caller has.
WHILE_LISTING = """
import ctypes, threading
inside, done = threading.Event(), threading.Event()

@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def stay(info, size, data):
    inside.set()
    return done.wait()

lister = threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(stay, None))
lister.start()
inside.wait()
{work}
done.set()
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("python", "imports", "work"),
    [
        (sys.executable, "import numpy as np; from scipy.linalg.blas import dgemm", "dgemm(1.0, np.ones((10, 30)), np.ones((30, 20)))"),
        (TORCH, "import torch", "torch.ones(10, 30, dtype=torch.int64) @ torch.ones(30, 20, dtype=torch.int64)"),
    ],
    ids=["scipy", "pytorch"],
)  # fmt: skip
def test_first_call_from_python_while_threadpoolctl_lists_libraries(shop, python, imports, work):
    script = shop.write("script.py", imports + WHILE_LISTING.format(work=work))
    result = shop.spy(python, script, timeout=60)
    assert (result.status, result.flops, result.sites[0]["file"]) == (0, G, str(script))
