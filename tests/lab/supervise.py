"""Runs a command in the PID namespace that `unshare --pid` prepared, passing signals on.

This is not shell because a shell cannot tell who sent a signal. A terminal's Ctrl-C already
reaches the command, and a second copy would look like an impatient user.
"""

import os
import signal
import sys

FORWARDED = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
WATCHED = FORWARDED | {signal.SIGCHLD}
SENT_BY_KERNEL = 0x80  # SI_KERNEL


def start_init() -> int:
    """Forks PID 1, which the command must not be: PID 1 ignores signals it does not handle."""
    lifeline, held_by_parent = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(held_by_parent)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Reaps orphans.
        os.read(lifeline, 1)  # Returns when the parent dies, even by SIGKILL.
        os._exit(0)
    return pid


def start_command(command: list[str]) -> int:
    pid = os.fork()
    if pid == 0:
        # Python ignores the last two, and a caller's `&` ignores SIGINT.
        for number in (*FORWARDED, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, WATCHED)
        os.execvp(command[0], command)
    return pid


def forward_signals_until_exit(pid: int) -> int:
    while True:
        received = signal.sigwaitinfo(WATCHED)
        if received.si_signo == signal.SIGCHLD:
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                code = os.waitstatus_to_exitcode(status)
                return code if code >= 0 else 128 - code
        elif received.si_code != SENT_BY_KERNEL or received.si_signo == signal.SIGHUP:
            os.kill(pid, received.si_signo)


def main() -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED)
    init = start_init()
    code = forward_signals_until_exit(start_command(sys.argv[1:]))
    os.kill(init, signal.SIGKILL)  # Takes whatever the command left running with it.
    os.waitpid(init, 0)
    return code


if __name__ == "__main__":
    sys.exit(main())
