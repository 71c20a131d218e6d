"""Decides who is due a report or an alarm, sends it, and says how that went."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from dvkit import formatting
from dvkit.atomic_files import write_file
from dvkit.checks.base.finding import TROUBLE
from dvkit.errors import DvkitError
from dvkit.reports.archive import Report, page_path
from dvkit.reports.notify import chat, smtp
from dvkit.reports.notify.alarms import News
from dvkit.reports.notify.delivery_log import DeliveryLog, Receipt
from dvkit.reports.notify.email import ReportMail
from dvkit.reports.notify.fallback_config import fallback_suite
from dvkit.reports.notify.retry import DeliveryFailure
from dvkit.reports.notify.summary import ReportSummary
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.notify import Channel, Email, Notify, name_and_mailbox

MAX_MAILBOXES_NAMED = 20


@dataclass
class DeliveryResult:
    """Sentences on what was delivered, and on what was not."""

    done: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    worth_retrying: bool = False
    """Whether a later attempt may reach someone, without a copy going to anyone else."""


def has_channels(suite: Suite) -> bool:
    """Whether the suite names anybody to tell."""
    return bool(suite.notify and (suite.notify.email or suite.notify.urls))


def require_channels(suite: Suite) -> Notify:
    """The suite's `notify`, which must name somebody."""
    if not (suite.notify and has_channels(suite)):
        raise DvkitError(f"The suite {suite.name} names nobody to tell. Give it notify: with email or urls.")
    return suite.notify


def deliver_unreadable(
    path: str | Path,
    error: str,
    *,
    date: str | None = None,
    until: str | None = None,
    period: str | None = None,
    dry_run: bool = False,
) -> DeliveryResult:
    """Tell people that a suite could not be run, through whatever of its `notify:` can still be read."""
    suite, has_own_history = fallback_suite(Path(path))
    if not has_channels(suite):
        return DeliveryResult(problems=[f"Nobody was told, since no notify: could be read from {path}."])
    try:
        suite = suite.for_period(period, date)
        scope = suite.scope(None if period else date, until)
    except DvkitError:
        # The date itself is at fault, and people must still hear that nothing was checked.
        scope = suite.scope()
    report = Report(suite.name, scope.date, started=scope.now.isoformat(), error=error, period=suite.period)
    return Delivery(suite, report, dry_run=dry_run, use_history=has_own_history).send()


class _Audience(NamedTuple):
    """People who get the same mail: the readers of the whole report, or one owner of some checks."""

    role: Literal["reader", "owner"]
    addresses: tuple[str, ...]
    summary: ReportSummary


@dataclass
class _MailPlan:
    mails: list[ReportMail] = field(default_factory=list)
    served: set[str] = field(default_factory=set)
    """The mailboxes that get a mail or have the report already. Nobody gets two, whatever their roles."""
    news: dict[str, tuple[str, News]] = field(default_factory=dict)
    """The mailbox and the news of each recipient."""


