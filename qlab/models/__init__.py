"""Whole models: reading weight files, the audit, the lesson model and its perplexity."""
