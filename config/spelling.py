"""Values as people type them: any letter case, a decimal comma."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

from .errors import InputError, suggest

_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def with_decimal_point(number: str) -> str:
    """'0,5' as '0.5'. Other text is left alone, and '1,500' is refused."""
    if _THOUSANDS_OR_DECIMAL.fullmatch(number):
        whole, decimal = number.replace(",", ""), number.replace(",", ".")
        raise InputError(f"'{number}' is ambiguous; write {whole} or {decimal}")
    return number.replace(",", ".") if _COMMA_NUMBER.fullmatch(number) else number


def respell(value: Any, annotation: Any) -> Any:
    """A typed value in the spelling that `annotation` expects. Nested models do their own."""
    options = _alternatives(annotation)
    containers = [get_args(option) for option in options if get_origin(option) is not Literal]
    inner = next(filter(None, containers), None)
    if inner and isinstance(value, list):
        return [respell(item, inner[0]) for item in value]
    if inner and isinstance(value, dict) and len(inner) == 2:
        return {respell(key, inner[0]): respell(item, inner[1]) for key, item in value.items()}
    if value is None and (options == [str] or get_origin(annotation) is dict):
        return "" if options == [str] else {}
    if value is None or isinstance(value, list | dict):
        return value

    choices = [c for option in options if get_origin(option) is Literal for c in get_args(option)]
    for choice in choices:
        if str(choice).casefold() == str(value).casefold():
            return choice
    if choices and all(get_origin(option) is Literal or option is type(None) for option in options):
        raise InputError(f"'{value}' is not known; {suggest(str(value), map(str, choices))}")
    if (float in options or int in options) and isinstance(value, bool) and bool not in options:
        raise InputError(f"'{str(value).lower()}' is not a number")
    if float in options and str not in options and isinstance(value, str):
        return with_decimal_point(value)
    return value


def _alternatives(annotation: Any) -> list[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        return _alternatives(get_args(annotation)[0])
    if origin in (None, Literal, tuple, list, dict):
        return [annotation]
    return [option for member in get_args(annotation) for option in _alternatives(member)]
