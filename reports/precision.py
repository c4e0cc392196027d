"""How precisely a run's pairs were measured, beside how precisely they could have been."""

import dataclasses
import functools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..acquisition.events import Connected
from ..acquisition.storage.recording import Recording
from ..acquisition.storage.scenes import SceneRecord
from ..analysis.calibration import Calibration
from ..analysis.calibration.ageing import Timing
from ..analysis.curves import SceneParameters
from ..analysis.discrimination import Discriminator
from ..analysis.planning.bounds import NO_PHOTON_NUMBER, Bounds, bounds, photons_per_sample
from ..analysis.planning.noise import SampleNoise
from ..analysis.planning.sweep import SweepCell, SweepSetting, setting_of, summary, tabulate
from ..config.analysis import AnalysisSettings
from ..config.channels import POWER
from ..config.errors import InputError, suggest
from ..config.problems import validate
from .plots.precision import error_against_light, error_against_separation, error_over_bound

if TYPE_CHECKING:
    import pandas

    from .figure import Figure

_PANELS = error_against_separation, error_against_light, error_over_bound
_BOUND_COLUMNS = [name if name == "photons" else f"bound_{name}" for name in Bounds._fields]


@dataclasses.dataclass(frozen=True, repr=False)
class Precision:
    cells: Sequence[SweepCell]
    bounds: Mapping[SweepSetting, Bounds]
    simulated: bool

    @classmethod
    def of(
        cls,
        scenes: Iterable[tuple[SceneRecord, Connected]],
        known: Mapping[SweepSetting, Bounds] | None = None,
        **changes: Any,
    ) -> Self:
        """A cell's bounds are those of its middle scene, unless they are `known` already."""
        filed = [(scene, signals, scene.to_json()) for scene, signals in scenes if scene.outcome]
        cells, found = tabulate(result for *_, result in filed), dict(known or {})
        examples: dict[SweepSetting | None, list[tuple[SceneRecord, Connected]]] = {}
        for scene, signals, result in filed:
            if result.get("commanded") and scene.calibration:
                examples.setdefault(setting_of(result), []).append((scene, signals))
        for cell in cells:
            if cell.setting and cell.setting not in found and (own := examples.get(cell.setting)):
                found[cell.setting] = _bounds(
                    cell.setting, cell.samples, *own[len(own) // 2], changes
                )
        simulated = any(signals.simulated or each.get("simulated") for _, signals, each in filed)
        return cls(cells, found, simulated)

    @property
    def note(self) -> str:
        """Why two of the bounds are left out, if they are."""
        return NO_PHOTON_NUMBER * any(math.isnan(each.photons) for each in self.bounds.values())

    def where(self, **values: Any) -> Self:
        """Only the cells with these values, as in `where(q=0.5)`, and the controls."""
        for name in values.keys() - SweepSetting._fields:
            raise InputError(f"a cell has no '{name}'; {suggest(name, SweepSetting._fields)}")
        cells = [
            c for c in self.cells if not c.setting or c.setting._replace(**values) == c.setting
        ]
        return dataclasses.replace(self, cells=cells)

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for cell in self.cells:
            least = cell.setting and self.bounds.get(cell.setting)
            named = dict(zip(_BOUND_COLUMNS, least or (), strict=False))
            rows.append({"sources": 2 if cell.setting else 1} | cell.to_json() | named)
        return rows

    def to_frame(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.rows()).assign(simulated=self.simulated)

    def figure(self) -> "Figure":
        """Its numbers are the rows of `to_frame`."""
        from .figure import Figure

        figure = Figure("precision", "Error of the separation", self.simulated)
        plots = [plot(self.cells, self.bounds) for plot in _PANELS]
        figure.draw_column([plot for plot in plots if plot.shown] or plots[:1])
        figure.rows = self.rows()
        return figure

    def __repr__(self) -> str:
        return "\n".join(
            filter(None, ["simulated" * self.simulated, summary(self.cells), self.note])
        )


def precision(
    *runs: str | Path | Recording,
    wavelength: str | None = None,
    volts_per_watt: float | None = None,
) -> Precision:
    """Of the scenes of one run, or of several pooled. The keywords stand in for `analysis` keys."""
    recordings = [run if isinstance(run, Recording) else Recording(run) for run in runs]
    # A resumed run holds the earlier one's scenes too.
    resumed = {earlier.run.run_id for each in recordings for earlier in each.earlier_runs()}
    counted = {each.run.run_id: each for each in recordings if each.run.run_id not in resumed}
    given = {"wavelength": wavelength, "volts_per_watt": volts_per_watt}
    found = Precision.of(
        ((scene, each.signals) for each in counted.values() for scene in each.scenes),
        **{key: value for key, value in given.items() if value is not None},
    )
    if not found.cells:
        names = ", ".join(str(each.folder) for each in recordings) or "no run was named"
        raise InputError(f"{names}: there is no finished scene of a 'scene' or 'sweep' step")
    return found


def _bounds(
    setting: SweepSetting,
    samples: float,
    scene: SceneRecord,
    signals: Connected,
    changes: Mapping[str, Any],
) -> Bounds:
    assert scene.calibration is not None
    rate_hz, typed = signals.rate_hz, json.dumps(scene.analysis | dict(changes))
    discriminator, noise = _rig(scene.calibration.calibration, typed, signals.all_channels, rate_hz)
    spans_s = [(part.start / rate_hz, part.end / rate_hz) for part in scene.parts.values()]
    result = scene.to_json()
    age_s = result["calibration_age_s"]
    timing = scene.calibration.timing(spans_s) if spans_s else Timing.at(age_s, samples / rate_hz)

    centroid_um = setting.centroid_um + result["commanded"].get("centred_by_um", 0.0)
    pair = SceneParameters(centroid_um, setting.separation_um, setting.q)
    settings, metered = discriminator.settings, POWER in signals.slow_channels
    photons = photons_per_sample(discriminator.calibration, settings, rate_hz, metered)
    model = discriminator.model.robust.at(timing)
    return bounds(
        model, noise, settings, pair, setting.power, samples, photons * setting.power * samples
    )


@functools.lru_cache(maxsize=2)
def _rig(
    calibration: Calibration, analysis: str, channels: tuple[str, ...], rate_hz: float
) -> tuple[Discriminator, SampleNoise]:
    settings = validate(AnalysisSettings, json.loads(analysis), at=("analysis",))
    discriminator = Discriminator(calibration.for_bins(1 / rate_hz), settings, channels)
    robust = discriminator.model.robust
    return discriminator, SampleNoise(discriminator.calibration, robust.channels, rate_hz)
