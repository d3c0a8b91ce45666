"""dwell's cost beside its peers. docs/performance.md gives the method."""
