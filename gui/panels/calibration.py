"""The calibration in force: its grade, and loading, saving and comparing it."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...acquisition.wording import age_text
from ...config.errors import InputError
from ..model import wording
from ..model.app import App
from ..model.reach import reach_text
from ..widgets.facts import Fact, Facts
from ..widgets.parts import Card, ElidedLabel, badge, button, enable, row
from .base import Panel

if TYPE_CHECKING:
    from ...analysis.calibration import Calibration
    from ...analysis.planning.reach import Reach

_GRADE_ROLES = {"poor": "red", "fair": "orange", "good": "green"}
_NONE_YET = Fact("None yet", "Start a scan, or load one.")
_SCANNING = Fact("Preview", "The full fit and its grade follow the last point.")
_FILES = "Calibrations, scan tables and runs (*.json *.csv *.tsv *.txt *.h5);;All files (*)"


class CalibrationCard(Panel):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.earlier: Calibration | None = None
        self.grade, self.age = badge("", "green"), ElidedLabel(tone="muted", size=12)
        self.facts = Facts()
        self.load = button("Load…", self._load, "A saved calibration, a scan table or a run")
        self.save = button("Save…", self._save)
        self.compare = button("", self._compare, "Draws an earlier calibration, dashed")
        actions = row(self.load, self.save, self.compare)
        self.setLayout(row(Card("Calibration", self.facts, actions, beside=[self.age, self.grade])))

    def refresh(self) -> None:
        state = self.app.state
        calibration = None if state.scan_points else state.calibration
        enable(self.app.can_start or self.app.player, self.load)
        enable(calibration, self.save, self.compare)
        self.age.say(age_text(state.calibration_age_s) if calibration else "")
        reach = calibration and self.app.reach.of(state)
        if not self.changed("grade", calibration, bool(state.scan_points), self.earlier, reach):
            return
        self.compare.setText("Compare…" if self.earlier is None else "Hide earlier")
        self.grade.setVisible(calibration is not None)
        if calibration is None:
            self.facts.show_facts([_SCANNING if state.scan_points else _NONE_YET])
        else:
            self.facts.show_facts(self._facts(calibration, reach))
            self.grade.say(calibration.grade.level.upper(), _GRADE_ROLES[calibration.grade.level])

    def _facts(self, calibration: "Calibration", reach: "Reach | None") -> list[Fact]:
        facts = [
            Fact(f"{check.name.capitalize()}: {level}", check.text, role)
            for level, role in _GRADE_ROLES.items()
            for check in calibration.grade.checks
            if check.level == level
        ]
        # The offset between the sources' frames is wanted at a glance, whatever its grade.
        facts.sort(key=lambda fact: fact.role == "green" and not fact.name.startswith("Frame"))
        facts = [*_reach_facts(reach), *facts]
        if (earlier := self.earlier) is not None:
            nulls, widths = (
                " and ".join(wording.number(a - b, "+.2f") for a, b in zip(now, then, strict=True))
                for now, then in (
                    (calibration.nulls_um, earlier.nulls_um),
                    (calibration.widths_um, earlier.widths_um),
                )
            )
            text = f"The nulls have moved by {nulls} µm, and the widths changed by {widths} µm."
            facts.insert(0, Fact(f"Since {earlier.info.origin or 'the earlier one'}", text, "blue"))
        return [*facts, Fact("Rayleigh limit", f"{calibration.rayleigh_limit_um:.1f} µm")]

    def _load(self) -> None:
        self.with_file(
            ("Load a calibration", _FILES, self.app.output.folder), _read, self.app.set_calibration
        )

    def _compare(self) -> None:
        current = self.app.state.calibration
        if self.earlier is not None or current is None:
            self.earlier = None
            return

        def comparable(path: Path) -> "Calibration":
            earlier = _read(path)
            if earlier.scan.unit != current.scan.unit:
                raise InputError(f"{path}: is in {earlier.scan.unit}, not {current.scan.unit}")
            return earlier

        dialog = "Compare with", _FILES, self.app.output.folder
        self.with_file(dialog, comparable, lambda found: setattr(self, "earlier", found))

    def _save(self) -> None:
        app, calibration = self.app, self.app.state.calibration

        def write(path: Path) -> Path:
            from ...acquisition.storage.calibrations import save_calibration

            assert calibration is not None
            return save_calibration(calibration, path)

        dialog = "Save as a new file", "Calibrations (*.json)", Path("calibration.json")
        self.with_file(dialog, write, lambda saved: app.say(f"saved {saved}"), save=True)


def _reach_facts(reach: "Reach | None") -> list[Fact]:
    if reach is None:
        return []
    text = f"{reach_text(reach.unreferenced_um)} without references, for an equal pair in 1 s. "
    advice = reach.advice or "Neither references nor a new scan would gain much."
    return [Fact("Reach today", wording.sentence(text) + advice, "blue")]


def _read(path: Path) -> "Calibration":
    from ...acquisition.storage.calibrations import load_calibration

    calibration = load_calibration(path)
    _ = calibration.grade  # worked out here, rather than on the GUI thread
    return calibration
