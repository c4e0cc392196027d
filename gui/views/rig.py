"""The Rig view: connecting, each device's state, and moving the beams by hand."""

from collections.abc import Iterator

from ...acquisition.events import Json
from ...config import plan
from ...config.channels import SOURCES, SourceNumber
from ...config.errors import InputError
from ...config.rig import RigSettings
from ...config.units import parse_quantity
from ...drivers.protocols import Identity
from ...reports.plots.series import SOURCE_ROLES
from ..model import wording
from ..model.app import App
from ..panels.base import WIDE, Panel, side_by_side
from ..panels.config import ConfigCard
from ..plots.traces import Traces
from ..widgets.parts import (
    Card,
    Dropdown,
    ElidedLabel,
    Label,
    Switch,
    boxed,
    button,
    column,
    enable,
    row,
    text_field,
)
from ..widgets.table import Cell, TextTable
from ..widgets.theme import px

_ROOM_FOR_CHANNELS = 780
_JOG_STEPS_UM = (0.1, 1.0, 10.0, 100.0)


class RigView(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.config = ConfigCard(app)
        self.connect_button = button("Connect", app.connect_rig, "Nothing moves", "primary")
        self.disconnect_button = button("Disconnect", app.disconnect_rig)
        self.remark = ElidedLabel(tone="muted", size=12)
        self.devices = TextTable("Device", "Model", "State", stretch=1)
        self.arms = {source: ArmCard(app, source) for source in SOURCES}
        beside = self.remark, self.disconnect_button, self.connect_button
        devices = Card("Devices", self.devices, beside=beside)
        self.traces = Traces()
        self._channels = Card("Channels", self.traces, gap=0)
        self._channels.hide()
        arms = row(*((arm, 1) for arm in self.arms.values()), gap=8)
        right = boxed(column((devices, 2), (self._channels, 3), arms))
        self.setLayout(row(side_by_side("rig", (WIDE + 550, WIDE), self.config, right), margin=8))

    def refresh(self) -> None:
        app, state = self.app, self.app.state
        self.config.refresh()
        self._channels.setVisible(self.height() > px(_ROOM_FOR_CHANNELS))
        self.traces.follow(state, app.feed.meter.readout)
        idle = not (app.session or app.connecting or app.letting_go)
        self.connect_button.setEnabled(idle and app.player is None)
        self.disconnect_button.setEnabled(app.session is not None and not app.busy)
        config = app.edited.config
        in_use = app.session.config if app.session else config
        if self.changed("remark", config, in_use, app.connecting):
            outdated = config is not None and in_use is not None and config.rig != in_use.rig
            text = "Reconnect to use the edited rig" if outdated else ""
            self.remark.say("Connecting…" if app.connecting else text, "orange")
        if self.changed("devices", in_use, state.signals, dict(state.devices)):
            self.devices.show_rows(list(self._device_rows(in_use.rig if in_use else None)))
            for source, arm in self.arms.items():
                arm.show_state(state.devices.get(f"stage {source}", {}), state.lit)
        enable(app.can_move, *(arm.controls for arm in self.arms.values()))

    def _device_rows(self, rig: RigSettings | None) -> Iterator[list[Cell]]:
        state = self.app.state
        if signals := state.signals:
            for name, identity in signals.devices.items():
                usual = "ready"
                if name == "digitizer":
                    rate = wording.quantity(signals.rate_hz, "Hz")
                    usual = f"{len(signals.channels)} channels at {rate}"
                described = _describe(state.devices.get(name, {}), usual)
                yield [name, (str(Identity(**identity)), "muted"), described]
        elif rig is not None:
            for slot in rig.slots:
                yield [slot.name, (slot.settings.driver, "muted"), ("not connected", "muted")]


def _describe(state: Json, usual: str) -> Cell:
    if state.get("fault"):
        return "fault: see the log", "red"
    if state.get("moving"):
        return "moving", "blue"
    if state.get("homed") is False:
        return "not homed", "orange"
    if state.get("open", False) is None:
        return "not set yet", "muted"
    if state.get("stage_um") is not None:
        usual = f"homed, at {wording.number(state['stage_um'], '.2f')} µm"
    elif "open" in state:
        usual = "open" if state["open"] else "closed"
    elif "transmission" in state:
        usual = f"passes {state['transmission']:.0%}"
    return f"● {usual}", "green"


class ArmCard(Card):
    """One source's stage and shutter. Lengths are those of the beam at the sorter."""

    def __init__(self, app: App, source: SourceNumber) -> None:
        self._app = app
        self._source: SourceNumber = source
        self.position = Label("–", SOURCE_ROLES[source], 30, bold=True)
        self.step = Dropdown({step_um: f"{step_um:g} µm" for step_um in _JOG_STEPS_UM})
        self.step.show_value(1.0)
        self.left = button("−", lambda: self._jog(-1), "Move the beam down by the step")
        self.right = button("+", lambda: self._jog(1), "Move the beam up by the step")
        self.target = text_field("such as 12.5 µm", self._go)
        self.go = button("Go to", self._go)
        home = plan.Home(sources=(source,), always=True)
        self.home = button("Home", lambda: app.do(home), "Drives the stage to its home switch")
        self.shutter = Switch({False: "Closed", True: "Open"}, "The shutter")
        self.shutter.chosen.connect(self._set_shutter)
        for narrow in (self.left, self.right):
            narrow.setMinimumWidth(px(40))
        self.controls = boxed(
            column(
                row(self.left, (self.step, 1), self.right),
                row(self.target, self.go),
                row(self.shutter, None, self.home),
            )
        )
        plane = ElidedLabel("at the sorter", "muted", 11)
        super().__init__(f"Source {source}", self.position, self.controls, beside=[plane])

    def show_state(self, stage: Json, lit: tuple[int, ...] | None) -> None:
        if (position_um := stage.get("position_um")) is None:
            text = "not homed" if stage.get("homed") is False else "–"
        else:
            text = f"{wording.number(position_um, '.2f')} µm"
        self.position.say("moving…" if stage.get("moving") else text)
        self.shutter.show_value(None if lit is None else self._source in lit)

    def _jog(self, direction: int) -> None:
        self._app.do(plan.Move(source=self._source, by_um=direction * self.step.currentData()))

    def _go(self) -> None:
        try:
            target_um = parse_quantity(self.target.text(), "um")
        except InputError as error:
            self._app.fail(error)
        else:
            self._app.do(plan.Move(source=self._source, to_um=target_um))

    def _set_shutter(self, is_open: bool) -> None:
        lit = self._app.state.lit
        self.shutter.show_value(None if lit is None else self._source in lit)
        opened = {source: source in (lit or ()) for source in SOURCES} | {self._source: is_open}
        self._app.do(plan.Light(sources=tuple(source for source in SOURCES if opened[source])))
