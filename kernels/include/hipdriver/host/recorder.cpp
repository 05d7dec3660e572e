// The process in which a launcher runs. It loads the launcher's library, calls it on command, and says how each call ends.
// driver/devices/host/process.py is the other end.
#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

#include "hipdriver/emulator/comparisons.h"
#include "interface.h"

namespace hipdriver::host {
namespace {

constexpr int HAS_REPORTED = 113;  // The exit status of a process that has said why it ends.
constexpr rlim_t MEMORY_LIMIT = 4ull << 30;
const Place NOWHERE("", 0);

int channel;
const char* library_path;
uintptr_t library_start;
Comparisons comparisons;

void send(const void* data, size_t size) {
    for (const char* next = static_cast<const char*>(data); size;) {
        const ssize_t done = write(channel, next, size);
        if (done <= 0) _exit(1);
        next += done;
        size -= done;
    }
}

void receive(void* data, size_t size) {
    for (char* next = static_cast<char*>(data); size;) {
        const ssize_t done = read(channel, next, size);
        if (done <= 0) _exit(0);
        next += done;
        size -= done;
    }
}

int64_t receive_number() {
    int64_t number;
    receive(&number, sizeof number);
    return number;
}

// A request is five numbers that give its line and its lengths, and then its four parts. Nothing here allocates memory.
void tell(const char* verb, Place at, Bytes numbers = {}, Bytes bytes = {}) {
    const Bytes parts[] = {{verb, strlen(verb)}, {at.file, strlen(at.file)}, numbers, bytes};
    const uint64_t head[] = {uint64_t(at.line), parts[0].size, parts[1].size, parts[2].size, parts[3].size};
    char message[4096];
    memcpy(message, head, sizeof head);
    size_t length = sizeof head;
    for (const Bytes& part : parts) {
        if (length + part.size <= sizeof message) {
            if (part.size) memcpy(message + length, part.data, part.size);
            length += part.size;
        } else {
            send(message, length);
            send(part.data, part.size);
            length = 0;
        }
    }
    send(message, length);
}

[[noreturn]] void end(const char* verb, Place at, int64_t number, const char* text = "") {
    fflush(nullptr);
    tell(verb, at, {&number, sizeof number}, {text, strlen(text)});
    _exit(HAS_REPORTED);
}

// Sends the signal, and the offset of each call in the launcher's library that led to it.
void on_signal(int number) {
    void* frames[32];
    int64_t numbers[33] = {number};
    size_t count = 1;
    for (int frame = 0, depth = backtrace(frames, 32); frame < depth; ++frame) {
        Dl_info found;
        if (dladdr(frames[frame], &found) && strcmp(found.dli_fname, library_path) == 0)
            numbers[count++] = number_of(frames[frame]) - number_of(found.dli_fbase) - 1;
    }
    if (number == SIGABRT) fflush(nullptr);
    tell("crashed", NOWHERE, {numbers, count * sizeof numbers[0]});
    _exit(HAS_REPORTED);
}

void report_every_end() {
    static char stack[1 << 17];
    const stack_t alternative{stack, 0, sizeof stack};
    sigaltstack(&alternative, nullptr);
    void* frame;
    backtrace(&frame, 1);  // The first call loads a library, which a signal handler must not do.
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF}) sigaction(number, &action, nullptr);
    on_exit([](int status, void*) { end("exited", NOWHERE, status); }, nullptr);
}

void limit_processor_time(int64_t milliseconds) {
    const itimerval timer{{}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
    setitimer(ITIMER_PROF, &timer, nullptr);
}

// Runs code of the user's, and reports its end.
template <typename Function> void run(int64_t milliseconds, Function function) {
    const auto threw = [](const char* text) { tell("threw", NOWHERE, {}, {text, strlen(text)}); };
    limit_processor_time(milliseconds);
    try {
        comparisons.clear();
        function();
        fflush(nullptr);
        tell("compared", NOWHERE, {}, {comparisons.items, comparisons.count * sizeof comparisons.items[0]});
        tell("done", NOWHERE);
    } catch (const std::exception& error) {
        threw(error.what());
    } catch (const char* text) {
        threw(text);
    } catch (...) {
        threw("");
    }
    limit_processor_time(0);
}

// Runs it in a copy of this process, so that it leaves no state behind.
template <typename Function> void run_in_copy(int64_t milliseconds, Function function) {
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run(milliseconds, function);
        _exit(HAS_REPORTED);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) _exit(1);
    const int64_t code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    if (code != HAS_REPORTED) tell("died", NOWHERE, {&code, sizeof code});
    tell("ready", NOWHERE);
}

}  // namespace

const int64_t* ask(const char* verb, Place at, const Numbers& numbers, Bytes bytes) {
    static Numbers answer;
    tell(verb, at, {numbers.data(), numbers.size() * sizeof numbers[0]}, bytes);
    const int64_t size = receive_number();
    if (size < 0) _exit(HAS_REPORTED);  // The driver has seen enough.
    answer.resize(size / sizeof answer[0] + 1);
    receive(answer.data(), size);
    return answer.data();
}

void give_up(const char* what, Place at) { end("unsupported", at, 0, what); }

std::string demangled(const char* name) {
    char* text = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
    const std::string result = text ? text : name;
    free(text);
    return result;
}

}  // namespace hipdriver::host

using namespace hipdriver::host;

// This takes the place of the C library's, which assert() calls.
extern "C" void __assert_fail(const char* condition, const char* file, unsigned line, const char*) noexcept {
    end("asserted", Place(file, line), 0, condition);
}

#define CALLER (reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - 1 - library_start)
#define COMPARISON_HOOK(name, T, kind, Value) \
    void __sanitizer_cov_trace_##name(T left, T right) { comparisons.kind(CALLER, Value(left), Value(right)); }
extern "C" {
HIPDRIVER_COMPARISON_HOOKS(COMPARISON_HOOK)
void __sanitizer_cov_trace_switch(uint64_t value, uint64_t* cases) { comparisons.cases(CALLER, value, cases); }
void __sanitizer_cov_trace_pc() {}
}

// The arguments are the library and the socket.
int main(int, char** arguments) {
    library_path = arguments[1];
    channel = atoi(arguments[2]);
    const rlimit memory{MEMORY_LIMIT, MEMORY_LIMIT};
    setrlimit(RLIMIT_DATA, &memory);
    report_every_end();

    decltype(&hipdriver_call) call = nullptr;
    run(receive_number(), [&] {
        // Lazily, since a function that another file defines may never be called.
        void* library = dlopen(library_path, RTLD_LAZY);
        if (!library) end("unloadable", NOWHERE, 0, dlerror());
        call = reinterpret_cast<decltype(call)>(dlsym(library, "hipdriver_call"));
        Dl_info found;
        if (dladdr(reinterpret_cast<void*>(call), &found)) library_start = uintptr_t(found.dli_fbase);
    });

    for (;;) {
        const int64_t milliseconds = receive_number();
        const bool keeps_state = receive_number();
        std::vector<std::string> values(receive_number());
        for (std::string& value : values) {
            value.resize(receive_number());
            receive(value.data(), value.size());
        }
        if (keeps_state) run(milliseconds, [&] { call(values); });
        else run_in_copy(milliseconds, [&] { call(values); });
    }
}
