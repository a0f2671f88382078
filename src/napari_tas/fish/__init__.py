"""FISH dot counting after Clocksin and Lerner, through to the scored report."""
