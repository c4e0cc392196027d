"""Offers what `centre` and `scale` have found for the config, and puts it there."""

from ...acquisition.events import Json
from ...config.errors import InputError
from .app import App
from .edited_config import replace_file


class Adopter:
    """Findings gather in one offer until it is answered."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._found: dict[tuple[int, str], object] = {}

    def offer_news(self) -> None:
        news: list[Json] = self._app.live.state.to_adopt
        if not news:
            return
        for each in news:
            self._found |= {(each["source"], k): v for k, v in each.items() if k != "source"}
        news.clear()
        answers = {"Adopt": self._adopt, "Dismiss": self._found.clear}
        self._app.asked.emit(
            f"{self._in_words()}. Put that into the config ({self._app.edited.name})?", answers
        )

    def _in_words(self) -> str:
        said = (f"source {s}'s {key} is {value}" for (s, key), value in sorted(self._found.items()))
        return ", and ".join(said).replace(" um", " µm")

    def _adopt(self) -> None:
        """The file is saved too, unless that would save other changes with it."""
        app, words = self._app, self._in_words()
        edited, path = app.edited, None if app.edited.modified else app.edited.own_path
        found, self._found = self._found, {}
        try:
            for (source, key), value in found.items():
                edited = edited.with_source_value(source, key, value)
            app.edited = edited
            if path:
                replace_file(path, edited.text)
                edited.saved_text = edited.text
        except InputError as error:
            app.fail(error)
            return
        where = (
            f"saved {path}" if path else f"changed {edited.name} in the editor, and did not save it"
        )
        app.say(f"{where}: {words}. Reconnect to use that, and scan again.", "note")
