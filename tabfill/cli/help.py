"""The text of `--help`. Typer's own shows Python's types and every bound of a number."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup


def _write_help(command: TyperCommand | TyperGroup, context: typer.Context, formatter: Any) -> None:
    """`formatter` is Click's, which Typer does not export."""
    usage, sections = ["[OPTIONS]"], dict[str, list[tuple[str, str]]]()
    if isinstance(command, TyperGroup):
        usage = ["COMMAND [OPTIONS] [IN]"]
        sections["Commands"] = [(name, one.get_short_help_str(200)) for name, one in command.commands.items()]
    parameters: list[Any] = command.get_params(context)
    for parameter in parameters:
        if isinstance(parameter, TyperArgument):
            usage.append(parameter.display_name_raw)
            section, name = "Input", usage[-1].strip("[].")
        else:
            flags = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
            section, name = parameter.rich_help_panel or "Options", f"{flags} {parameter.metavar or ''}".strip()
        sections.setdefault(section, []).append((name, parameter.help or ""))
    formatter.write_usage(context.command_path, " ".join(usage))
    for paragraph in (command.help or "").split("\n\n"):
        formatter.write_paragraph()
        if paragraph.startswith("Example"):
            # Unwrapped, so that it can be pasted.
            formatter.write(f"{paragraph}\n")
        else:
            formatter.write_text(paragraph)
    for section, rows in sections.items():
        with formatter.section(section):
            formatter.write_dl(rows, col_max=26)


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)
