"""NI's gRPC device service for one emulated card, as the unmodified nidaqmx package calls it."""

import functools
import re
import select
import socket
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import grpc
from nidaqmx._stubs import nidaqmx_pb2

from ...config.channels import ChannelName
from ..bench.world import Bench
from .faults import LINK_FAULTS
from .ni_card import READ_TIMED_OUT, Card, CardError, Task
from .server import LOOPBACK, TICK_S, Emulator

_Reply = dict[str, Any]

_SERVICE = nidaqmx_pb2.DESCRIPTOR.services_by_name["NiDAQmx"]
_WORKERS = 16
_RESERVE, _UNRESERVE = 4, 5
_ANALOG_INPUT, _DIGITAL_OUTPUT, _VOLTAGE = 10100, 10153, 10322
_BY_CHANNEL = 0
_BUFFER_SIZE = 0x186C
_IS_SIMULATED = 0x22CA


class _Service:
    """One method for each RPC that does something, and a table for each that gets attributes."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._actions: dict[str, Callable[[Task, Any], _Reply | None]] = {
            "StartTask": lambda task, _: card.start(task),
            "StopTask": lambda task, _: setattr(task, "started_s", None),
            "TaskControl": self._control,
            "CreateAIVoltageChan": lambda task, asked: card.add_input(
                task,
                asked.physical_channel,
                asked.terminal_config_raw,
                max(abs(asked.min_val), abs(asked.max_val)),
            ),
            "CreateDOChan": lambda task, asked: card.add_line(task, asked.lines),
            "CfgSampClkTiming": lambda task, asked: card.set_clock(
                task, asked.rate, asked.samps_per_chan
            ),
            "SetBufferAttributeUInt32": self._set_buffer,
            "ReadAnalogF64": self._read,
            "WriteDigitalLines": self._write,
            "ReadDigitalLines": self._read_back,
        }

    def handler(self) -> grpc.GenericRpcHandler:
        getters = filter(re.compile("Get.+Attribute").match, _SERVICE.methods_by_name)
        names = ["CreateTask", "ClearTask", *self._actions, *getters]
        handlers = {
            name: grpc.unary_unary_rpc_method_handler(
                functools.partial(self._serve, name),
                getattr(nidaqmx_pb2, f"{name}Request").FromString,
                getattr(nidaqmx_pb2, f"{name}Response").SerializeToString,
            )
            for name in names
        }
        return grpc.method_handlers_generic_handler(_SERVICE.full_name, handlers)

    def _serve(self, name: str, request: Any, context: grpc.ServicerContext) -> Any:
        response = getattr(nidaqmx_pb2, f"{name}Response")
        try:
            return response(**self._reply(name, request, context.peer()) or {})
        except CardError as error:
            metadata = [("ni-error", str(error.code))]
            if name == "ReadAnalogF64":
                metadata.append(("ni-samps-per-chan-read", "0"))
            context.set_trailing_metadata(tuple(metadata))
            context.abort(grpc.StatusCode.UNKNOWN, str(error))

    def _reply(self, name: str, request: Any, peer: str) -> _Reply | None:
        card = self._card
        if name == "CreateTask":
            is_new = request.session_name not in card.tasks
            task = card.create_task(request.session_name, client=peer.rpartition(":")[2])
            return {"task": {"name": task.name}, "new_session_initialized": is_new}
        if name == "ClearTask":
            return card.clear(request.task.name)
        if name in self._actions:
            return self._actions[name](card.task(request.task.name), request)
        known = self._attributes(name, request)
        if request.attribute_raw not in known:
            raise CardError(-200197, "Device does not support this property.")
        field = "value_raw" if name.endswith("AttributeInt32") else "value"
        return {field: known[request.attribute_raw]}

    def _attributes(self, name: str, request: Any) -> dict[int, Any]:
        card = self._card
        if name.startswith("GetSystemInfo"):
            return {0x1272: 26, 0x1923: 0, 0x2F22: 0, 0x193B: card.name if card.present else ""}
        if name.startswith("GetDevice"):
            if request.device_name.lower() != card.name.lower() or not card.present:
                raise CardError(-200220, "Device identifier is invalid.")
            described = {0x0631: card.model, 0x0632: 0x1000001}
            return {_IS_SIMULATED: True} | (described if card.answers_device_queries else {})
        task = card.task(request.task.name)
        if name.startswith("GetChan"):
            if (wired := task.inputs.get(request.channel)) is None:
                return {0x187F: _ANALOG_INPUT if task.inputs else _DIGITAL_OUTPUT, 0x0695: _VOLTAGE}
            limits_v = {0x17DD: wired.range_v, 0x17DE: -wired.range_v, 0x1815: wired.range_v}
            return {0x187F: _ANALOG_INPUT, 0x0695: _VOLTAGE, 0x1097: wired.terminal, **limits_v}
        channels = [*task.inputs, *(f"{card.name}/{line}" for line in task.lines)]
        return {
            0x1276: task.name,
            0x1273: ", ".join(channels),
            0x1823: ", ".join(channels),  # to read
            0x1344: task.rate_hz,
            0x1848: task.convert_rate_hz,
            _BUFFER_SIZE: task.buffer_rows,
            0x217B: len(channels),  # to read
            0x217E: len(channels),  # to write
            0x217F: 1,  # booleans per channel
            0x1223: card.available(task),
            0x1221: task.rows_read,
            0x192A: task.rows_read + card.available(task),
        }

    def _control(self, task: Task, request: Any) -> None:
        if request.action_raw == _RESERVE:
            self._card.reserve(task)
        elif request.action_raw == _UNRESERVE:
            task.reserved = False

    def _set_buffer(self, task: Task, request: Any) -> None:
        if request.attribute_raw != _BUFFER_SIZE:
            raise CardError(-200197, "Device does not support this property.")
        task.buffer_rows = request.value

    def _read(self, task: Task, request: Any) -> _Reply:
        volts = self._card.read(task, request.num_samps_per_chan, request.timeout)
        # A timeout is not an RPC error: it comes with the samples that did arrive.
        return {
            "status": READ_TIMED_OUT if len(volts) < request.num_samps_per_chan else 0,
            "read_array": volts.ravel(
                "F" if request.fill_mode_raw == _BY_CHANNEL else "C"
            ).tolist(),
            "samps_per_chan_read": len(volts),
        }

    def _write(self, task: Task, request: Any) -> _Reply:
        self._card.write(task, request.write_array)
        return {"samps_per_chan_written": 1}

    def _read_back(self, task: Task, request: Any) -> _Reply:
        levels = bytes(self._card.levels.get(line, False) for line in task.lines)
        return {"read_array": levels, "samps_per_chan_read": 1, "num_bytes_per_samp": 1}


class NiEmulator(Emulator):
    """Clients reach the gRPC server through a relay. That is where the link's faults happen, and
    how a client that dies gives up its tasks, as it would with NI's own library."""

    model = "USB-6363"
    fault_kinds = (*LINK_FAULTS, "overflow", "over_range")

    def __init__(self, bench: Bench, pins: Mapping[int, ChannelName]) -> None:
        super().__init__()
        self.card = Card(bench, self.faults, pins)
        self._server = grpc.server(ThreadPoolExecutor(_WORKERS), [_Service(self.card).handler()])
        self._server_port = self._server.add_insecure_port(f"{LOOPBACK}:0")
        self._upstreams: dict[socket.socket, socket.socket] = {}

    def __enter__(self) -> Self:
        self._server.start()
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._server.stop(grace=None).wait()

    def _serve_a_moment(self) -> None:
        watched = [self._listener, *self._upstreams, *self._upstreams.values()]
        readable, _, _ = select.select(watched, [], [], TICK_S)
        self.card.tick()
        for client, upstream in list(self._upstreams.items()):
            try:
                if client in readable:
                    upstream.sendall(_receive(client))
                if upstream in readable:
                    client.sendall(self.faults.distort(_receive(upstream)))
            except OSError:
                self._drop(client)
        if self._listener in readable:
            upstream = socket.create_connection((LOOPBACK, self._server_port))
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._upstreams[self._accept()] = upstream

    def _drop(self, client: socket.socket) -> None:
        with client, self._upstreams.pop(client) as upstream:
            self.card.clear_tasks_of(str(upstream.getsockname()[1]))

    def _hang_up(self) -> None:
        for client in list(self._upstreams):
            self._drop(client)


def _receive(connection: socket.socket) -> bytes:
    if data := connection.recv(1 << 20):
        return data
    raise ConnectionResetError
