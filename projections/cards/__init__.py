"""The state card and the scorecard."""
