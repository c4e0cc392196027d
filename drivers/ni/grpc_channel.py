"""A gRPC channel for nidaqmx. Imported only when a card is reached through a server."""

from collections.abc import Callable
from typing import Any

import grpc

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    # A shared pool would make a reconnect sit out the back-off of the link that failed.
    ("grpc.use_local_subchannel_pool", 1),
    # A shutter may rest for hours, and must keep its connection.
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
]


class _Deadlines(grpc.UnaryUnaryClientInterceptor):
    """nidaqmx sets no deadline, so a stalled server would block it for ever."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s

    def intercept_unary_unary(
        self, continuation: Callable[[Any, Any], Any], client_call_details: Any, request: Any
    ) -> Any:
        allowed_s = self._timeout_s + getattr(request, "timeout", 0.0)
        return continuation(client_call_details._replace(timeout=allowed_s), request)


def open_channel(server: str, timeout_s: float) -> grpc.Channel:
    channel = grpc.insecure_channel(server, _CHANNEL_OPTIONS)
    return grpc.intercept_channel(channel, _Deadlines(timeout_s))
