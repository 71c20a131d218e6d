"""Gets an OAuth 2 access token from the command that the user has named."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pydantic import SecretStr

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.redaction import MASK, redact, remember

TIMEOUT_SECONDS = 60
# The characters of a bearer token, by RFC 6750.
_TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)
# A command that fails may name a token or a secret that dvkit has never seen. No ordinary word is so long.
_LIKE_A_SECRET = re.compile(r"[\w.~+/=-]{24,}")


class TokenCommandError(DvkitError):
    """The command ran and gave no token. It may have lacked the network, so another attempt may succeed."""


def access_token(command: Sequence[SecretStr], folder: Path) -> str:
    """Run the command in `folder`, without a shell, and return the token that it prints."""
    program, *arguments = [word.get_secret_value() for word in command]
    name = f"the token_command {redact(program)}"
    path = _find(program, folder)
    if not path:
        raise DvkitError(f"{name} was not found, or is not executable. Give the program's full path")
    try:
        finished = subprocess.run(
            [path, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8-sig",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TokenCommandError(
            f"{name} did not end within {TIMEOUT_SECONDS} seconds. It must not wait for anyone to log in"
        ) from None
    except (OSError, ValueError) as error:
        raise DvkitError(f"{name} cannot be started ({getattr(error, 'strerror', error)})") from None
    if finished.returncode:
        raise TokenCommandError(
            f"{name} ended with status {finished.returncode}{_last_error(finished)}. Try it in a terminal"
        )
    token = finished.stdout.strip()
    if not _TOKEN.fullmatch(token):
        printed = "more than a token" if token else "nothing"
        raise DvkitError(f"{name} printed {printed}. It must print the access token alone, without quotes")
    remember(token)
    return token


def _find(program: str, folder: Path) -> str | None:
    """A bare name is sought on the PATH, and any other from the suite's folder."""
    if Path(program).name == program:
        return shutil.which(program)
    return shutil.which(folder.absolute() / Path(program).expanduser())


def _last_error(finished: "subprocess.CompletedProcess[str]") -> str:
    """The last line of the command's errors in brackets, less anything that may be a secret."""
    lines = finished.stderr.strip().splitlines()
    if not lines:
        return ""
    line = _LIKE_A_SECRET.sub(MASK, redact(lines[-1]))
    printed = finished.stdout.strip()
    if printed:
        line = line.replace(printed, MASK)
    return f" ({formatting.clipped(line)})"
