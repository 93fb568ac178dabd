"""Failures that an artist can act on, and the exit code of each."""

import errno


class PlatelockError(Exception):
    """A cause and its remedy, each a full sentence."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class BadInput(PlatelockError):
    exit_code = 2


class UnsolvableShot(PlatelockError):
    exit_code = 3


class Cancelled(PlatelockError):
    exit_code = 130

    def __init__(self, cause: str = "Cancelled.", remedy: str = "Solve again to resume.") -> None:
        super().__init__(cause, remedy)


class DiskFull(PlatelockError):
    def __init__(self, cause: str = "The disk is full.") -> None:
        super().__init__(cause, "Free some space, and run again to resume. `platelock clean` frees old jobs' caches.")


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def explain(error: BaseException) -> PlatelockError:
    """Put any failure into words for the user."""
    if isinstance(error, PlatelockError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Cancelled()
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":  # torch's, not imported here
        return PlatelockError(
            "The machine or its graphics card ran out of memory.", "Close other programs, or use --quality draft."
        )
    if is_disk_full(error):
        return DiskFull()
    if isinstance(error, OSError) and error.strerror:
        where = f" ({error.filename})" if error.filename else ""
        return PlatelockError(f"{error.strerror}{where}.", "Check the disk's space and permissions, and run again.")
    return PlatelockError(
        f"Platelock failed unexpectedly: {type(error).__name__}: {error}.",
        "Run again with PLATELOCK_DEBUG=1 for the traceback, and report it.",
    )
