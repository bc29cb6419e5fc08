"""What commands have in common: their server, their form of output, and their exit codes."""

import atexit
import gc
import inspect
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperGroup

from texcost.cli.terminal import plain, say
from texcost.errors import InvalidInput

if TYPE_CHECKING:
    from texcost.client import Client

T = TypeVar("T")

FAILED = 1
PARTLY_DONE = 3
"""Some files were used and some were not. 2 is a wrong command line."""
INTERRUPTED = 130

Frame = Annotated[int | None, typer.Option(min=0, help="Which page or frame of each file to use, from 0.")]
Costs = Annotated[str | None, typer.Option(help="A stored cost matrix's name, or a JSON or CSV file.")]
Colour = Annotated[str | None, typer.Option(metavar="auto|gray|colour", help="Whether colour is used.")]
IntensityRange = Annotated[
    tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="The values that become 0 and 255.")
]
Descriptors = Annotated[
    list[str] | None,
    typer.Option("--descriptor", "-d", help="A name, or a JSON object of options. Repeat it for several."),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@dataclass(frozen=True)
class Session:
    url: Annotated[
        str | None,
        typer.Option(help="Default: TEXCOST_URL, or http://127.0.0.1:8000."),
    ] = None
    key: Annotated[
        str | None,
        typer.Option(help="Default: TEXCOST_API_KEY, or a local server's own."),
    ] = None
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False

    @cached_property
    def client(self) -> "Client":
        from texcost.client import Client

        return Client(self.url, self.key)

    def show(self, result: T, lines: Callable[[T], Iterable[str]]) -> None:
        if self.as_json:
            from pydantic_core import to_jsonable_python

            print(json.dumps(to_jsonable_python(result), indent=2))
        else:
            say(*lines(result))

    def done(self, sentence: str, **facts: object) -> None:
        self.show(facts, lambda _: [sentence])


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Put the options of a `Session` in place of the function's first parameter."""
    common = inspect.signature(Session).parameters
    _, *own = inspect.signature(function).parameters.values()

    @wraps(function)
    def run(**options: Any) -> None:
        # A short command's objects are mostly its imports, so searching them for cycles is time lost.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        function(Session(**{name: options.pop(name) for name in common}), **options)

    run.__signature__ = inspect.Signature([*own, *common.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *common.values())}
    return run


class _ListsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if bare else args)


def group(help: str) -> typer.Typer:
    """Commands on one kind of thing. With none of them named, the things are listed."""
    return typer.Typer(cls=_ListsByDefault, help=help)


def is_file(argument: str, *suffixes: str) -> bool:
    """Whether a file is meant, and not something stored on the server."""
    return "/" in argument or argument.lower().endswith(suffixes)


def costs_choice(argument: str | None) -> Any:
    """A stored matrix's name, a `Path`, or typed JSON parsed."""
    costs = argument and choice(argument)
    suffixes = ".csv", ".tsv", ".txt", ".json", ".xls", ".xlsx", ".ods"
    return Path(costs) if isinstance(costs, str) and is_file(costs, *suffixes) else costs


def choice(argument: str) -> Any:
    """A name as it is, or JSON parsed."""
    try:
        return json.loads(argument) if argument.lstrip().startswith(("{", "[")) else argument
    except ValueError as error:
        raise InvalidInput(f"{argument!r:.80} is not valid JSON: {error}.") from None


def confirm(yes: bool, question: str) -> None:
    if not yes:
        typer.confirm(plain(question), abort=True, err=True)
