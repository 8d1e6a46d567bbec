"""Lets functions share keyword options, which a TypedDict states once.

The TypedDict gives each option's type, its `Default`, and its meaning under "Attributes:". A
function declares `**options: Unpack[TheOptions]`, which editors and LightningCLI understand.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Default:
    """Gives an option its default, as in `seed: Annotated[int, Default(0)]`."""

    value: Any


def unpacks_options(**own_defaults: Any) -> Callable[[Function], Function]:
    """Make the keys of `**options: Unpack[...]` behave as keyword parameters do.

    The function gets every option that has a default, an unknown option raises a TypeError, and
    `inspect.signature` lists the options.

    Args:
        own_defaults: The defaults in which this function differs from the TypedDict.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, options = signature.parameters.values()
        defaults = {}
        for name, hint in get_args(options.annotation)[0].__annotations__.items():
            if get_origin(hint) is Annotated:
                hint, default = get_args(hint)
                defaults[name] = own_defaults.get(name, default.value)
            shown, kind = defaults.get(name, ...), inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=shown, annotation=hint))
        names = {parameter.name for parameter in parameters}

        @functools.wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            if unknown := [name for name in given if name not in names]:
                problem = f"got an unexpected keyword argument {unknown[0]!r}"
                raise TypeError(f"{function.__qualname__}() {problem}")
            return function(*arguments, **defaults | given)

        vars(checked)["__signature__"] = signature.replace(parameters=parameters)
        return cast(Function, checked)

    return decorate


def options_of(kind: type, options: Mapping[str, Any]) -> Any:
    """Return those of the options that the TypedDict `kind` has."""
    return {name: value for name, value in options.items() if name in kind.__annotations__}
