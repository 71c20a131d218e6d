"""What a review found."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dvkit.formatting import counted

FindingStatus = Literal["fail", "error", "skip"]


class NotKnownError(Exception):
    """A rule needs a fact that no catalogue holds, so it can neither fire nor pass."""


@dataclass(frozen=True, order=True)
class LintFinding:
    """A fault (`fail`), SQL that cannot be reviewed (`error`), or a rule that could not judge (`skip`)."""

    file: Path
    line: int
    rule: str
    status: FindingStatus
    message: str

    def __str__(self) -> str:
        judged = "not judged: " if self.status == "skip" else ""
        return f"{self.file}:{self.line}: [{self.rule}] {judged}{self.message}"


@dataclass(frozen=True, repr=False)
class Review:
    """The findings in the order of files and lines, and how much was read."""

    findings: tuple[LintFinding, ...]
    files: int
    statements: int

    def exit_status(self, strict: bool = False) -> int:
        """As for a run of checks: 2 for an error, 1 for a fault or, if `strict`, for anything not judged."""
        statuses = {finding.status for finding in self.findings}
        if "error" in statuses:
            return 2
        if "fail" in statuses or (strict and "skip" in statuses):
            return 1
        return 0

    def summary(self) -> str:
        """One sentence with the counts."""
        counts = Counter(finding.status for finding in self.findings)
        read = f"{counted(self.statements, 'statement')} of {counted(self.files, 'file')}"
        parts = [f"{counted(counts['fail'], 'fault')} in {read}"]
        if counts["error"]:
            parts.append(f"{counts['error']} could not be reviewed")
        if counts["skip"]:
            parts.append(f"{counted(counts['skip'], 'place')} not judged")
        return "; ".join(parts) + "."

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), self.summary()])
