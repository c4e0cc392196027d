"""What a first contact found: in words, and as corrections to the config."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...config.channels import SOURCES, SourceNumber
from ...config.files import new_folder, write_new
from ...config.loading import config_to_yaml
from ...config.problems import validate
from ...config.run import RunConfig
from ..events import Finding

_ATTENUATOR_TOLERANCE = 0.1
_PAGE_WIDTH = 100


class Remark(NamedTuple):
    mistake: bool
    text: str


class Findings:
    """A remark replaces an earlier one on its subject, so a point may be repeated."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self._remarks: dict[str, Remark] = {}
        self._changes: dict[tuple[str, ...], Any] = {}
        self._crossed: set[SourceNumber] = set()
        self._settle_s = config.rig.settle_s

    @property
    def mistakes(self) -> list[str]:
        return [subject for subject, remark in self._remarks.items() if remark.mistake]

    def _say(self, subject: str, text: str, mistake: object = False, fix: str = "") -> None:
        self._remarks[subject] = Remark(bool(mistake), f"{text} {fix}" if mistake and fix else text)

    def shutter(self, source: SourceNumber, works: bool, inverted: bool) -> None:
        if not works:
            advice = "Check its cable and its blade, and that its laser is on."
            self._say(f"shutter {source}", "It does not change the light.", True, advice)
        elif inverted:
            advice = "Reverse it at its controller."
            shutter = self._config.rig.source(source).shutter
            level = _folded(shutter.options).get("open_level")
            if level or shutter.driver.casefold() == "nidaq_ttl":
                other = "high" if str(level).casefold() == "low" else "low"
                self._changes[f"source_{source}", "shutter", "options", "open_level"] = other
                advice = f"Its `open_level` is corrected to {other}."
            text = "It opens when told to close, so its beam is on now that the run has ended."
            self._say(f"polarity of shutter {source}", text, True, advice)
        else:
            self._say(f"shutter {source}", "It blocks a beam when closed.")

    def leak(self, source: SourceNumber, share: float) -> None:
        text = f"It passes {share:.1%} of its beam when closed."
        self._say(f"leak of shutter {source}", text, True, "Centre its blade on the beam.")

    def stage(self, stage: SourceNumber, beams: Sequence[SourceNumber]) -> None:
        if len(beams) != 1:
            text = "It moves both beams." if beams else "It moves neither beam."
            self._say(f"stage {stage}", text, True, "Check that it is the right device and axis.")
            return
        self._say(f"stage {stage}", f"It moves the beam that shutter {beams[0]} blocks.")
        if beams[0] != stage:
            self._crossed.add(stage)
            text = "Each shutter stands in the other stage's beam."
            self._say("order of the shutters", text, True, "They are exchanged in the correction.")

    def attenuator(self, source: SourceNumber, asked: float, passed: float) -> None:
        text = f"Set to {asked:.0%}, it leaves {passed:.0%} of stage {source}'s beam."
        wrong = abs(passed - asked) > _ATTENUATOR_TOLERANCE
        self._say(f"attenuator {source}", text, wrong, "Check its table, and which beam it is in.")

    def too_short(self, stage: SourceNumber) -> None:
        text = "Its beam does not cross the whole sorter within `travel`, or `zero` is far off."
        self._say(f"reach of stage {stage}", f"{text} It could not be used to check the rest.")

    def inputs(self, carried: Mapping[str, str | None]) -> None:
        options = _folded(self._config.rig.digitizer.options)
        tables = {key: options[key] for key in ("channels", "counters") if key in options}
        wires = {
            name.casefold(): (key, wire)
            for key, table in tables.items()
            for name, wire in (table.items() if isinstance(table, dict) else ())
        }
        # A signal that no input carries takes the input that is left over.
        absent = (name for name in carried if name not in carried.values())
        for wired, name in carried.items():
            if name == wired:
                continue
            belongs = name or next(absent)
            if correctable := {wired.casefold(), belongs.casefold()} <= set(wires):
                key, wire = wires[wired.casefold()]
                self._changes["digitizer", "options", key, belongs] = wire
            if name is None:
                text = f"It does not behave as {belongs} should, nor as any other signal."
                self._say(f"input {wired}", text, True, "Check its fibre, amplifier and cable.")
            else:
                advice = "It is renamed in the correction." if correctable else "Move its cable."
                self._say(f"input {wired}", f"It carries {name}.", True, advice)
        if right := [wired for wired, name in carried.items() if name == wired]:
            text = "A move in x cannot tell two y ports apart, nor two totals of the light."
            self._say("inputs", f"These behave as their names say: {', '.join(right)}. {text}")

    def ranges(self, used: Mapping[str, float], clipped: Collection[str]) -> None:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in used.items())
        self._say("ranges", f"Over a usual scan, one source uses this much of each: {shares}.")
        for name in clipped:
            advice = "Lower its amplifier's gain, or raise its `range`."
            self._say(f"range of {name}", "It clips within a usual scan.", True, advice)

    def ghosts(self, share: float) -> None:
        text = "If the amplifiers are alike, the ghost of each input in the next is at most"
        self._say("ghosts", f"{text} {share:.1e}. A calibration takes it in, as it does crosstalk.")

    def mains(self, mains_hz: float, name: str, hum_v: float, noise_v: float, loud: bool) -> None:
        text = f"{name} has {1e3 * hum_v:.2g} mV at {mains_hz:g} Hz, and {1e3 * noise_v:.2g} mV of"
        advice = "Look for a ground loop; use `terminal: nrse` or `differential`."
        self._say("mains pick-up", f"{text} other noise. No input is worse.", loud, advice)

    def frame(
        self,
        stage: SourceNumber,
        sign: int,
        stretch: float,
        off_scale: bool,
        centre_um: float,
        off_centre: bool,
    ) -> None:
        """A `sign` of 0 says that the direction is unknown."""
        arm, key = self._config.rig.source(stage), f"source_{stage}"
        text = {
            1: "Its beam moves the right way.",
            -1: "Its beam moves against the other.",
            0: "It could not be compared with the other stage's.",
        }[sign]
        advice = "The sign of `beam_per_stage` is changed."
        self._say(f"direction of stage {stage}", text, sign < 0, advice)
        scale = abs(arm.beam_per_stage)
        text = f"`beam_per_stage` measures {scale * stretch:.3f} in size, and is {scale:g}."
        self._say(f"scale of stage {stage}", text, off_scale, "It is corrected.")
        if off_scale or sign < 0:
            measured = arm.beam_per_stage * (sign or 1) * (stretch if off_scale else 1)
            self._changes[key, "beam_per_stage"] = round(measured, 4)
        zero = f"{arm.stage_um(centre_um):.0f} um"
        text = f"Its beam is on the axis near {zero}, and `zero` is {arm.zero_um:.0f} um."
        self._say(f"zero of stage {stage}", text, off_centre, "It is corrected roughly.")
        if off_centre:
            self._changes[key, "zero"] = zero

    def settling(self, stage: SourceNumber, settled_s: float, margin: float) -> None:
        allowed_s = self._config.rig.settle_s
        text = f"Its beam settles {settled_s:.2f} s after a move, and `settle` is {allowed_s:g} s."
        self._say(f"settling of stage {stage}", text, settled_s > allowed_s, "It is lengthened.")
        if settled_s > allowed_s:
            self._settle_s = max(self._settle_s, margin * settled_s)
            self._changes["settle",] = f"{self._settle_s:.2f} s"

    def corrected(self) -> RunConfig:
        values = self._config.as_typed()
        for place, value in self._changes.items():
            within = values["rig"]
            for key in place[:-1]:
                within = within[_as_spelt(key, within)]
            within[_as_spelt(place[-1], within)] = value
        if self._crossed:
            first, second = (values["rig"][f"source_{source}"] for source in SOURCES)
            first["shutter"], second["shutter"] = second["shutter"], first["shutter"]
        steps = [step for step in values["plan"]["steps"] if step["step"] != "first_contact"]
        return validate(RunConfig, values | {"plan": values["plan"] | {"steps": steps}})

    def save(self, run_folder: str, simulated: bool) -> Finding:
        folder = new_folder(Path(run_folder, "first-contact"))
        lines = [f"First contact with {self._config.rig.name}{' (simulated)' * simulated}"]
        for heading, mistaken in (("To put right", True), ("Found", False)):
            said = [f"- {s}: {r.text}" for s, r in self._remarks.items() if r.mistake == mistaken]
            lines += ["", heading, *(said or ["- nothing"])]
        wrapped = [textwrap.fill(line, _PAGE_WIDTH, subsequent_indent="  ") for line in lines]
        write_new(folder / "findings.txt", "\n".join(wrapped) + "\n")
        write_new(folder / "corrected.yaml", config_to_yaml(self.corrected()))
        told = [f"{subject}: {self._remarks[subject].text}" for subject in self.mistakes]
        told.append(f"findings.txt and corrected.yaml are in {folder}")
        heading = f"first contact: {len(self.mistakes) or 'nothing'} to put right"
        values = {"findings": {s: remark._asdict() for s, remark in self._remarks.items()}}
        return Finding(step="first_contact", summary="\n".join([heading, *told]), values=values)


def _folded(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key.casefold(): value for key, value in options.items()}


def _as_spelt(key: str, within: Mapping[str, Any]) -> str:
    return next((typed for typed in within if typed.casefold() == key.casefold()), key)
