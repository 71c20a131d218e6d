"""The `dvkit` command: finds the subcommand's module, and turns errors into messages and exit statuses."""

import traceback
from importlib import import_module
from typing import Any

import click

from dvkit.errors import DvkitError, suggestion
from dvkit.redaction import redact

COMMANDS = [
    "demo",
    "init",
    "dbt",
    "check",
    "report",
    "diff",
    "schedule",
    "backfill",
    "accept",
    "status",
    "send",
    "lab",
    "new",
    "lineage",
    "lint",
]
COULD_NOT_RUN = 2
INTERRUPTED = 130


class Terminated(KeyboardInterrupt):
    """The command was ended by a signal such as SIGTERM, rather than by somebody at the keyboard."""


class _LazyGroup(click.Group):
    """Imports only the subcommand that is run, from the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command {cmd_name}. {suggestion(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"dvkit.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DvkitError, OSError) as error:
            click.echo(f"Error: {redact(str(error))}", err=True)
            ctx.exit(COULD_NOT_RUN)
        except KeyboardInterrupt:
            click.echo("Interrupted. The running queries were cancelled.", err=True)
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception:
            # Python would exit with 1, which here means that the data is at fault.
            click.echo(redact(f"{traceback.format_exc()}Error: this is a fault in dvkit itself."), err=True)
            ctx.exit(COULD_NOT_RUN)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dvkit")
def cli() -> None:
    """Can I trust today's numbers, and if not, why not?

    Exit status: 0 if nothing failed, 1 if a check failed, 2 if something could not run.
    """
