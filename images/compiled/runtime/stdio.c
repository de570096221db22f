// Keeps what a program printed before it crashed or timed out. Its output is a pipe, which stdio buffers in blocks.

#include <signal.h>
#include <stdio.h>

// In iostream.cpp, which only C++ programs link.
void sandglass_flush_cout(void) __attribute__((weak));

// Flushing is not safe in a signal handler, but the program is dying anyway, and a second fault ends it too.
static void flush_and_die(int number) {
    fflush_unlocked(stdout);
    if (sandglass_flush_cout) {
        sandglass_flush_cout();
    }
    raise(number);
}

// The priority puts this before the program's own constructors, which may print.
__attribute__((constructor(101))) static void keep_output(void) {
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);

    // The handler needs a stack of its own when the crash is a stack overflow.
    static char stack[64 * 1024];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const struct sigaction action = {.sa_handler = flush_and_die, .sa_flags = SA_ONSTACK | SA_RESETHAND};
    const int crashes[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    for (size_t index = 0; index < sizeof crashes / sizeof *crashes; index++) {
        sigaction(crashes[index], &action, NULL);
    }
}
