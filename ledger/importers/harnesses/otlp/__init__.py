"""OpenTelemetry traces with GenAI or OpenInference attributes."""
