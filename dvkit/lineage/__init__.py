"""Which table feeds which: the map of a pipeline, what a fault reaches, and what no check covers.

`builder` collects a `graph.Lineage` from a suite, and reads SQL files with `statements`. `impact` uses it
to select checks and to fold failures, and `suspects` to find the SQL behind a loss. `diagram` draws it,
placed by `layout`, and `export` writes it for other tools.
"""

from dvkit.lineage.builder import lineage_of
from dvkit.lineage.graph import Coverage, Lineage
from dvkit.lineage.impact import checks_downstream, fold_failures

__all__ = ["Coverage", "Lineage", "checks_downstream", "fold_failures", "lineage_of"]
