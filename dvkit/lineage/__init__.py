"""Which table feeds which: the map of a pipeline, what a fault reaches, and what no check covers."""

from dvkit.lineage.builder import lineage_of
from dvkit.lineage.graph import Coverage, Lineage
from dvkit.lineage.impact import checks_downstream, folded

__all__ = ["Coverage", "Lineage", "checks_downstream", "folded", "lineage_of"]
