"""What a review found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dvkit.formatting import counted

Status = Literal["fail", "error", "skip"]


class NotKnown(Exception):
    """A rule needs a fact that no catalogue holds, so it can neither fire nor pass."""


@dataclass(frozen=True, order=True)
class Finding:
    """A fault (`fail`), SQL that cannot be reviewed (`error`), or a rule that could not judge (`skip`)."""

    file: Path
    line: int
    rule: str
    status: Status
    message: str

    def __str__(self) -> str:
        judged = "not judged: " if self.status == "skip" else ""
        return f"{self.file}:{self.line}: [{self.rule}] {judged}{self.message}"


@dataclass(frozen=True, repr=False)
class Review:
    """The findings in the order of files and lines, and how much was read."""

    findings: tuple[Finding, ...]
    files: int
    statements: int

    def exit_status(self, strict: bool = False) -> int:
        """As for a run of checks: 2 for an error, 1 for a fault or, if `strict`, for anything not judged."""
        statuses = {finding.status for finding in self.findings}
        return 2 if "error" in statuses else int("fail" in statuses or (strict and "skip" in statuses))

    def summary(self) -> str:
        """One sentence with the counts."""
        faults, errors, skips = (
            sum(finding.status == status for finding in self.findings) for status in ("fail", "error", "skip")
        )
        read = f"{counted(self.statements, 'statement')} of {counted(self.files, 'file')}"
        parts = [f"{counted(faults, 'fault')} in {read}"]
        parts += [f"{errors} could not be reviewed"] if errors else []
        parts += [f"{counted(skips, 'place')} not judged"] if skips else []
        return "; ".join(parts) + "."

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), self.summary()])
