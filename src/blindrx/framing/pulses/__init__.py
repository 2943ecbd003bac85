"""Line codes that lie in the widths of pulses and gaps, as sensors and remotes send them."""
