"""Where the commands differ from typer's defaults: a plainer help, and one stricter rule."""

from itertools import pairwise
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _simplify(self.get_params(ctx))
        super().format_help(ctx, formatter)


class Subcommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _simplify(self.get_params(ctx))
        super().format_help(ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)
        return [piece.replace("{", "").replace("}", "") for piece in pieces]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse `--out --dry-run`, which typer would take for a folder with that name."""
        with_values = {name for each in self.params if not _is_switch(each) for name in each.opts}
        for name, value in pairwise(args):
            is_flag = name.startswith("--") and name in with_values
            if is_flag and value.startswith("--") and not ctx.resilient_parsing:
                ctx.fail(f"Option '{name}' requires an argument.")
        return super().parse_args(ctx, args)


def _is_switch(parameter: Any) -> bool:
    return bool(getattr(parameter, "is_flag", False))


def _simplify(parameters: list[Any]) -> None:
    """Leave Python types such as <bool> out of the help, and the --no- form of each switch."""
    for parameter in parameters:
        parameter.secondary_opts = []
        if isinstance(parameter, TyperArgument):
            vars(parameter)["display_type_rich"] = lambda ctx: None
        elif _is_switch(parameter):
            parameter.metavar = " "
