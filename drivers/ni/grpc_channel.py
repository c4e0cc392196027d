"""A gRPC channel for nidaqmx. Imported only when a card is reached through a server."""

import warnings
from collections.abc import Callable
from typing import Any

import grpc
from nidaqmx.errors import DaqWarning

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    # A shared pool would make a reconnect sit out the back-off of the link that failed.
    ("grpc.use_local_subchannel_pool", 1),
    # A shutter may rest for hours, and must keep its connection.
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
]


class _Interceptor(grpc.UnaryUnaryClientInterceptor):
    """nidaqmx sets no deadline, so a stalled server would block it for ever. It also drops the
    warnings that NI's own library would pass on."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s

    def intercept_unary_unary(
        self, continuation: Callable[[Any, Any], Any], client_call_details: Any, request: Any
    ) -> Any:
        allowed_s = self._timeout_s + getattr(request, "timeout", 0.0)
        outcome = continuation(client_call_details._replace(timeout=allowed_s), request)
        if outcome.exception() is None and (status := outcome.result().status) > 0:
            warnings.warn(DaqWarning("", status), stacklevel=1)
        return outcome


def open_channel(server: str, timeout_s: float) -> grpc.Channel:
    channel = grpc.insecure_channel(server, _CHANNEL_OPTIONS)
    return grpc.intercept_channel(channel, _Interceptor(timeout_s))
