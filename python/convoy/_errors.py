"""An exception for each of the library's statuses."""


class Error(RuntimeError):
    """The base of Convoy's exceptions."""


class InvalidError(Error, ValueError):
    """An argument or an environment variable makes no sense."""


class UnsupportedError(Error, NotImplementedError):
    """It makes sense, but this library or this machine cannot do it."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class DeviceError(Error):
    """The device or its tools failed."""


def error_for(status: int) -> type[Error]:
    """The exception that the extension module raises for a convoy_status."""
    return {1: InvalidError, 2: UnsupportedError, 3: OutOfMemoryError, 4: DeviceError}.get(status, Error)
