"""The parts of the *Classify phenotypes* widget."""
