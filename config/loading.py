"""Finding, reading and writing config files."""

from pathlib import Path

from .analysis import AnalysisSettings
from .base import Settings
from .document import Document, to_yaml
from .errors import InputError, suggest
from .problems import validate
from .run import RunConfig

_BUNDLED = Path(__file__).with_name("examples")


class _AnalysisOnly(Settings):
    analysis: AnalysisSettings = AnalysisSettings()


def bundled_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}


def find_config(path_or_name: str | Path) -> Path:
    """An existing file, or else the bundled config of that name."""
    path, bundled = Path(path_or_name).expanduser(), bundled_configs()
    if path.is_file():
        return path
    if str(path_or_name) in bundled:
        return bundled[str(path_or_name)]
    if path.is_dir():
        raise InputError(f"{path}: is a folder, not a config file")
    nearby = [str(other) for other in path.parent.glob("*.y*ml")]
    raise InputError(f"{path}: no such config; {suggest(str(path), [*bundled, *nearby])}")


def parse_config(document: Document, folder: Path) -> RunConfig:
    """The config in a document whose relative paths start at `folder`."""
    with document.locating():
        config = validate(RunConfig, document.values)
    if config.plan.calibration is None:
        return config
    return config.with_plan(calibration=(folder / config.plan.calibration.expanduser()).resolve())


def load_config(path_or_name: str | Path) -> RunConfig:
    path = find_config(path_or_name)
    return parse_config(Document.read(path), path.parent)


def load_analysis_settings(path_or_name: str | Path) -> AnalysisSettings:
    """The `analysis` block of a whole config, or of a file that has nothing else."""
    document = Document.read(find_config(path_or_name))
    keys = {key.casefold() for key in document.values} if isinstance(document.values, dict) else ()
    with document.locating():
        return validate(RunConfig if "rig" in keys else _AnalysisOnly, document.values).analysis


def config_to_yaml(config: RunConfig) -> str:
    """The config as a file, less the keys that have their default values."""
    values = config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    written_steps = values.get("plan", {}).get("steps", [])
    for index, step in enumerate(config.plan.steps):
        written_steps[index] = {"step": step.step} | written_steps[index]
    return to_yaml(values)
