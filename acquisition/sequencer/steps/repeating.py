"""The step that repeats others, a number of times or until a time of day."""

import datetime
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ....config import plan
from ...events import Finding
from ..controls import Controls
from ..points import Point, StepContext, Yield, durations_s, points_of


@points_of.register
def repeat(step: plan.Repeat, context: StepContext) -> Iterator[Point]:
    """Only the first round is laid out beforehand; each of the others follows from the last."""
    first, began_s = _round(step, context, 1), 0.0
    round_s = sum(durations_s(first, context.rig))
    period_s = max(step.every_s, round_s, plan.SHORTEST_S)
    idle_s = period_s - round_s + sum(point.idle_s for point in first)
    now, ends_key = datetime.datetime.now().astimezone(), f"{context.key}/ends"
    left_s = (step.end_after(now) - now).total_seconds() if step.until else math.inf
    expected = round(min(step.times or math.inf, left_s // period_s + 1))
    if any(point.extra_s is None for point in first):
        context.refuse("a step that lasts until it is stopped cannot be repeated", "steps")

    def fix_the_end(controls: Controls) -> Finding:
        end = step.end_after(controls.now)
        summary = f"repeating until {end:%A %H:%M}"
        return Finding(step="repeat", summary=summary, values={"ends": end.isoformat()})

    def begin(controls: Controls) -> None:
        nonlocal began_s
        began_s = controls.rig.clock.now_s()

    def rest_from(number: int) -> Point:
        left = max(0, expected - number + 1)
        return Point(
            "between rounds", partial(go_on, number), extra_s=left * period_s, idle_s=left * idle_s
        )

    def go_on(number: int, controls: Controls) -> list[Point]:
        if number > (step.times or math.inf):
            return []
        if not controls.began_earlier(f"{context.key}/{number}"):
            wait_s = max(0.0, began_s + step.every_s - controls.rig.clock.now_s())
            if isinstance(fixed := controls.outcomes.get(ends_key), Finding):
                end = datetime.datetime.fromisoformat(fixed.values["ends"])
                if (end - controls.now).total_seconds() <= wait_s:
                    return []
            controls.rest(max(wait_s, plan.SHORTEST_S))
        begin(controls)
        return [*_round(step, context, number), rest_from(number + 1)]

    if step.until:
        yield Point("repeating", fix_the_end, key=ends_key)
    yield from (Point("repeating", begin), *first, rest_from(2))


def _round(step: plan.Repeat, context: StepContext, number: int) -> list[Point]:
    inside = replace(context.within(number), rounds=(*context.rounds, number))
    following = f"{context.key}/{number + 1}"

    def unless_passed(point: Point, controls: Controls) -> Yield:
        """A resumed run does not wait or ask again in a round that it had left behind."""
        return None if controls.began_earlier(following) else point.action(controls)

    return [
        replace(point, action=partial(unless_passed, point)) if point.only_waits else point
        for each, its_context in inside.steps(step.steps)
        for point in points_of(each, its_context)
    ]
