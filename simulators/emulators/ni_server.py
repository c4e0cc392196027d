"""NI's gRPC device service for one emulated card, as the unmodified nidaqmx package calls it."""

import functools
import re
import select
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import grpc
from nidaqmx._stubs import nidaqmx_pb2
from nidaqmx.constants import ChannelType, FillMode, TaskMode, UsageTypeAI
from nidaqmx.error_codes import DAQmxErrors, DAQmxWarnings

from .faults import LINK_FAULTS
from .ni_card import Card, CardError, Task
from .ni_wiring import Wiring
from .server import LOOPBACK, TICK_S, Emulator, receive

_Reply = dict[str, Any]

_SERVICE = nidaqmx_pb2.DESCRIPTOR.services_by_name["NiDAQmx"]
_WORKERS = 16
_CHANNEL_TYPES = {
    "ai": ChannelType.ANALOG_INPUT,
    "ao": ChannelType.ANALOG_OUTPUT,
    "ctr": ChannelType.COUNTER_INPUT,
    "port": ChannelType.DIGITAL_OUTPUT,
}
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
            "StopTask": lambda task, _: card.stop(task),
            "IsTaskDone": lambda task, _: {"is_task_done": not task.running},
            "TaskControl": self._control,
            "CreateAIVoltageChan": lambda task, asked: card.add_input(
                task,
                asked.physical_channel,
                asked.terminal_config_raw,
                max(abs(asked.min_val), abs(asked.max_val)),
            ),
            "CreateDOChan": lambda task, asked: card.add_line(task, asked.lines),
            "CreateAOVoltageChan": lambda task, asked: card.add_output(
                task, asked.physical_channel, asked.min_val, asked.max_val
            ),
            "CreateCICountEdgesChan": lambda task, asked: card.add_counter(task, asked.counter),
            "CfgSampClkTiming": lambda task, asked: card.set_clock(
                task, asked.rate, asked.source, asked.samps_per_chan
            ),
            "SetBufferAttributeUInt32": self._set,
            "SetTimingAttributeDouble": self._set,
            "SetChanAttributeString": self._set,
            "ReadAnalogF64": self._read,
            "ReadCounterU32Ex": self._read,
            "WriteAnalogScalarF64": lambda task, asked: card.write_output(task, asked.value),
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
            return response(**self._reply(name, request) or {})
        except CardError as error:
            metadata = [("ni-error", str(error.code.value))]
            if name.startswith("Read"):
                metadata.append(("ni-samps-per-chan-read", "0"))
            context.set_trailing_metadata(tuple(metadata))
            context.abort(grpc.StatusCode.UNKNOWN, str(error))

    def _reply(self, name: str, request: Any) -> _Reply | None:
        card = self._card
        if name == "CreateTask":
            is_new = request.session_name not in card.tasks
            task = card.create_task(request.session_name)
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
            card.terminal(request.device_name)
            described = {"PRODUCT_TYPE": card.model, "SERIAL_NUM": card.serial}
            return {"IS_SIMULATED": True} | (described if card.answers_device_queries else {})
        if _attribute_name(request) == "NAME":  # known even when the card has gone
            return {"NAME": request.task.name}
        task = card.task(request.task.name)
        if name.startswith("GetChan"):
            kind = next(kind for prefix, kind in _CHANNEL_TYPES.items() if task.uses(prefix))
            known = {"CHAN_TYPE": kind.value, "AI_MEAS_TYPE": UsageTypeAI.VOLTAGE.value}
            wired = task.inputs.get(request.channel)
            return known | ({"AI_MAX": wired.range_v} if wired else {})
        return {
            **dict.fromkeys(["CHANNELS", "CHANNELS_TO_READ"], ", ".join(task.channels)),
            "NUM_CHANS": len(task.channels),
            "SAMP_CLK_RATE": task.rate_hz,
            "AI_CONV_RATE": task.convert_rate_hz,
            "INPUT_BUF_SIZE": task.buffer_rows,
            "AVAIL_SAMP_PER_CHAN": card.available(task),
        }

    def _control(self, task: Task, request: Any) -> _Reply:
        if request.action_raw == TaskMode.TASK_RESERVE.value:
            self._card.reserve(task)
        warns = request.action_raw == TaskMode.TASK_VERIFY.value and task.too_fast_to_settle
        return {"status": warns * DAQmxWarnings.RATE_VIOLATES_SETTLING_TIME}

    def _set(self, task: Task, request: Any) -> None:
        match _attribute_name(request):
            case "INPUT_BUF_SIZE":
                task.buffer_rows = request.value
            case "AI_CONV_RATE":
                self._card.set_convert_rate(task, request.value)
            case "CI_COUNT_EDGES_TERM":
                self._card.set_counted_pin(task, request.value)
            case _:
                raise CardError(*_NOT_SUPPORTED)

    def _read(self, task: Task, request: Any) -> _Reply:
        samples = self._card.read(task, request.num_samps_per_chan, request.timeout)
        timed_out = len(samples) < request.num_samps_per_chan
        by_channel = request.fill_mode_raw == FillMode.GROUP_BY_CHANNEL.value
        # A timeout is not an RPC error: it comes with the samples that did arrive.
        return {
            "status": DAQmxErrors.SAMPLES_NOT_YET_AVAILABLE if timed_out else 0,
            "read_array": samples.ravel("F" if by_channel else "C").tolist(),
            "samps_per_chan_read": len(samples),
        }

    def _write(self, task: Task, request: Any) -> _Reply:
        self._card.write_lines(task, request.write_array)
        return {"samps_per_chan_written": 1}

    def _read_back(self, task: Task, request: Any) -> _Reply:
        levels = bytes(self._card.levels.get(line, False) for line in task.resources)
        return {"read_array": levels, "samps_per_chan_read": 1, "num_bytes_per_samp": 1}


class NiEmulator(Emulator):
    """Clients reach the gRPC server through a relay, which is where the link's faults happen."""

    model = "USB-6363"
    fault_kinds = (*LINK_FAULTS, "overflow", "over_range")

    def __init__(self, wiring: Wiring) -> None:
        super().__init__()
        self.card = Card(wiring, self.faults)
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
        client.close()
        self._upstreams.pop(client).close()

    def _hang_up(self) -> None:
        for client in list(self._upstreams):
            self._drop(client)
