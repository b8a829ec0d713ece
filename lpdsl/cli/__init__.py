"""The `lpdsl` command. Nothing is imported until `run` is ready for an interrupt."""

import atexit
import os
import sys

INTERRUPTED = 130


def run() -> None:
    """The program. Once the results are out, it does not wait for a solver that ignored a stop."""
    codes: list[object] = []
    atexit.register(_skip_teardown, codes)  # The first to be registered runs last.
    try:
        from lpdsl.core.collector import importing
        from lpdsl.reports.interrupts import as_a_program

        with as_a_program():
            with importing():
                from lpdsl.cli.commands import main

            main(prog_name="lpdsl")
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)
    except SystemExit as ending:
        import threading

        codes.append(ending.code)

        if threading.active_count() > 1:
            from lpdsl.core.solution import SOLVER_THREAD

            if any(thread.name == SOLVER_THREAD for thread in threading.enumerate()):
                sys.stdout.flush()
                os._exit(int(ending.code or 0))
        raise


# CPython keeps frames in chunks of 16 KB, and maps a new one for each call that crosses the end of the last.
# A deep import, such as that of Polars, can do so a thousand times. A frame this large gets a chunk of
# 256 KB, and leaves nearly half of it for the calls within.
run.__code__ = run.__code__.replace(co_stacksize=17_000)


def _skip_teardown(codes: list[object]) -> None:
    """Freeing each object takes a twentieth of a small solve. Only a plugin might have left a file open."""
    from contextlib import suppress

    if codes and isinstance(codes[0], int) and "lpdsl.plugin.registry" not in sys.modules:
        with suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(codes[0])


def __getattr__(name: str) -> object:
    if name != "main":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lpdsl.cli.commands import main

    return main