class Delivery:
    """One delivery of one report to all the suite's channels. The options are those of `deliver`."""

    def __init__(
        self,
        suite: Suite,
        report: Report,
        *,
        dry_run: bool = False,
        again: bool = False,
        news_only: bool = False,
        use_history: bool = True,
    ) -> None:
        suite = suite.for_period(report.period)
        self._suite = suite
        self._report = report
        self._dry_run = dry_run
        self._again = again
        self._news_only = news_only
        self._notify = require_channels(suite)
        self._summary = ReportSummary.of(report, self._notify.link)
        self._log = DeliveryLog(suite if use_history else None)
        self._result = DeliveryResult()

    def send(self) -> DeliveryResult:
        """Send the mails, and then the alarms."""
        result = self._result
        if self._notify.email:
            self._mail(self._notify.email)
        for number, channel in enumerate(self._notify.urls, 1):
            scheme = channel.url.get_secret_value().partition(":")[0]
            self._post_alarms(channel, f"channel {number} ({scheme})")
        if self._log.error:
            result.problems.append(
                f"What was told is not on record, so it may be repeated. {self._log.error}"
            )
            if result.done:
                # Without the log, a retry would send copies to those who were reached.
                result.worth_retrying = False
        return result

    def _mail(self, email: Email) -> None:
        plan = _MailPlan()
        for audience in self._audiences(email):
            self._plan_mail(email, audience, plan)
        if not plan.served:
            self._result.done.append("No mail is due.")
        if self._dry_run:
            self._write_drafts(plan.mails)
            return
        failures = smtp.send(plan.mails, email, self._suite.folder)
        self._describe_mailing(plan.mails, failures)
        receipts = {
            recipient: Receipt(news, was_mailed=mailbox in plan.served)
            for recipient, (mailbox, news) in plan.news.items()
            if mailbox not in failures
        }
        self._log.save(self._summary, receipts)

    def _audiences(self, email: Email) -> list[_Audience]:
        """The readers of the whole report, and then each owner's mailbox with all that is theirs."""
        owners = dict.fromkeys(owner for result in self._summary.results for owner in result.owner)
        owners_by_mailbox: dict[str, set[str]] = {}
        for owner in owners:
            try:
                for address in email.addresses_of(owner):
                    owners_by_mailbox.setdefault(_mailbox(address), set()).add(owner)
            except DvkitError as error:
                self._result.problems.append(str(error))
        audiences = [_Audience("reader", email.to, self._summary)]
        for mailbox, names in owners_by_mailbox.items():
            audiences.append(_Audience("owner", (mailbox,), self._summary.for_owners(names)))
        return audiences

    def _plan_mail(self, email: Email, audience: _Audience, plan: _MailPlan) -> None:
        """Add the audience's mail to the plan, if any of its mailboxes is due one."""
        summary = audience.summary
        due = []
        recovered: list[str] = []
        for mailbox in dict.fromkeys(map(_mailbox, audience.addresses)):
            recipient = f"{audience.role} {mailbox}"
            news = self._log.news_for(recipient, summary, TROUBLE)
            plan.news[recipient] = (mailbox, news)
            if mailbox in plan.served:
                continue
            if self._log.has_report(recipient, summary) and not (self._again or self._dry_run):
                self._result.done.append(f"{mailbox} has this report already.")
                plan.served.add(mailbox)
            elif self._is_due(email, audience, recipient, news):
                due.append(mailbox)
                recovered += news.recovered
                plan.served.add(mailbox)
        if due:
            plan.mails.append(ReportMail(summary, email, audience.addresses, due, recovered))

    def _is_due(self, email: Email, audience: _Audience, recipient: str, news: News) -> bool:
        status = audience.summary.status
        if self._news_only and not news and self._log.has_report_on(recipient, self._summary.date):
            return False
        when = "always" if self._again else email.when
        if when == "change":
            return bool(news)
        if audience.role == "owner":
            return status in TROUBLE
        return when == "always" or status in ("error", "fail")

    def _write_drafts(self, mails: list[ReportMail]) -> None:
        page = self._report.page or page_path(self._suite, self._report.date)
        for number, mail in enumerate(mails, 1):
            path = page.with_suffix(".eml" if number == 1 else f".{number}.eml")
            write_file(path, mail.as_bytes())
            mailboxes = formatting.listed(mail.recipients, MAX_MAILBOXES_NAMED)
            self._result.done.append(f"Would mail {mailboxes}: {path}")

    def _describe_mailing(self, mails: list[ReportMail], failures: dict[str, DeliveryFailure]) -> None:
        reached = [mailbox for mail in mails for mailbox in mail.recipients if mailbox not in failures]
        if reached:
            self._result.done.append(f"Mailed {formatting.listed(reached, MAX_MAILBOXES_NAMED)}.")
        for failure in dict.fromkeys(failures.values()):
            missed = sorted(mailbox for mailbox in failures if failures[mailbox] == failure)
            self._add_problem(f"No mail reached {formatting.listed(missed, len(missed))}", failure)

    def _post_alarms(self, channel: Channel, name: str) -> None:
        recipient = f"{channel.severity} {channel.url.get_secret_value()}"
        levels = TROUBLE[: TROUBLE.index(channel.severity) + 1]
        news = self._log.news_for(recipient, self._summary, levels)
        if not news:
            self._result.done.append(f"Nothing is new for {name}.")
        elif self._dry_run:
            message = chat.compose(self._summary, news)
            self._result.done.append(f"Would tell {name}: {message.title}\n{message.body()}")
        else:
            failure = chat.post(channel, chat.compose(self._summary, news))
            if failure:
                self._add_problem(f"No alarm reached {name}", failure)
                return
            self._result.done.append(f"Told {name}.")
        if not self._dry_run:
            self._log.save(self._summary, {recipient: Receipt(news, was_mailed=False)})

    def _add_problem(self, what: str, failure: DeliveryFailure) -> None:
        self._result.problems.append(f"{what}: {failure.reason}.")
        if failure.is_temporary:
            self._result.worth_retrying = True


def _mailbox(address: str) -> str:
    return name_and_mailbox(address)[1]
