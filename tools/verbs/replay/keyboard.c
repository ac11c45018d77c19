#include "verbs/replay/keyboard.h"

#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "support/stop.h"

static struct termios usual;
static volatile sig_atomic_t is_taken;
static bool has_terminal;

static bool is_in_foreground(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

void keyboard_end(void)
{
    if (is_taken && is_in_foreground())
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    is_taken = false;
}

static void on_suspend(int number)
{
    (void)number;
    keyboard_end();
    raise(SIGSTOP);
}

void keyboard_resume(void)
{
    if (!is_in_foreground()) {
        is_taken = false;
        return;
    }
    if (!is_taken && tcgetattr(STDIN_FILENO, &usual) < 0)
        return;
    struct termios raw = usual;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    is_taken = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

bool keyboard_begin(void)
{
    keyboard_resume();
    has_terminal = isatty(STDIN_FILENO);
    if (has_terminal)
        sigaction(SIGTSTP, &(struct sigaction){.sa_handler = on_suspend, .sa_flags = SA_RESTART},
                  NULL);
    return is_taken;
}

int keyboard_wait(int64_t until_ns)
{
    /* No signal tells a running job that it has come to the foreground. */
    if (has_terminal && !is_taken)
        keyboard_resume();
    struct pollfd input = {is_taken ? STDIN_FILENO : -1, POLLIN, 0};
    unsigned char key;
    if (!poll_until(&input, 1, until_ns))
        return 0;
    if (is_in_foreground() && read(STDIN_FILENO, &key, 1) == 1)
        return key;
    has_terminal = !is_in_foreground();
    keyboard_end();
    return 0;
}
