"""The type of each command's --json. A command with several forms has a type for each."""

from __future__ import annotations

from typing import Any

from callimachus.cli import team, watch
from callimachus.cli.completion import Completion
from callimachus.cli.learn import Learning
from callimachus.cli.schemas import shapes
from callimachus.cli.schemas.shapes import Results
from callimachus.distill import ask, conflicts, queue
from callimachus.distill.engines import switch
from callimachus.distill.learning import batches
from callimachus.hosts import doctor, resume
from callimachus.hosts.doctor import secrets
from callimachus.indexing import health, import_export
from callimachus.indexing.embed import Embedded
from callimachus.insight import branch_state, commits, impact, outcomes
from callimachus.insight.errors import recurring
from callimachus.insight.how.answers import WorkingCommand
from callimachus.insight.provenance import audit, symbol_history, why
from callimachus.insight.provenance import export as traces
from callimachus.memory import documents, layout, overview, purpose, review, share, todos, trials, view
from callimachus.memory.editor import Recorded
from callimachus.memory.kinds import KINDS
from callimachus.memory.model import Fact
from callimachus.sources.claude_desktop.scheduled_tasks import Task
from callimachus.symbols import graph
from callimachus.threads import files, listing, snapshots, stats
from callimachus.threads.conversation import Conversation
from callimachus.upkeep.backup import backup, sync
from callimachus.upkeep.team import exchange, sharing
from callimachus.upkeep.wiki import export, folder

# A form is the command's name and whatever selects it, as one would type it.
FORMS: dict[str, Any] = {
    "search": shapes.Hits,
    "similar": shapes.Hits,
    "related": shapes.Hits,
    "recent": Results[outcomes.ThreadWithOutcome],
    "wip": Results[branch_state.BranchState],
    "cat": Conversation,
    "files": Results[files.FileCount],
    "files PATH": Results[files.FileThread],
    "why": why.Why,
    "commits": Results[commits.LinkedCommit],
    "audit-pr": audit.Audit,
    "trace export": traces.TraceExport,
    "code outline": Results[graph.Outlined],
    "code callers": graph.Callers,
    "code impact": impact.Impact,
    "why NAME": symbol_history.SymbolWhy,
    "code callees": graph.Callees,
    "cat (a fact or a TODO)": Fact,
    "issues": Results[recurring.Issue],
    "how": Results[WorkingCommand],
    "cost": shapes.CostRows,
    "report": shapes.DrawnReport,
    "remember": Recorded,
    "memory": overview.Memory,
    "memory pin|edit|hide|undo|flag|keep": Recorded,
    "memory review": Results[review.Item],
    "memory review keep|drop|publish (several)": review.Settled,
    "memory publish": Results[share.Change],
    "memory import": share.Incoming,
    "memory conflicts": conflicts.Findings,
    "memory split": layout.Split,
    "memory brief": purpose.Purpose,
    **{kind.plural: Results[view.Checked] for kind in KINDS},
    "rules guard": Recorded,
    "rules try": trials.Trials,
    "check": shapes.Checks,
    "todos": Results[todos.Todo],
    "done": todos.Todo,
    "agents": Results[documents.Written],
    "engine status|off": switch.EngineStatus,
    "engine use": shapes.EngineChosen,
    "engine use (not agreed to)": shapes.EngineOffer,
    "engine test": shapes.EngineTest,
    "engine key": shapes.EngineKey,
    "learn": Learning,
    "learn --print": Results[batches.Printed],
    "distill ID": queue.Distilled,
    "distill --auto": queue.DistilledBatch,
    "distill --status": queue.QueueStatus,
    "knowledge": overview.Knowledge,
    "ask": ask.CitedAnswer,
    "export": export.ThreadExport,
    "wiki": folder.WikiReport,
    "team join": team.Joined,
    "team share": team.Shared,
    "team sync|unshare": exchange.Exchanged,
    "team status": sharing.TeamStatus,
    "team leave": team.Left,
    "snapshot": snapshots.Snapshot,
    "snapshots list": Results[snapshots.Snapshot],
    "snapshots read": snapshots.Loaded,
    "snapshots delete": shapes.Deleted,
    "resume": resume.Resumption,
    "projects list|link|unlink": shapes.Projects,
    "star": listing.Thread,
    "tag": listing.Thread,
    "tags": Results[listing.TagCount],
    "forget": shapes.ForgottenThreads,
    "forget FACT": shapes.Forgotten[Fact],
    "install [uninstall]": shapes.Installed,
    "install status": shapes.Wiring,
    "hook --explain": shapes.Briefing,
    "hook --mute|--unmute": shapes.Muted,
    "index": shapes.Indexed,
    "embed": Embedded,
    "sources": Results[health.Health],
    "import": import_export.Imported,
    "tasks": Results[Task],
    "stats": stats.Stats,
    "config list": shapes.Settings,
    "config get|set|unset": shapes.OneSetting,
    "config path": shapes.SettingsPath,
    "doctor": doctor.Examination,
    "doctor --secrets": secrets.Exposure,
    "watch": watch.Batch,
    "backup": backup.Backup,
    "restore": backup.Restored,
    "sync": sync.Synced,
    "sync status": sync.Status,
    "completion": Completion,
    "schema": Results[shapes.Subject],
    "schema NAME": shapes.Schema,
    "schema --to": Results[documents.Written],
}


def forms_of(command: str) -> dict[str, Any]:
    """The types that a command can print, by form."""
    return {form: shape for form, shape in FORMS.items() if form.split()[0] == command}
