// The emulated device: a process of its own, so that nothing a kernel does can reach the driver or its references.
//
// Usage: emulator MEMORY_FD REPLY_FD. Launches arrive on standard input; see launch.h.
#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <time.h>
#include <ucontext.h>

#include "globals.h"
#include "ptx_callbacks.h"
#include "residents.h"

namespace emulator {
namespace {

constexpr unsigned MAX_RUNNERS = 256;
constexpr double SUSPECT_MS = 100;  // In place of launch.stall_ms, for a kernel that looks as if it hangs.

Scheduler* runners[MAX_RUNNERS];
unsigned runner_count, tickets, working;
uint64_t next_block, blocks, spent_nanoseconds;
bool has_loaded_kernel, has_reported_stall;
const char* watchdog_event;  // What the thread that the watchdog signals is to report.
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

double seconds(clockid_t clock) {
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

// A signal is evidence against the kernel only if this process brought it about. SIGUSR1 is the watchdog's.
void on_signal(int number, siginfo_t* info, void* raw) {
    const bool was_sent = info->si_code <= 0;
    if ((was_sent && info->si_pid != getpid()) || !has_loaded_kernel) {
        claim_report();
        reply(R"({"event": "signal", "number": %d})", number);
        _exit(0);
    }
    if (number == SIGBUS && info->si_code != SI_KERNEL && info->si_code != BUS_ADRALN)
        stop("unavailable", "the host could not supply a page of memory to the emulator");
    const bool is_running = scheduler && scheduler->busy;
    if (number == SIGUSR1 && !is_running) return;
    if (!is_running) stop("crash", strsignal(number));
    uintptr_t pc = 0;
    Kind kind = READ;
#if defined(__x86_64__)
    const greg_t* registers = static_cast<ucontext_t*>(raw)->uc_mcontext.gregs;
    pc = registers[REG_RIP], kind = registers[REG_ERR] & 2 ? WRITE : READ;
#elif defined(__aarch64__)
    pc = static_cast<ucontext_t*>(raw)->uc_mcontext.pc;
#endif
    Dl_info found;
    if (launch.is_ptx || !dladdr(reinterpret_cast<void*>(pc), &found) || uintptr_t(found.dli_fbase) != launch.library) pc = scheduler->last_pc;
    if (number == SIGUSR1) accuse(watchdog_event, pc, scheduler->spins_on_nan() ? R"(, "spins_on_nan": true)" : "");
    if (number != SIGSEGV && number != SIGBUS) accuse(number == SIGFPE ? "division" : "trap", pc);
    if (info->si_code == SI_KERNEL) accuse("protection", pc);
    char more[64];
    snprintf(more, sizeof more, R"(, "address": %lu, "kind": %u)", uintptr_t(info->si_addr), kind);
    accuse("unmapped", pc, more);
}

void become_runner() {
    scheduler = static_cast<Scheduler*>(calloc(1, sizeof(Scheduler)));
    if (!scheduler) stop("unavailable", "no memory for the emulator");
    scheduler->thread = pthread_self();
    stack_t handler_stack{};
    handler_stack.ss_size = 256 << 10;
    handler_stack.ss_sp = new_stack(0) - handler_stack.ss_size;
    sigaltstack(&handler_stack, nullptr);
    pthread_mutex_lock(&lock);
    runners[runner_count++] = scheduler;
    pthread_mutex_unlock(&lock);
}

void begin_tracing() {
    if (!scheduler->repetition) scheduler->repetition = static_cast<Repetition*>(calloc(1, sizeof(Repetition)));
    if (!scheduler->repetition) stop("unavailable", "no memory to trace the kernel");
    scheduler->repetition->begin_launch();
}

// Blocks start in order, as on a GPU, so one may wait for those before it. After residents.h, none is left.
void run_blocks() {
    const bool sanitizing = launch.mode == SANITIZE;
    const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
    scheduler->begin_launch();
    if (sanitizing) sanitizer.begin_launch();
    if (launch.trace) begin_tracing();
    __atomic_store_n(&scheduler->busy, true, __ATOMIC_RELAXED);
    if (launch.order) residents.run(blocks, next_block);
    for (uint64_t block; (block = __atomic_fetch_add(&next_block, 1, __ATOMIC_RELAXED)) < blocks;) {
        scheduler->block = block;
        if (sanitizing) sanitizer.ordering.begin_block();
        scheduler->run_block(block);
        if (sanitizing) sanitizer.settle_overhang();
    }
    __atomic_store_n(&scheduler->busy, false, __ATOMIC_RELAXED);
    if (sanitizing) sanitizer.end_launch();
    if (launch.trace) scheduler->repetition->end_launch();
    __atomic_fetch_add(&spent_nanoseconds, uint64_t((seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9) + 1, __ATOMIC_RELAXED);
}

void* help(void*) {
    become_runner();
    for (pthread_mutex_lock(&lock);; pthread_cond_broadcast(&changed)) {
        while (!tickets) pthread_cond_wait(&changed, &lock);
        --tickets, ++working;
        pthread_mutex_unlock(&lock);
        run_blocks();
        pthread_mutex_lock(&lock);
        --working;
    }
}

void interrupt(Scheduler* runner, const char* event) {
    if (!watchdog_event) watchdog_event = event;
    pthread_kill(runner->thread, SIGUSR1);
}

// Time is the host thread's own processor time, which stands still while the machine is busy or the process is stopped.
void watch_time(unsigned at) {
    static struct { uint64_t finished; double since; } seen[MAX_RUNNERS];
    clockid_t clock;
    pthread_getcpuclockid(runners[at]->thread, &clock);
    const uint64_t finished = __atomic_load_n(&runners[at]->threads_finished, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&runners[at]->busy, __ATOMIC_RELAXED) || finished != seen[at].finished) {
        seen[at] = {finished, seconds(clock)};
        return;
    }
    const double stalled_ms = (seconds(clock) - seen[at].since) * 1000;
    const bool is_suspect = stalled_ms > SUSPECT_MS && launch.stall_ms < launch.limit_ms && runners[at]->spins_on_nan();
    if (stalled_ms > launch.limit_ms) {
        interrupt(runners[at], "timeout");
    } else if ((stalled_ms > launch.stall_ms || is_suspect) && !has_reported_stall) {
        has_reported_stall = true;
        reply(R"({"event": "stalled"})");
    }
}

// A block that polls memory may be waiting for a slow one. It is a deadlock only if all that are running wait.
void watch_for_deadlock() {
    Scheduler* first = nullptr;
    unsigned waiting = 0;
    for (unsigned at = 0; at < runner_count; ++at) {
        Scheduler* runner = runners[at];
        if (!runner->repetition || !runner->repetition->waits_in_vain()) continue;
        ++waiting;
        if (!first || runner->block < first->block) first = runner;
    }
    if (first && waiting == working && !tickets) interrupt(first, "deadlock");
}

void* watch(void*) {
    for (unsigned tick = 1;; ++tick) {
        usleep(50'000);
        pthread_mutex_lock(&lock);
        for (unsigned at = 0; at < runner_count; ++at) watch_time(at);
        watch_for_deadlock();
        if (working && tick % 5 == 0) reply(R"({"event": "progress", "blocks": %lu})", __atomic_load_n(&next_block, __ATOMIC_RELAXED));
        pthread_mutex_unlock(&lock);
    }
}

template <typename T> bool receive(T* into, size_t count = 1) { return fread(into, sizeof(T), count, stdin) == count; }
template <typename T> bool receive(List<T>& list) { return receive(&list.count) && list.count <= MAX_ITEMS && receive(list.items, list.count); }

bool receive_launch() {
    static List<char> path;
    if (!receive(&launch.mode, offsetof(Launch, mapped) / sizeof(uint64_t)) || !receive(launch.mapped) || !receive(launch.shared) || !receive(launch.buffers) ||
        !receive(launch.arguments) || !receive(path))
        return false;
    has_loaded_kernel = true;
    void* library = dlopen(path.items, RTLD_NOW);
    if (!library) stop("unloadable", dlerror());
    char entry[40];
    snprintf(entry, sizeof entry, "hipdriver_entry_%lu", launch.entry);
    launch.kernel = reinterpret_cast<decltype(launch.kernel)>(dlsym(library, entry));
    launch.indices = reinterpret_cast<decltype(launch.indices)>(dlsym(library, "hipdriver_indices"));
    launch.is_ptx = dlsym(library, "hipdriver_is_ptx");
    Dl_info found;
    if (!launch.kernel || !dladdr(reinterpret_cast<void*>(launch.kernel), &found)) stop("unloadable", "it has no entry");
    launch.library = uintptr_t(found.dli_fbase);
    const Globals& globals = Globals::of(launch.library);
    if (launch.resets_globals) globals.reset();
    return true;
}

void run_launch() {
    static unsigned helpers;
    coverage.begin_launch();
    blocks = launch.grid[0] * launch.grid[1] * launch.grid[2];
    unsigned wanted = launch.mode == SANITIZE || launch.order ? 1 : launch.host_threads < blocks ? launch.host_threads : blocks;
    for (pthread_t thread; helpers + 1 < wanted && helpers + 1 < MAX_RUNNERS && !pthread_create(&thread, nullptr, help, nullptr);) ++helpers;
    pthread_mutex_lock(&lock);
    next_block = spent_nanoseconds = 0, tickets = wanted - 1, working = 1;
    has_reported_stall = false, watchdog_event = nullptr;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);

    run_blocks();
    pthread_mutex_lock(&lock);
    for (tickets = 0, --working; working;) pthread_cond_wait(&changed, &lock);
    fflush(stdout);
    coverage.send();
    // Processor time, shared out among the threads, hardly grows when the machine is busy.
    const bool sanitized = launch.mode == SANITIZE;
    reply(R"({"event": "done", "seconds": %.9f, "accesses": %lu, "switches": %lu, "unset_read": %lu, "absent_lane": %lu, )"
          R"("overhang": %lu, "overhang_address": %lu})",
          spent_nanoseconds * 1e-9 / wanted, scheduler->accesses, scheduler->switches, sanitized ? sanitizer.unset_read_pc : 0,
          sanitized ? sanitizer.absent_lane_pc : 0, sanitized ? sanitizer.overhanging_swap.pc : 0, sanitizer.overhanging_swap.address);
    pthread_mutex_unlock(&lock);
}

}  // namespace
}  // namespace emulator

int main(int count, char** arguments) {
    if (count != 3) return 2;
    const int memory_fd = atoi(arguments[1]);
    reply_fd = atoi(arguments[2]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    become_runner();
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGUSR1};
    for (int number : signals) sigaction(number, &action, nullptr);
    signal(SIGPIPE, SIG_IGN);  // A kernel's printf may have nowhere to go.
    pthread_t watchdog;
    if (pthread_create(&watchdog, nullptr, watch, nullptr)) stop("unavailable", "no thread for the emulator's watchdog");
    reply(R"({"event": "ready"})");

    while (receive_launch()) {
        for (Range range : launch.mapped) {
            void* start = reinterpret_cast<void*>(range.start);
            const int flags = MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_POPULATE;
            if (mmap(start, range.size, PROT_READ | PROT_WRITE, flags, memory_fd, range.start - MEMORY_BASE) != start)
                stop("unavailable", "the emulator cannot map the buffers");
        }
        run_launch();
        for (Range range : launch.mapped) munmap(reinterpret_cast<void*>(range.start), range.size);
    }
    _exit(0);
}
