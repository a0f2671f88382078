"""The steps of finding dots in one channel: pixels, peaks, verdicts and fits."""
