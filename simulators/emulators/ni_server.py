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
from nidaqmx.constants import ChannelType, FillMode, TaskMode, UsageTypeAI
from nidaqmx.error_codes import DAQmxErrors

from ...config.channels import ChannelName
from ..bench.world import Bench
from .faults import LINK_FAULTS
from .ni_card import Card, CardError, Task
from .server import LOOPBACK, TICK_S, Emulator, receive

_Reply = dict[str, Any]

_SERVICE = nidaqmx_pb2.DESCRIPTOR.services_by_name["NiDAQmx"]
_WORKERS = 16
_NOT_SUPPORTED = DAQmxErrors.ATTR_NOT_SUPPORTED, "Device does not support this property."


def _attribute_name(request: Any) -> str:
    names = request.DESCRIPTOR.fields_by_name["attribute"].enum_type.values_by_number
    known = names.get(request.attribute_raw)
    return known.name.partition("_ATTRIBUTE_")[2] if known else ""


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
            metadata = [("ni-error", str(error.code.value))]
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
        known, wanted = self._attributes(name, request), _attribute_name(request)
        if wanted not in known:
            raise CardError(*_NOT_SUPPORTED)
        return {"value_raw" if name.endswith("AttributeInt32") else "value": known[wanted]}

    def _attributes(self, name: str, request: Any) -> dict[str, Any]:
        card = self._card
        if name.startswith("GetSystemInfo"):
            version = {"MAJOR": 26, "MINOR": 0, "UPDATE": 0}
            known = {f"NIDAQ_{part}_VERSION": number for part, number in version.items()}
            return known | {"DEV_NAMES": card.name if card.present else ""}
        if name.startswith("GetDevice"):
            card.terminal_name(request.device_name)
            described = {"PRODUCT_TYPE": card.model, "SERIAL_NUM": card.serial}
            return {"IS_SIMULATED": True} | (described if card.answers_device_queries else {})
        task = card.task(request.task.name)
        if name.startswith("GetChan"):
            kind = ChannelType.ANALOG_INPUT if task.inputs else ChannelType.DIGITAL_OUTPUT
            known = {"CHAN_TYPE": kind.value, "AI_MEAS_TYPE": UsageTypeAI.VOLTAGE.value}
            wired = task.inputs.get(request.channel)
            return known | ({"AI_MAX": wired.range_v} if wired else {})
        channels = [*task.inputs, *(f"{card.name}/{line}" for line in task.lines)]
        return {
            "NAME": task.name,
            **dict.fromkeys(["CHANNELS", "CHANNELS_TO_READ"], ", ".join(channels)),
            "NUM_CHANS": len(channels),
            "SAMP_CLK_RATE": task.rate_hz,
            "AI_CONV_RATE": task.convert_rate_hz,
            "INPUT_BUF_SIZE": task.buffer_rows,
            "AVAIL_SAMP_PER_CHAN": card.available(task),
        }

    def _control(self, task: Task, request: Any) -> None:
        if request.action_raw == TaskMode.TASK_RESERVE.value:
            self._card.reserve(task)

    def _set_buffer(self, task: Task, request: Any) -> None:
        if _attribute_name(request) != "INPUT_BUF_SIZE":
            raise CardError(*_NOT_SUPPORTED)
        task.buffer_rows = request.value

    def _read(self, task: Task, request: Any) -> _Reply:
        volts = self._card.read(task, request.num_samps_per_chan, request.timeout)
        timed_out = len(volts) < request.num_samps_per_chan
        by_channel = request.fill_mode_raw == FillMode.GROUP_BY_CHANNEL.value
        # A timeout is not an RPC error: it comes with the samples that did arrive.
        return {
            "status": DAQmxErrors.SAMPLES_NOT_YET_AVAILABLE if timed_out else 0,
            "read_array": volts.ravel("F" if by_channel else "C").tolist(),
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
                    upstream.sendall(receive(client))
                if upstream in readable:
                    client.sendall(self.faults.distort(receive(upstream)))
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
