import re
from pathlib import Path

import pytest
from typer.main import get_command

from tabfill.cli.app import app
from tabfill.model.layout import Layout
from tabfill.model.methods.registry import METHODS, find_method

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("command", get_command(app).commands.values(), ids=lambda command: command.name)
def test_every_command_and_flag_has_help_and_is_documented(cli, command):
    reference = (ROOT / "docs/commands.md").read_text()
    assert f"tabfill {command.name}" in reference and "Example" in cli(command.name, "--help").out
    for parameter in command.params:
        assert parameter.help and all(flag in reference for flag in parameter.opts if flag.startswith("--"))


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_is_documented(name):
    page = (ROOT / "docs/methods.md").read_text()
    assert [
        setting for setting in find_method(name)(Layout(1, 2, (), (0,))).settings() if f"`{setting}`" not in page
    ] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        assert [
            link for link in re.findall(r"]\((?!http|#)([^)#]+)", page.read_text()) if not (page.parent / link).exists()
        ] == []
