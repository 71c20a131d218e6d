"""Decides who hears of a report, tells them, and says how that went."""

from dataclasses import dataclass, field
from pathlib import Path

from dvkit import formatting
from dvkit.atomic_files import write_file
from dvkit.checks.base.finding import TROUBLE
from dvkit.errors import DvkitError
from dvkit.reports import Report
from dvkit.reports.archive import page_path
from dvkit.reports.notify import chat, smtp
from dvkit.reports.notify.alarms import News
from dvkit.reports.notify.delivery_log import Ledger
from dvkit.reports.notify.email import Letter
from dvkit.reports.notify.fallback_config import salvage
from dvkit.reports.notify.retry import Failure
from dvkit.reports.notify.summary import Summary
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.notify import Channel, Email, Notify, name_and_mailbox


@dataclass
class Outcome:
    """Sentences on what was delivered, and on what was not."""

    done: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    worth_retrying: bool = False
    """Whether a later attempt may reach someone, without a copy going to anyone else."""


def has_channels(suite: Suite) -> bool:
    return bool(suite.notify and (suite.notify.email or suite.notify.urls))


def require_channels(suite: Suite) -> Notify:
    if not (suite.notify and has_channels(suite)):
        raise DvkitError(f"The suite {suite.name} names nobody to tell. Give it notify: with email or urls.")
    return suite.notify


def deliver(
    suite: Suite, report: Report, *, dry_run: bool = False, again: bool = False, news_only: bool = False
) -> Outcome:
    """Mail the report and raise its alarms, to those who are due them and do not have them yet.

    A dead channel is among the outcome's `problems`, and does not stop the others. `dry_run` writes each
    mail beside the report and contacts nobody. `again` mails everyone, whatever `when` says, and
    `news_only` spares those who have a report on this date, unless something has changed for them.
    """
    summary = Summary.of(report, require_channels(suite).link)
    drafts = (report.page or page_path(suite, report.date)) if dry_run else None
    return _Delivery(suite, summary, Ledger(suite), drafts, again, news_only).make()


def deliver_unreadable(
    path: str | Path, error: str, *, date: str | None = None, until: str | None = None, dry_run: bool = False
) -> Outcome:
    """Tell people that a suite could not be run, through whatever of its `notify:` can still be read."""
    suite, has_own_history = salvage(Path(path))
    if not has_channels(suite):
        return Outcome(problems=[f"Nobody was told, since no notify: could be read from {path}."])
    try:
        scope = suite.scope(date, until)
    except DvkitError:
        # The date itself is at fault, and people must still hear that nothing was checked.
        scope = suite.scope()
    summary = Summary.of(Report(suite.name, scope.date, started=scope.now.isoformat(), error=error), None)
    drafts = page_path(suite, scope.date) if dry_run else None
    return _Delivery(suite, summary, Ledger(suite if has_own_history else None), drafts).make()


@dataclass
class _Delivery:
    suite: Suite
    summary: Summary
    ledger: Ledger
    drafts: Path | None = None
    """In a dry run, the page beside which the mails are written."""
    again: bool = False
    news_only: bool = False
    outcome: Outcome = field(default_factory=Outcome)

    def make(self) -> Outcome:
        notify = require_channels(self.suite)
        if notify.email:
            self._mail(notify.email)
        for number, channel in enumerate(notify.urls, 1):
            self._alarm(channel, f"channel {number} ({channel.url.get_secret_value().partition(':')[0]})")
        if fault := self.ledger.fault:
            self.outcome.problems.append(f"What was told is not on record, so it may be repeated. {fault}")
            self.outcome.worth_retrying &= not self.outcome.done
        return self.outcome

    def _mail(self, email: Email) -> None:
        letters: list[Letter] = []
        heard: dict[str, tuple[str, News]] = {}
        served: set[str] = set()
        for role, addresses, summary in self._audiences(email):
            due, recovered = [], dict[str, None]()
            for mailbox in dict.fromkeys(name_and_mailbox(address)[1] for address in addresses):
                listener = f"{role} {mailbox}"
                news = self.ledger.news_for(listener, summary, TROUBLE)
                heard[listener] = mailbox, news
                if self.ledger.has(listener, summary) and not (self.again or self.drafts):
                    self.outcome.done += [f"{mailbox} has this report already."] * (mailbox not in served)
                    served.add(mailbox)
                elif self.news_only and not news and self.ledger.has_heard_of(listener, summary):
                    continue
                elif mailbox not in served and self._is_due(email, role, summary, news):
                    due.append(mailbox)
                    recovered |= dict.fromkeys(news.recovered)
            served.update(due)
            if due:
                letters.append(Letter(summary, email, addresses, due, list(recovered)))
        if not served:
            self.outcome.done.append("No mail is due.")
        if self.drafts:
            self._draft(letters, self.drafts)
            return
        failures = smtp.send(letters, email, self.suite.folder)
        if reached := [box for letter in letters for box in letter.recipients if box not in failures]:
            self.outcome.done.append(f"Mailed {formatting.listed(reached, 20)}.")
        for failure in dict.fromkeys(failures.values()):
            missed = sorted(mailbox for mailbox in failures if failures[mailbox] == failure)
            self._failed(f"No mail reached {formatting.listed(missed, len(missed))}", failure)
        told = {
            listener: (news, mailbox in served)
            for listener, (mailbox, news) in heard.items()
            if mailbox not in failures
        }
        self.ledger.keep(self.summary, told)

    def _audiences(self, email: Email) -> list[tuple[str, tuple[str, ...], Summary]]:
        """The readers of the whole report, and then each owner with all that is theirs."""
        owned: dict[str, set[str]] = {}
        for owner in dict.fromkeys(name for each in self.summary.results for name in each.get("owner", ())):
            try:
                for address in email.addresses_of(owner):
                    owned.setdefault(name_and_mailbox(address)[1], set()).add(owner)
            except DvkitError as error:
                self.outcome.problems.append(str(error))
        digests = [("owner", (mailbox,), self.summary.owned(names)) for mailbox, names in owned.items()]
        return [("reader", email.to, self.summary), *digests]

    def _is_due(self, email: Email, role: str, summary: Summary, news: News) -> bool:
        return {
            "always": role == "reader" or summary.status in TROUBLE,
            "failure": summary.status in (("error", "fail") if role == "reader" else TROUBLE),
            "change": bool(news),
        }["always" if self.again else email.when]

    def _draft(self, letters: list[Letter], page: Path) -> None:
        for number, letter in enumerate(letters, 1):
            path = page.with_suffix(".eml" if number == 1 else f".{number}.eml")
            write_file(path, letter.as_bytes())
            self.outcome.done.append(f"Would mail {formatting.listed(letter.recipients, 20)}: {path}")

    def _alarm(self, channel: Channel, name: str) -> None:
        listener = f"{channel.severity} {channel.url.get_secret_value()}"
        news = self.ledger.news_for(listener, self.summary, TROUBLE[: TROUBLE.index(channel.severity) + 1])
        if news:
            message = chat.message(self.summary, news)
            if self.drafts:
                self.outcome.done.append(f"Would tell {name}: {message.title}\n{message.body()}")
            elif failure := chat.post(channel, message):
                self._failed(f"No alarm reached {name}", failure)
                return
            else:
                self.outcome.done.append(f"Told {name}.")
        else:
            self.outcome.done.append(f"Nothing is new for {name}.")
        if not self.drafts:
            self.ledger.keep(self.summary, {listener: (news, False)})

    def _failed(self, who: str, failure: Failure) -> None:
        self.outcome.problems.append(f"{who}: {failure.reason}.")
        self.outcome.worth_retrying |= failure.passing
