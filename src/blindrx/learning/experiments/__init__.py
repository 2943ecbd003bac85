"""The papers' experiments, each from training to tables and plots."""
