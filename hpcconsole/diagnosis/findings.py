"""What a sweep says about the machine."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    outliers: dict[str, str] = field(default_factory=dict)
    """Case ids, and their figures."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Suspects that no retest could confirm or clear."""
    bad_nodes: dict[str, list[str]] = field(default_factory=dict)
    bad_links: dict[str, list[str]] = field(default_factory=dict)
    untested: dict[str, str] = field(default_factory=dict)
    good: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
