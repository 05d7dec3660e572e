"""An operator's help, which is short unless all of it is asked for."""

import textwrap
from collections.abc import Sequence
from typing import Any

import click

_SHOWS_ALL = "shows all help"


def help_all_option() -> click.Option:
    def show(context: click.Context, parameter: click.Parameter, is_given: bool) -> None:
        if is_given and not context.resilient_parsing:
            context.meta[_SHOWS_ALL] = True
            click.echo(context.get_help(), color=context.color)
            context.exit()

    text = "Describe the common flags too."
    return click.Option(["--help-all"], help=text, is_flag=True, is_eager=True, expose_value=False, callback=show)


class OperatorCommand(click.Command):
    """--help describes the problem's flags, and only lists those that every operator has."""

    def __init__(self, name: str, own: Sequence[click.Parameter], further_help: str = "", **settings: Any) -> None:
        """`own` are the parameters that describe the problem. `further_help` is a last paragraph for --help-all."""
        super().__init__(name, **settings)
        self._own = own
        self._further_help = further_help

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {each: record for each in self.get_params(ctx) if (record := each.get_help_record(ctx))}
        common = [each for each in records if each not in self._own]
        with formatter.section("Problem"):
            formatter.write_dl([record for each, record in records.items() if each in self._own])
        if not ctx.meta.get(_SHOWS_ALL):
            with formatter.section("Common flags, which --help-all describes"):
                formatter.write_text("\b\n" + _in_lines([max(each.opts, key=len) for each in common], formatter.width))
            return
        with formatter.section("Common flags"):
            formatter.write_dl([records[each] for each in common])
        if self._further_help:
            formatter.write_paragraph()
            formatter.write_text(self._further_help)


def _in_lines(flags: Sequence[str], width: int) -> str:
    """click would break a flag at its hyphens."""
    return textwrap.fill(" ".join(flags), width - 2, break_on_hyphens=False)
