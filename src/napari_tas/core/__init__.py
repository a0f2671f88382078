"""What every other package stands on: errors, settings, jobs, kernels and tiles."""
