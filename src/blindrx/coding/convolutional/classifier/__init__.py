"""HMT-Net's task: the rate and constraint length of short frames, among a fixed table of codes."""
