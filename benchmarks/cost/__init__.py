"""What a live caption costs, beside the peers. docs/operating/performance.md gives the method."""
