import asyncio
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 64 * 1024
_CONTINUE = b"HTTP/1.1 100 "


class HttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = None

    def data_received(self, data: bytes) -> None:
        """Uvicorn would keep a URL or headers of any size, before any check of credentials."""
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope:
            self._head_bytes = None
        elif self._head_bytes is None:
            # These bytes may be mostly the end of the request before.
            self._head_bytes = 0
        else:
            self._head_bytes += len(data)
            if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response("The URL and headers are too large.")

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if self.scope["method"] != "HEAD":
            self.cycle.transport = cast(asyncio.Transport, _HeadWithBody(self.transport))


class _HeadWithBody:
    """Holds a response's head until its body comes.

    A proxy that has read a head cannot try another replica, so dying between two writes loses the answer.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._write, self.close, self.is_closing = transport.write, transport.close, transport.is_closing
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is not None:
            self._write(self._head + data)
            self._head = b""
        elif data.startswith(_CONTINUE):
            self._write(data)
        else:
            self._head = data
